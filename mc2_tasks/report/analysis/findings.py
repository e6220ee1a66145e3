"""The report's numbers as plain data: its JSON, and the source of every other format."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mc2_tasks.core.signature import signature_of
from mc2_tasks.core.spec import is_chat_api
from mc2_tasks.report.analysis.board import Board, find_rivals
from mc2_tasks.report.analysis.breakdowns import Part, by_case, by_compound
from mc2_tasks.report.analysis.gaps import Cost, Gap, find_costs, find_gaps
from mc2_tasks.report.analysis.levels import Reach, find_reaches
from mc2_tasks.report.analysis.ranking import Ranking, rank_models, rank_overall, rank_settings
from mc2_tasks.report.analysis.relabelled import Relabelled, compare_with_plain
from mc2_tasks.report.analysis.scores import bounds_of, pair, score_where_gold_is_unseen
from mc2_tasks.results.completions import Usage
from mc2_tasks.results.metrics import (
    BITS,
    RELABELLED_BITS,
    Metric,
)
from mc2_tasks.results.runs import Run
from mc2_tasks.scoring.extraction import Rule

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
    shots: float | None
    prompt_characters: float | None
    breakdown: list[Part]
    signature: dict[str, object]
    cut_off: float | None  # the share of replies that ran out of room. None if unknown
    no_answer: float | None
    metrics: dict[str, Score]  # all of them, the headline first
    relabelled: Relabelled | None
    gold_shown: int | None  # the items whose gold is the target of one of their demonstrations
    on_the_rest: float | None  # the headline metric on the others
    thought: float | None  # the share of replies with thinking. None if that cannot be seen
    backend: str
    by_compound: list[Part]
    prompt_tokens: float | None  # the mean, from `mc2 compare`
    method: str
    k: int | None
    relabel: str
    benchmark: str | None  # its title
    usage: Usage | None  # of all its requests

    @property
    def name(self) -> str:
        """How messages and links refer to it."""
        return f"{self.model}, {self.setting}, {self.split}"

    def score(self, metric: Metric) -> Score | None:
        """None if the cell lacks this metric. Plain and relabelled bits count as two."""
        other_bits = RELABELLED_BITS if self.relabel == "none" else BITS
        return None if metric == other_bits else self.metrics.get(metric.name)


@dataclass(frozen=True)
class Findings:
    """A whole report."""

    cells: list[Cell]
    splits: list[str]
    notes: list[str]
    metrics: list[Metric]
    rankings: list[Ranking]  # of models
    setting_rankings: list[Ranking]
    gaps: list[Gap]
    reaches: list[Reach]
    overall_rankings: list[Ranking]  # of models over all settings, and of settings over all models
    costs: list[Cost]
    format: int = REPORT_FORMAT

    def headlines(self, only: str | None) -> list[Metric]:
        """Give the metric named, or else each that is the headline of a cell."""
        names = {only} if only else {next(iter(cell.metrics)) for cell in self.cells}
        return [metric for metric in self.metrics if metric.name in names]

    def leading_rankings(self) -> list[Ranking]:
        """List the overall rankings, and then any others that those do not sum up."""
        summed = {(r.entrant, r.kind, r.metric) for r in self.overall_rankings}
        of_models = [ranking for ranking in self.rankings if len(ranking.standings) > 1]
        kinds = sorted(filter(None, (of_models, self.setting_rankings)), key=len)
        largest_first = (sorted(kind, key=lambda r: -len(r.standings)) for kind in kinds)
        others = itertools.chain.from_iterable(largest_first)
        return [
            *self.overall_rankings,
            *(r for r in others if (r.entrant, r.kind, r.metric) not in summed),
        ]


def compute_findings(
    board: Board, baselines: Sequence[str], ranked_by: str | None, margin: float | None = None
) -> Findings:
    """Each cell is compared with the runs of the methods `baselines` on the same items."""
    rivals, cells = find_rivals(board, baselines), []
    for row, column, run in board.filled():
        others = {board.rows[other]: board.cells[other, column] for other in rivals[row, column]}
        plain = board.cells.get((row, column.plain))
        cells.append(_cell(run, board.rows[row], board.columns[column], others, plain))
    metrics = dict.fromkeys(metric for run in board.cells.values() for metric in run.scores)
    splits, notes = list(board.columns.values()), list(board.notes)
    unranked = Findings(
        cells, splits, notes, list(metrics), [], [], [], find_reaches(board), [], []
    )
    return ranked(unranked, board, ranked_by, margin)


def ranked(
    findings: Findings, board: Board, metric: str | None, margin: float | None = None
) -> Findings:
    """Add the rankings and gaps on this metric, or on each run's headline metric."""
    return replace(
        findings,
        rankings=rank_models(board, metric),
        setting_rankings=rank_settings(board, metric, margin),
        overall_rankings=rank_overall(board, metric, margin),
        costs=find_costs(board, metric),
        gaps=find_gaps(board, metric),
    )


def _cell(run: Run, setting: str, split: str, rivals: Mapping[str, Run], plain: Run | None) -> Cell:
    scores, log = {metric.name: _score(run, metric, rivals) for metric in run.scores}, run.log
    cut_off = log.share(Rule.CUT_OFF, Rule.TOO_LONG) if log else None
    thought = log.thought if log and cut_off is not None else None
    return Cell(
        model=run.model,
        setting=setting,
        split=split,
        items=run.items,
        shots=log.shots if log else None,
        prompt_characters=log.prompt_characters if log else None,
        breakdown=by_case(run),
        signature=signature_of(run.spec),
        cut_off=None
        if is_chat_api(run.spec.model.backend) and not (cut_off or run.usage)
        else cut_off,
        no_answer=log.share(Rule.NO_ANSWER) if log else None,
        metrics=scores,
        relabelled=compare_with_plain(run, plain),
        gold_shown=int(log.gold_shown.sum()) if log and log.gold_shown is not None else None,
        on_the_rest=score_where_gold_is_unseen(run),
        thought=None if run.may_hide_thinking and not thought else thought,
        backend=run.spec.model.backend,
        by_compound=by_compound(run),
        prompt_tokens=run.prompt_tokens,
        usage=run.usage,
        method=run.method,
        k=run.spec.selection.k,
        relabel=run.spec.test.relabel,
        benchmark=run.benchmark.title if run.benchmark else None,
    )


def _score(run: Run, metric: Metric, rivals: Mapping[str, Run]) -> Score:
    pairs = {
        name: pair([run], [rival], metric)
        for name, rival in rivals.items()
        if not (run.flaw or rival.flaw)
    }
    against = [
        Versus(n, p.difference, p.wins, p.losses, p.p_value()) for n, p in pairs.items() if p
    ]
    bounds = bounds_of(run, metric)
    if bounds is None:
        return Score(run.scores[metric], None, None, against)
    return Score(run.scores[metric], *metric.within_range(bounds), against)
