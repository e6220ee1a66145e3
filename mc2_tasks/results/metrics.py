"""What the report knows about each metric."""

from dataclasses import dataclass, replace

from mc2_tasks.scoring.execution.judge import EMPTY_MATCH, EXECUTION_MATCH
from mc2_tasks.scoring.likelihood import BITS_PER_BYTE, GREEDY_MATCH
from mc2_tasks.scoring.scorer import MAJORITY

MARGIN = 0.05  # five points of a share, or a twentieth of the best score on any other metric


@dataclass(frozen=True)
class Metric:
    """A metric. One that `is_share` runs from 0 to 1, and is shown in percent."""

    name: str
    title: str
    is_share: bool = True
    higher_is_better: bool = True

    @property
    def heading(self) -> str:
        """Its title, with what a reader needs to read its figures."""
        title = f"{self.title}, %" if self.is_share else self.title
        return title if self.higher_is_better else f"{title}, lower is better"

    def within_range(self, bounds: tuple[float, float]) -> tuple[float, float]:
        """Clip an interval to the range that a share can reach."""
        return (max(bounds[0], 0), min(bounds[1], 1)) if self.is_share else bounds

    def show(self, value: float | None, sign: str = "") -> str:
        """Format a value as tables give it. With `sign="+"`, format a difference."""
        if value is None:
            return "-"
        return f"{100 * value:{sign}.1f}" if self.is_share else f"{value:{sign}.3f}"

    def show_gap(self, gap: float) -> str:
        """Format the size of a gap, such as `5.0 points`."""
        is_hidden = gap and not float(self.show(gap))  # by rounding
        size = f"less than {self.show(0.001)}" if is_hidden else self.show(gap)
        return f"{size} points" if self.is_share else size

    def usual_margin(self, best: float) -> float:
        """Give how much worse than the best score a cheaper setting may be, by default."""
        return MARGIN * (1 if self.is_share else abs(best))

    def show_interval(self, value: float, low: float | None, high: float | None) -> str:
        """Such as `50.0 (29.9-70.1)`."""
        return self.show(value) + ("" if low is None else f" ({self.show(low)}-{self.show(high)})")

    def show_difference(self, value: float, low: float | None, high: float | None) -> str:
        """Such as `-5.0 (-9.1 to +0.4)`."""
        ends = "" if low is None else f" ({self.show(low, '+')} to {self.show(high, '+')})"
        return self.show(value, "+") + ends


EXACT_MATCH = Metric("exact_match", "Exact match")
EDIT_SIMILARITY = Metric("edit_similarity", "Edit similarity")
WELL_FORMED = Metric("well_formed", "Well formed")
EXECUTED = Metric(EXECUTION_MATCH, "Execution match")
EMPTY = Metric(EMPTY_MATCH, "Right with no rows")
BITS = Metric(BITS_PER_BYTE, "Gold bits per byte", is_share=False, higher_is_better=False)
# Made-up words have other bytes, so these must never stand beside plain bits.
RELABELLED_BITS = replace(BITS, title="Gold bits per relabelled byte")
# The first of these that a run has is its headline.
KNOWN = {
    metric.name: metric
    for metric in (
        *(EXACT_MATCH, Metric(MAJORITY, "Majority vote"), EDIT_SIMILARITY, WELL_FORMED),
        *(EXECUTED, EMPTY),
        *(BITS, Metric(GREEDY_MATCH, "Greedy match")),
    )
}


def metric_named(name: str, higher_is_better: bool | None) -> Metric:
    """One of ours, or a metric of a user's own task."""
    own = Metric(name, name, name.startswith("acc"), higher_is_better is not False)
    return KNOWN.get(name, own)
