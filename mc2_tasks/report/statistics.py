"""Intervals and tests over items, for right-or-wrong metrics and for continuous ones."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

ItemScores = NDArray[np.float64]  # one for each item

ALPHA = 0.05
NOISE = 1e-5  # batch size and thread count move a likelihood by less, which is no win or loss


@functools.cache
def interval(right: int, items: int) -> tuple[float, float]:
    """Wilson's 95% interval, which stays honest at scores of 0 and 1."""
    low, high = stats.binomtest(right, items).proportion_ci(method="wilson")
    return float(low), float(high)


def t_interval(mean: float, standard_error: float, items: int) -> tuple[float, float]:
    """Student's 95% interval."""
    margin = standard_error * float(stats.t.isf(ALPHA / 2, items - 1))
    return mean - margin, mean + margin


def interval_of(values: ItemScores) -> tuple[float, float] | None:
    """The mean's 95% interval: Wilson's if every item is right or wrong, and else Student's."""
    if is_right_or_wrong(values):
        return interval(int(values.sum()), len(values))
    if len(values) < 2:
        return None
    error = float(values.std(ddof=1)) / math.sqrt(len(values))
    return t_interval(float(values.mean()), error, len(values))


def is_right_or_wrong(values: ItemScores) -> bool:
    """Whether all are 0 or 1."""
    return bool(((values == 0) | (values == 1)).all())


@dataclass(frozen=True)
class Paired:
    """How one run fared against another on the same items."""

    gains: ItemScores  # on each item, positive where ours did better
    difference: float  # ours less theirs, whichever way is better
    is_right_or_wrong: bool

    @classmethod
    def of(cls, ours: ArrayLike, theirs: ArrayLike, higher_is_better: bool = True) -> "Paired":
        """Compare two runs' scores, which must be in the same order of items."""
        both = np.array([ours, theirs], float)
        differences = np.where(abs(both[0] - both[1]) < NOISE, 0, both[0] - both[1])
        gains = differences if higher_is_better else -differences
        return cls(gains, float(differences.mean()), is_right_or_wrong(both))

    @property
    def wins(self) -> int:
        return int((self.gains > 0).sum())

    @property
    def losses(self) -> int:
        return int((self.gains < 0).sum())

    def interval(self) -> tuple[float, float] | None:
        """The mean gain's 95% interval: Agresti and Min's (2005) where items are right or wrong."""
        if not self.is_right_or_wrong:
            return interval_of(self.gains) if np.ptp(self.gains) else None
        wins, losses, items = self.wins + 0.5, self.losses + 0.5, len(self.gains) + 2
        error = math.sqrt(wins + losses - (wins - losses) ** 2 / items) / items
        centre, margin = (wins - losses) / items, error * float(stats.norm.isf(ALPHA / 2))
        return max(centre - margin, -1), min(centre + margin, 1)

    def p_value(self, alternative: str = "two-sided") -> float:
        """McNemar's exact test, or else the paired t-test. "less" asks whether ours is worse."""
        if not self.gains.any():
            return 1.0
        # Equal gains have no variance for a t-test. The sign test, which McNemar's is, needs none.
        if self.is_right_or_wrong or np.ptp(self.gains) < NOISE:
            return _sign_test(self.wins, self.losses, alternative)
        return float(stats.ttest_1samp(self.gains, 0, alternative=alternative).pvalue)


@functools.cache
def _sign_test(wins: int, losses: int, alternative: str) -> float:
    return float(stats.binomtest(wins, wins + losses, alternative=alternative).pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    corrected, highest = list(p_values), 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[position]))
        corrected[position] = highest
    return corrected
