"""What can be said of one run alone."""

from mc2_tasks.report.logs import Log
from mc2_tasks.report.metrics import EXACT_MATCH, WELL_FORMED, Metric
from mc2_tasks.report.runs import Run
from mc2_tasks.report.statistics import interval, interval_of, t_interval
from mc2_tasks.scoring.likelihood import GREEDY_MATCH
from mc2_tasks.scoring.scorer import MAJORITY

# The metrics that are 0 or 1 on each item, unless they are a mean over `repeats`.
_RIGHT_OR_WRONG = (MAJORITY, EXACT_MATCH.name, GREEDY_MATCH, "acc", "acc_norm", WELL_FORMED.name)


def bounds_of(run: Run, metric: Metric) -> tuple[float, float] | None:
    """The score's 95% interval, from the sample log or else from the results file."""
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


def score_where_gold_is_unseen(run: Run) -> float | None:
    """The headline metric on the items whose gold no demonstration shows."""
    log, metric = run.log, next(iter(run.scores))
    if not log or log.gold_shown is None or log.gold_shown.all() or metric.name not in log.scores:
        return None
    return float(log.scores[metric.name][~log.gold_shown].mean())
