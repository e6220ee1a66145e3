"""The report's numbers, as plain data. Its JSON is this, and the other formats draw on it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mc2_tasks.benchmarks.benchmark import Benchmark
from mc2_tasks.report.board import Board, find_rivals, pair
from mc2_tasks.report.logs import Log
from mc2_tasks.report.metrics import (
    BITS,
    EDIT_SIMILARITY,
    EXACT_MATCH,
    RELABELLED_BITS,
    WELL_FORMED,
    Metric,
)
from mc2_tasks.report.relabelled import Relabelled, compare_with_plain
from mc2_tasks.report.runs import Run
from mc2_tasks.report.statistics import interval, interval_of, t_interval
from mc2_tasks.scoring.extraction import Rule
from mc2_tasks.scoring.likelihood import GREEDY_MATCH
from mc2_tasks.scoring.scorer import MAJORITY

# The metrics that are 0 or 1 on each item, unless they are a mean over `repeats`.
_RIGHT_OR_WRONG = (MAJORITY, EXACT_MATCH.name, GREEDY_MATCH, "acc", "acc_norm", WELL_FORMED.name)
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
class Score:
    """One metric of a cell, with its 95% interval."""

    value: float
    low: float | None
    high: float | None
    against: list[Versus]


@dataclass(frozen=True)
class Cell:
    """The figures of one model and setting on one split."""

    model: str
    setting: str
    split: str
    items: int
    exact_match: float | None  # None in likelihood mode, like the next four
    low: float | None
    high: float | None
    edit_similarity: float | None
    well_formed: float | None
    shots: float | None
    prompt_characters: float | None
    against: list[Versus]  # on exact match
    breakdown: list[Part]
    signature: dict[str, object]
    cut_off: float | None  # the share of replies that end inside thinking
    no_answer: float | None
    metrics: dict[str, Score]  # all of them, the headline first
    relabelled: Relabelled | None

    def score(self, metric: Metric) -> Score | None:
        """None if the cell lacks this metric. Plain and relabelled bits count as two."""
        is_relabelled = "|relabel:" in str(self.signature["tested"])
        other_bits = BITS if is_relabelled else RELABELLED_BITS
        return None if metric == other_bits else self.metrics.get(metric.name)


@dataclass(frozen=True)
class Figures:
    """A whole report."""

    cells: list[Cell]
    splits: list[str]
    notes: list[str]
    metrics: list[Metric]
    format: int = REPORT_FORMAT


def compute_figures(board: Board, baselines: Sequence[str]) -> Figures:
    """Each cell is compared with the runs of the methods `baselines` on the same items."""
    rivals, cells = find_rivals(board, baselines), []
    for row, column, run in board.filled():
        others = {board.rows[other]: board.cells[other, column] for other in rivals[row, column]}
        plain = board.cells.get((row, column.plain))
        cells.append(_cell(run, board.rows[row], board.columns[column], others, plain))
    metrics = dict.fromkeys(metric for run in board.cells.values() for metric in run.scores)
    return Figures(cells, list(board.columns.values()), list(board.notes), list(metrics))


def _cell(run: Run, setting: str, split: str, rivals: Mapping[str, Run], plain: Run | None) -> Cell:
    scores, log = {metric.name: _score(run, metric, rivals) for metric in run.scores}, run.log
    exact = scores.get(EXACT_MATCH.name)
    return Cell(
        model=run.model,
        setting=setting,
        split=split,
        items=run.items,
        exact_match=exact.value if exact else None,
        low=exact.low if exact else None,
        high=exact.high if exact else None,
        edit_similarity=run.scores.get(EDIT_SIMILARITY),
        well_formed=run.scores.get(WELL_FORMED),
        shots=log.shots if log else None,
        prompt_characters=log.prompt_characters if log else None,
        against=exact.against if exact else [],
        breakdown=list(_breakdown(run.benchmark, log)) if run.benchmark and log else [],
        signature=run.signature.to_json(),
        cut_off=log.share(Rule.CUT_OFF) if log else None,
        no_answer=log.share(Rule.NO_ANSWER) if log else None,
        metrics=scores,
        relabelled=compare_with_plain(run, plain),
    )


def _score(run: Run, metric: Metric, rivals: Mapping[str, Run]) -> Score:
    pairs = {name: pair(run, rival, metric) for name, rival in rivals.items()}
    against = [
        Versus(n, p.difference, p.wins, p.losses, p.p_value()) for n, p in pairs.items() if p
    ]
    if (bounds := _interval(run, metric)) is None:
        return Score(run.scores[metric], None, None, against)
    return Score(run.scores[metric], *metric.within_range(bounds), against)


def _interval(run: Run, metric: Metric) -> tuple[float, float] | None:
    value = run.scores[metric]
    if run.log and metric.name in run.log.scores:
        return interval_of(run.log.scores[metric.name])
    if metric.name in _RIGHT_OR_WRONG and "repeats" not in run.signature.how:
        return interval(round(value * run.items), run.items)
    error = run.standard_errors.get(metric)
    return None if error is None else t_interval(value, error, run.items)


def right_items(log: Log) -> list[bool]:
    """Whether each item counts as right: by majority vote, exact match or greedy match."""
    name = next((name for name in _RIGHT_OR_WRONG if name in log.scores), None)
    return [] if name is None else list((log.scores[name] == 1).tolist())


def _breakdown(benchmark: Benchmark, log: Log) -> Iterator[Part]:
    if not benchmark.categories:
        return
    marks = Counter(zip((item.case for item in log.items), right_items(log), strict=False))
    for category, cases in benchmark.categories.items():
        for case in (None, *cases):
            right, wrong = (
                sum(marks[one, mark] for one in ((case,) if case else cases))
                for mark in (True, False)
            )
            yield Part(category, case, right, right + wrong)
