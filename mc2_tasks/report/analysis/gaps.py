"""What a compositional split costs a model, beside the random split of the same rows."""

import math
from dataclasses import dataclass

from mc2_tasks.core.roles import Role
from mc2_tasks.report.analysis.board import Board, Column, Row
from mc2_tasks.report.analysis.estimates import Estimate, estimate
from mc2_tasks.results.metrics import Metric
from mc2_tasks.results.runs import Run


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


def find_gaps(board: Board, metric_name: str | None) -> list[Gap]:
    """For each model and setting, with its seeds pooled."""
    pooled: dict[tuple[Row, Column], list[Run]] = {}
    names: dict[Row, str] = {}
    for row, column, run in board.filled():
        if run.rows:
            pooled.setdefault((row.without(Role.SEED), column), []).append(run)
            names[row.without(Role.SEED)] = board.setting(row, Role.SEED)

    def peers(row: Row, column: Column) -> object:
        tested = [field for field in column.tested if field[0] not in ("items", "database")]
        return row, pooled[row, column][0].rows, *tested

    # Of several runs on the random split, such as under two limits, the largest.
    in_order = sorted(pooled, key=lambda place: pooled[place][0].items)
    random = {peers(*place): pooled[place] for place in in_order if _is_random(place[1])}
    gaps = []
    for (row, column), runs in pooled.items():
        baseline, metric = random.get(peers(row, column)), runs[0].metric(metric_name)
        if baseline and metric and not _is_random(column):
            easy, hard = estimate([baseline], metric), estimate([runs], metric)
            place = row.model, names[row], board.columns[column]
            gaps.append(Gap(*place, metric, easy.value, hard.value, *_difference(hard, easy)))
    return gaps


def _is_random(column: Column) -> bool:
    return column.split.endswith("/random")


def _difference(one: Estimate, other: Estimate) -> tuple[float, float | None, float | None]:
    """Newcombe's (1998) interval for two independent samples: the splits have other items."""
    gap = one.value - other.value
    if one.low is None or one.high is None or other.low is None or other.high is None:
        return gap, None, None
    below = math.hypot(one.value - one.low, other.high - other.value)
    above = math.hypot(one.high - one.value, other.value - other.low)
    return gap, gap - below, gap + above
