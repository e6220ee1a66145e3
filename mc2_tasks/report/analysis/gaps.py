"""What a hard split costs a model: beside its control, and beside the random split of its rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from mc2_tasks.core.roles import Role
from mc2_tasks.data.splitting.splits import CONTROL
from mc2_tasks.report.analysis.board import Board, Column, Row
from mc2_tasks.report.analysis.estimates import Estimate, Seeds, estimate, over_seeds
from mc2_tasks.report.analysis.scores import aligned, is_right_or_wrong
from mc2_tasks.report.statistics.paired import Mean, Paired
from mc2_tasks.results.metrics import Metric
from mc2_tasks.results.runs import Run

Place = tuple[str, str, str]  # the names of a model, a setting and a split


@dataclass(frozen=True)
class Gap:
    """The score on one split less that on the random split, with its 95% interval."""

    model: str
    setting: str
    split: str
    metric: Metric
    on_random: float
    on_split: float
    difference: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Cost:
    """The score on a compound split less that on its control, which has the same items."""

    model: str
    setting: str
    split: str
    metric: Metric
    on_control: float
    on_split: float
    difference: float
    low: float | None
    high: float | None
    p_value: float


def find_gaps(board: Board, metric_name: str | None) -> list[Gap]:
    """Compare each split with the random one, for each model and setting, with its seeds pooled."""
    gaps = []
    for place, runs, baseline in _beside(board, "random", ("items", "database")):
        if metric := runs[0].metric(metric_name):
            easy, hard = estimate([baseline], metric), estimate([runs], metric)
            gaps.append(Gap(*place, metric, easy.value, hard.value, *_difference(hard, easy)))
    return gaps


def find_costs(board: Board, metric_name: str | None) -> list[Cost]:
    """Pair each compound split with its control, for each model and setting."""
    costs = []
    for place, runs, control in _beside(board, CONTROL, ()):
        metric, both = runs[0].metric(metric_name), [*runs, *control]
        logged = aligned(both, metric) if metric and not any(run.flaw for run in both) else None
        if metric and logged:
            sides = (over_seeds(side) for side in (logged[: len(runs)], logged[len(runs) :]))
            hard, easy = (Mean.of([side]) for side in sides)
            is_counted = len(both) == 2 and is_right_or_wrong(runs[0], metric)
            paired = Paired(hard, easy, True, metric.is_share, is_counted)
            low, high = paired.interval() or (None, None)
            scores = easy.value, hard.value, paired.difference
            costs.append(Cost(*place, metric, *scores, low, high, paired.p_value()))
    return costs


def _beside(
    board: Board, kind: str, may_differ: tuple[str, ...]
) -> Iterator[tuple[Place, Seeds, Seeds]]:
    """Give each split's runs with the like runs on another kind of split of the same rows."""
    pooled: dict[tuple[Row, Column], list[Run]] = {}
    names: dict[Row, str] = {}
    for row, column, run in board.filled():
        if run.rows and not run.dropped:
            pooled.setdefault((row.without(Role.SEED), column), []).append(run)
            names[row.without(Role.SEED)] = board.setting(row, Role.SEED)

    def peers(row: Row, column: Column) -> object:
        tested = [field for field in column.tested if field[0] not in may_differ]
        return row, pooled[row, column][0].rows, *tested

    # Of several runs on that split, such as under two limits, the largest.
    in_order = sorted(pooled, key=lambda place: pooled[place][0].items)
    baselines = {peers(*place): pooled[place] for place in in_order if place[1].kind == kind}
    for (row, column), runs in pooled.items():
        baseline = baselines.get(peers(row, column))
        if baseline and column.kind not in ("random", CONTROL):
            yield (row.model, names[row], board.columns[column]), runs, baseline


def _difference(one: Estimate, other: Estimate) -> tuple[float, float | None, float | None]:
    """Give Newcombe's (1998) interval for two independent samples: the splits have other items."""
    gap = one.value - other.value
    if one.low is None or one.high is None or other.low is None or other.high is None:
        return gap, None, None
    below = math.hypot(one.value - one.low, other.high - other.value)
    above = math.hypot(one.high - one.value, other.value - other.low)
    return gap, gap - below, gap + above
