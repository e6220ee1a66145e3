"""Stops paying for the settings that have lost, by testing them after each round of items."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mc2_tasks.report.statistics.intervals import ALPHA
from mc2_tasks.report.statistics.paired import Mean, Paired
from mc2_tasks.results.metrics import Metric

SIZES = (25, 50, 100, 200, 400)  # the items of each set after each round but the last


@dataclass(frozen=True)
class Defeat:
    """Which setting beat another, by how much, and with what one-sided p before any correction."""

    by: str
    gap: float
    p_value: float


def sizes_below(items: int) -> list[int]:
    """List the numbers of items at which to test, in sets of at most this size."""
    return [size for size in SIZES if size < items]


def defeats(
    means: Mapping[str, Mean],
    costs: Mapping[str, float],
    metric: Metric,
    margin: float | None,
    tests: int,
) -> Iterator[tuple[str, Defeat]]:
    """Find the settings that another has beaten, and that cannot be the cheap choice either.

    `tests` is the rounds times each setting's rivals, among which the 5% is shared.
    """
    sign = 1 if metric.higher_is_better else -1
    order = sorted(means, key=lambda name: (-sign * round(means[name].value, 12), costs[name]))
    margin = metric.usual_margin(means[order[0]].value) if margin is None else margin
    for place, name in enumerate(order[1:], 1):
        pairs = {
            rival: Paired(means[name], means[rival], metric.higher_is_better, metric.is_share)
            for rival in order[:place]
        }
        p_value, rival = min((paired.p_value("less"), rival) for rival, paired in pairs.items())
        _, at_best = pairs[order[0]].interval(2 * ALPHA) or (0, 0)
        may_be_chosen = costs[name] < costs[order[0]] and -at_best <= margin
        if p_value < ALPHA / tests and not may_be_chosen:
            yield name, Defeat(rival, -pairs[rival].gain, p_value)
