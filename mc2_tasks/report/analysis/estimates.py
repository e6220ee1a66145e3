"""A score over several splits and seeds, with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np

from mc2_tasks.report.analysis.scores import aligned, bounds_of
from mc2_tasks.report.statistics.intervals import interval_of
from mc2_tasks.report.statistics.paired import ByCluster, correlations
from mc2_tasks.results.metrics import Metric
from mc2_tasks.results.runs import Run

Seeds = Sequence[Run]  # runs on one split that differ only in their seed


@dataclass(frozen=True)
class Estimate:
    """A score with its 95% interval. With several seeds, their number and standard deviation."""

    value: float
    low: float | None
    high: float | None
    seeds: int = 1
    spread: float | None = None


def estimate(splits: Sequence[Seeds], metric: Metric) -> Estimate:
    """Average the splits equally, and join their intervals as in Zou and Donner (2008)."""
    means = np.array([fmean(run.scores[metric] for run in seeds) for seeds in splits])
    value, low, high = fmean(means), None, None
    bounds = [_bounds(seeds, metric) for seeds in splits]
    if None not in bounds:
        margins, together = abs(np.array(bounds).T - means), _correlations(splits, metric)
        below, above = (float(np.sqrt(side @ together @ side)) / len(splits) for side in margins)
        low, high = metric.within_range((value - below, value + above))
    if len(splits) > 1 or len(splits[0]) == 1:
        return Estimate(value, low, high)
    scores = [run.scores[metric] for run in splits[0]]
    return Estimate(value, low, high, len(scores), stdev(scores))


def over_seeds(seeds: Sequence[ByCluster]) -> ByCluster:
    """Give each cluster its mean over the seeds, since a further seed adds no item."""
    return seeds[0]._replace(scores=np.mean([seed.scores for seed in seeds], axis=0))


def _bounds(seeds: Seeds, metric: Metric) -> tuple[float, float] | None:
    if len(seeds) == 1:
        return bounds_of(seeds[0], metric)
    logged = aligned(seeds, metric)
    return interval_of(over_seeds(logged).scores, logged[0].rows) if logged else None


def _correlations(splits: Sequence[Seeds], metric: Metric) -> np.ndarray:
    """Without logs, runs on the same items are taken to move together, and others not at all."""
    logged = [aligned(seeds, metric) for seeds in splits] if len(splits) > 1 else [None]
    if all(logged):
        return correlations([over_seeds(seeds) for seeds in filter(None, logged)])
    items = np.array([seeds[0].spec.signed["items"] for seeds in splits])
    return np.asarray(items[:, None] == items, float)
