"""A relabelled run beside the plain run of the same model, setting and items."""

from dataclasses import dataclass
from statistics import fmean

from mc2_tasks.report.analysis.scores import pair
from mc2_tasks.results.runs import Run
from mc2_tasks.scoring.likelihood import GREEDY_MATCH


@dataclass(frozen=True)
class Drop:
    """The plain score less the relabelled one, with its 95% interval."""

    plain: float
    drop: float
    low: float | None
    high: float | None
    p_value: float
    plain_on_taught: float | None


@dataclass(frozen=True)
class Relabelled:
    """An item is taught if its demonstrations show every made-up word of its gold."""

    metric: str  # never bits a byte, since the bytes differ
    taught_items: int
    on_taught: float | None
    against_plain: Drop | None


def compare_with_plain(run: Run, plain: Run | None) -> Relabelled | None:
    """None unless `run` is relabelled and has a sample log."""
    metric = run.metric(GREEDY_MATCH) or run.metric(None)
    if run.log is None or (taught := run.log.taught) is None or metric is None:
        return None

    def on_taught(scored: Run) -> float | None:
        scores = scored.log.scores[metric.name][taught] if scored.log else ()
        return fmean(scores) if len(scores) else None

    drop = None
    if plain and (paired := pair([plain], [run], metric)):
        low, high = paired.interval() or (None, None)
        drop = Drop(
            plain.scores[metric], paired.difference, low, high, paired.p_value(), on_taught(plain)
        )
    return Relabelled(metric.name, int(taught.sum()), on_taught(run), drop)
