"""Intervals and tests over items, for right-or-wrong metrics and for continuous ones."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from mc2_tasks.core.examples import effective_items
from mc2_tasks.report import sign_flip

ItemScores = NDArray[np.float64]  # one for each item

ALPHA = 0.05
POWER = 0.8
NOISE = 1e-5  # batch size and thread count move a likelihood by less, which is no win or loss


_Z = float(stats.norm.isf(ALPHA / 2))


@functools.cache
def interval(right: float, items: float) -> tuple[float, float]:
    """Wilson's 95% interval, which stays honest at scores of 0 and 1."""
    if math.isclose(right, round(right), abs_tol=1e-9) and items == round(items):
        low, high = stats.binomtest(round(right), round(items)).proportion_ci(method="wilson")
        return float(low), float(high)
    # SciPy takes only whole numbers, which weighted items need not be.
    centre = (right + _Z**2 / 2) / (items + _Z**2)
    margin = _Z * math.sqrt(right * (items - right) / items + _Z**2 / 4) / (items + _Z**2)
    return max(centre - margin, 0), min(centre + margin, 1)


def t_interval(mean: float, standard_error: float, items: float) -> tuple[float, float]:
    """Student's 95% interval."""
    margin = standard_error * _t_quantile(items - 1)
    return mean - margin, mean + margin


@functools.cache
def _t_quantile(freedom: float) -> float:
    return float(stats.t.isf(ALPHA / 2, freedom))


def interval_of(values: ItemScores, repeats: ArrayLike | None = None) -> tuple[float, float] | None:
    """The mean's 95% interval: Wilson's if every item is right or wrong, and else Student's.

    `repeats` is each item's number of rows. A repeat adds to the item's weight in the mean, but it
    is no new evidence. None for a single continuous value.
    """
    weights = np.ones(len(values)) if repeats is None else np.asarray(repeats, float)
    mean, items = float(np.average(values, weights=weights)), effective_items(weights.tolist())
    if is_right_or_wrong(values):
        return interval(mean * items, items)
    if len(values) < 2:
        return None
    return t_interval(mean, float(values.std(ddof=1)) / math.sqrt(items), max(items, 2))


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
        centre, margin = (wins - losses) / items, error * _Z
        return max(centre - margin, -1), min(centre + margin, 1)

    def p_value(self, alternative: str = "two-sided") -> float:
        """The sign-flip test. "less" asks whether ours is worse."""
        if not self.gains.any():
            return 1.0
        if self.is_right_or_wrong:  # then it has an exact form, which is McNemar's test
            return _sign_test(self.wins, self.losses, alternative)
        return sign_flip.p_value(self.gains, alternative)


@dataclass(frozen=True)
class Stratified:
    """A run's scores on several splits, weighted so that each split counts equally."""

    scores: ItemScores  # higher is better
    weights: ItemScores
    is_one_binary_split: bool
    splits: int

    @classmethod
    def of(cls, splits: Sequence[ItemScores], higher_is_better: bool = True) -> "Stratified":
        scores = np.concatenate(splits)
        weights = np.concatenate([np.full(len(one), 1 / len(one) / len(splits)) for one in splits])
        is_binary = len(splits) == 1 and is_right_or_wrong(scores)
        return cls(scores if higher_is_better else -scores, weights, is_binary, len(splits))

    def against(self, other: "Stratified") -> tuple[float, float]:
        """Our mean gain over the splits, and its two-sided p-value by the sign-flip test."""
        gains = self.scores - other.scores
        if abs(gains).max() < NOISE:
            return 0.0, 1.0
        gain = float(gains @ self.weights)
        if self.is_one_binary_split and other.is_one_binary_split:
            return gain, _sign_test(int((gains > 0).sum()), int((gains < 0).sum()), "two-sided")
        return gain, sign_flip.p_value(gains * self.weights, sums=self._sums - other._sums)

    def items_needed(self, other: "Stratified", tests: int) -> int:
        """About how many items of each split would show our gain, as one of so many `tests`."""
        gains = (self.scores - other.scores) * self.weights
        reach = NormalDist().inv_cdf(1 - ALPHA / 2 / tests) + NormalDist().inv_cdf(POWER)
        growth = float(reach**2 * (gains @ gains) / gains.sum() ** 2)
        return round(float(f"{growth * len(gains) / self.splits:.2g}"))

    @functools.cached_property
    def _sums(self) -> ItemScores:
        """Computed once for all of a run's pairs, since the sums of differences are differences."""
        return sign_flip.subset_sums(self.scores * self.weights)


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
