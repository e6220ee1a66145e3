"""A run's intervals, and its scores item by item beside another's."""

import math
from collections.abc import Sequence

import numpy as np

from mc2_tasks.report.statistics import intervals
from mc2_tasks.report.statistics.intervals import interval, interval_of, t_interval
from mc2_tasks.report.statistics.paired import ByCluster, Mean, Paired
from mc2_tasks.results.logs import Log
from mc2_tasks.results.metrics import EMPTY, EXACT_MATCH, EXECUTED, WELL_FORMED, Metric
from mc2_tasks.results.runs import Run
from mc2_tasks.scoring.likelihood import GREEDY_MATCH
from mc2_tasks.scoring.scorer import MAJORITY

# The metrics that are 0 or 1 on each item, unless they are a mean over `repeats`.
_RIGHT_OR_WRONG = (
    *(MAJORITY, EXACT_MATCH.name, GREEDY_MATCH, "acc", "acc_norm"),
    *(WELL_FORMED.name, EXECUTED.name, EMPTY.name),
)


def bounds_of(run: Run, metric: Metric) -> tuple[float, float] | None:
    """Compute the score's 95% interval, from the sample log or else from the results file."""
    value = run.scores[metric]
    if run.log and metric.name in run.log.scores:
        _, scores, repeats = _in_clusters(run.log, metric, run.log)
        return interval_of(scores, repeats)
    items, error = run.effective_items, run.standard_errors.get(metric)
    if is_right_or_wrong(run, metric):
        return interval(value * items, items)
    if error is None or items < 2:
        return None
    return t_interval(value, error * math.sqrt(run.items / items), items)


def aligned(runs: Sequence[Run], metric: Metric) -> list[ByCluster] | None:
    """Each run's score on each distinct item. None unless all logged it, for the same items."""
    logs = [run.log for run in runs if run.log and metric.name in run.log.scores]
    if len(logs) < len(runs):
        return None
    by_text = not all(log.has_ids for log in logs)
    scores = [_by_item(log, metric, by_text=by_text) for log in logs]
    if any(score.keys != scores[0].keys for score in scores):
        return None
    # Items are no more independent in a run that was not told of their clusters.
    clustered = next((log for log in logs if log.clusters and not by_text), None)
    return [_in_clusters(log, metric, clustered) for log in logs] if clustered else scores


def _by_item(log: Log, metric: Metric, *, by_text: bool = False) -> ByCluster:
    keys, starts, rows = log.repeats(by_text=by_text)
    return ByCluster(keys, np.add.reduceat(log.scores[metric.name], starts) / rows, rows)


def _in_clusters(log: Log, metric: Metric, clustered: Log) -> ByCluster:
    if clustered.clusters is None:
        return _by_item(log, metric)
    keys, numbers = clustered.clusters
    rows = np.bincount(numbers)
    return ByCluster(keys, np.bincount(numbers, log.scores[metric.name]) / rows, rows)


def pair(ours: Sequence[Run], theirs: Sequence[Run], metric: Metric) -> Paired | None:
    """Compare the mean of some runs with that of their counterparts, in the same order.

    Returns None if any run and its counterpart did not log the same items.
    """
    found = [aligned(both, metric) for both in zip(ours, theirs, strict=True)]
    if None in found:
        return None
    first, second = (Mean.of(side) for side in zip(*filter(None, found), strict=True))
    is_counted = all(is_right_or_wrong(run, metric) for run in (*ours, *theirs))
    return Paired(first, second, metric.higher_is_better, metric.is_share, is_counted)


def is_right_or_wrong(run: Run, metric: Metric) -> bool:
    """Tell whether this metric scores each of the run's rows 0 or 1."""
    is_a_mean = "repeats" in run.spec.signed and metric.name != MAJORITY
    values = run.log.scores.get(metric.name) if run.log else None
    is_binary = values is None or intervals.is_right_or_wrong(values)  # a user's own may not be
    return metric.name in _RIGHT_OR_WRONG and not is_a_mean and is_binary


def right_items(log: Log) -> list[bool]:
    """Whether each item counts as right: by majority vote, exact match or greedy match."""
    name = next((name for name in _RIGHT_OR_WRONG if name in log.scores), None)
    return [] if name is None else list((log.scores[name] == 1).tolist())


def score_where_gold_is_unseen(run: Run) -> float | None:
    """Compute the headline metric on the items whose gold no demonstration shows."""
    log, metric = run.log, next(iter(run.scores))
    if not log or log.gold_shown is None or log.gold_shown.all() or metric.name not in log.scores:
        return None
    return float(log.scores[metric.name][~log.gold_shown].mean())
