"""The report's numbers, as plain data. Its JSON is this, and the other formats draw on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from mc2_tasks.benchmarks.benchmark import Benchmark
from mc2_tasks.report.board import Board, Comparison
from mc2_tasks.report.runs import Run, Sample
from mc2_tasks.report.statistics import interval

REPORT_FORMAT = 1


@dataclass(frozen=True)
class Versus:
    """A cell's paired test against another setting."""

    setting: str
    difference: float
    wins: int
    losses: int
    p_value: float


@dataclass(frozen=True)
class Part:
    """A benchmark's category of generalisation, or one of its cases."""

    category: str
    case: str | None
    right: int
    items: int


@dataclass(frozen=True)
class Cell:
    """The figures of one model and setting on one split."""

    model: str
    setting: str
    split: str
    items: int
    exact_match: float
    low: float
    high: float
    edit_similarity: float | None
    well_formed: float | None
    shots: float | None
    prompt_characters: float | None
    against: list[Versus]
    breakdown: list[Part]
    signature: dict[str, object]


@dataclass(frozen=True)
class Figures:
    """A whole report."""

    cells: list[Cell]
    splits: list[str]
    notes: list[str]
    format: int = REPORT_FORMAT


def compute_figures(board: Board, comparisons: Sequence[Comparison]) -> Figures:
    cells = []
    for row, column, run in board.filled():
        tests = [(c.against, c.paired) for c in comparisons if (c.row, c.column) == (row, column)]
        against = [
            Versus(board.rows[r], p.difference, p.wins, p.losses, p.p_value()) for r, p in tests
        ]
        cells.append(_cell(run, board.rows[row], board.columns[column], against))
    return Figures(cells, list(board.columns.values()), list(board.notes))


def _cell(run: Run, setting: str, split: str, against: list[Versus]) -> Cell:
    low, high = interval(round(run.exact_match * run.items), run.items)
    samples = run.samples or []
    # Shots are counted in the prompt, whose format is known only for this package's splits.
    is_countable = samples and "scorer" in run.signature.tested
    return Cell(
        model=run.model,
        setting=setting,
        split=split,
        items=run.items,
        exact_match=run.exact_match,
        low=low,
        high=high,
        edit_similarity=run.edit_similarity,
        well_formed=run.well_formed,
        shots=fmean(sample.shots for sample in samples) if is_countable else None,
        prompt_characters=fmean(len(sample.prompt) for sample in samples) if samples else None,
        against=against,
        breakdown=list(_breakdown(run.benchmark, samples)) if run.benchmark and samples else [],
        signature=run.signature.to_json(),
    )


def _breakdown(benchmark: Benchmark, samples: Sequence[Sample]) -> Iterator[Part]:
    for category, cases in benchmark.categories.items():
        for case in (None, *cases):
            marks = [s.correct for s in samples if s.case in ((case,) if case else cases)]
            yield Part(category, case, sum(marks), len(marks))
