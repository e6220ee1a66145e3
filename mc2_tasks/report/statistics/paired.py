"""Compares two scores on the same items, cluster by cluster.

A cluster is a set of rows that are not independent: the copies of one item, in however many splits
or runs it occurs, or the items of one template. A score is the sum of its clusters' parts, and the
test flips the sign of whole clusters. So a test is always about the very score that a table shows.
"""

import functools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mc2_tasks.report.statistics import sign_flip
from mc2_tasks.report.statistics.intervals import (
    ALPHA,
    ItemScores,
    clustered_error,
    is_right_or_wrong,
    t_quantile,
)

POWER = 0.8
NOISE = 1e-5  # batch size and thread count move a likelihood by less, which is no win or loss

_quantile = NormalDist().inv_cdf


class ByCluster(NamedTuple):
    """One split's clusters, each with its mean score and its number of rows."""

    keys: tuple[Hashable, ...]
    scores: ItemScores
    rows: NDArray[np.intp]

    @classmethod
    def of_items(cls, scores: ArrayLike, split: str = "") -> "ByCluster":
        """Make a cluster of each item, for items that are all independent."""
        values = np.asarray(scores, float)
        keys = tuple((split, number) for number in range(len(values)))
        return cls(keys, values, np.ones(len(values), np.intp))


@dataclass(frozen=True, eq=False)
class Mean:
    """The mean of several splits' scores, as a sum over their clusters."""

    parts: ItemScores  # each cluster's term in the mean
    weights: ItemScores  # each cluster's share of the rows, where every split counts equally
    rows: int  # in all splits together
    splits: int

    @classmethod
    def of(cls, splits: Sequence[ByCluster]) -> "Mean":
        """Average the splits. Clusters with the same key become one."""
        clusters = _cluster_numbers(tuple(split.keys for split in splits))
        weights = np.concatenate([split.rows / split.rows.sum() for split in splits]) / len(splits)
        parts = weights * np.concatenate([split.scores for split in splits])
        rows = sum(int(split.rows.sum()) for split in splits)
        parts, weights = (np.bincount(clusters, terms).astype(float) for terms in (parts, weights))
        return cls(parts, weights, rows, len(splits))

    @property
    def value(self) -> float:
        return float(self.parts.sum())

    @functools.cached_property
    def subset_sums(self) -> ItemScores:
        """The sign-flip test's draws, which serve every pair that this score is in."""
        return sign_flip.subset_sums(self.parts)


def correlations(splits: Sequence[ByCluster]) -> NDArray[np.float64]:
    """Estimate how the splits' scores vary together through the clusters that they share."""
    clusters = _cluster_numbers(tuple(split.keys for split in splits))
    residuals, start = np.zeros((len(splits), clusters.max() + 1)), 0
    for own, split in zip(residuals, splits, strict=True):
        deviations = split.scores - np.average(split.scores, weights=split.rows)
        # A score of 0 or 1 has no deviations, and is taken to move with all that shares its items.
        is_flat = abs(deviations).max() < NOISE
        own[clusters[start : start + len(split.keys)]] = split.rows * (1 if is_flat else deviations)
        start += len(split.keys)
    units = residuals / np.linalg.norm(residuals, axis=1, keepdims=True)
    return np.asarray(np.clip(units @ units.T, 0, 1))


@functools.lru_cache(maxsize=64)
def _cluster_numbers(keys: tuple[tuple[Hashable, ...], ...]) -> NDArray[np.intp]:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for split in keys for key in split])


@dataclass(frozen=True, eq=False)
class Paired:
    """How one score fared against another on the same clusters."""

    ours: Mean
    theirs: Mean
    higher_is_better: bool = True
    is_share: bool = False  # every row scores from 0 to 1
    # Every row is right or wrong. The metric decides this, and not the scores, so that no change
    # to one reply can switch the form of the test.
    is_counted: bool = False

    @classmethod
    def of(cls, ours: ArrayLike, theirs: ArrayLike, higher_is_better: bool = True) -> "Paired":
        """Compare two lists of scores on independent items, which must be in the same order."""
        first, second = (Mean.of([ByCluster.of_items(scores)]) for scores in (ours, theirs))
        is_binary = is_right_or_wrong(np.array([ours, theirs], float))
        return cls(first, second, higher_is_better, is_binary, is_binary)

    @functools.cached_property
    def gains(self) -> ItemScores:
        """Each cluster's term in `gain`."""
        gains = self._sign * (self.ours.parts - self.theirs.parts)
        return np.where(abs(gains) < NOISE * self.ours.weights, 0, gains)

    @property
    def gain(self) -> float:
        """The gap between the two scores, positive if ours is the better."""
        return round(float(self.gains.sum()), 12)

    @property
    def difference(self) -> float:
        """Our score less theirs, whichever way is better."""
        return self._sign * self.gain or 0.0

    @property
    def wins(self) -> int:
        return int((self.gains > 0).sum())

    @property
    def losses(self) -> int:
        return int((self.gains < 0).sum())

    @property
    def effective_items(self) -> float:
        """The number of independent items that the clusters are worth (Kish, 1965)."""
        return round(float(1 / (self.ours.weights @ self.ours.weights)), 6)

    def p_value(self, alternative: str = "two-sided") -> float:
        """Run the sign-flip test. With "less", it asks whether ours is worse."""
        if not self.gains.any():
            return 1.0
        if self.is_counted and self.ours.splits == 1:
            return sign_flip.exact_p_value(np.rint(self.gains * self.ours.rows), alternative)
        sums = self._sign * (self.ours.subset_sums - self.theirs.subset_sums)
        return sign_flip.p_value(self.gains, alternative, sums)

    def interval(self, alpha: float = ALPHA) -> tuple[float, float] | None:
        """Give a two-sided interval for `gain`, or None if one continuous item is all there is."""
        items, weights = self.effective_items, self.ours.weights
        if self.is_share:
            # Agresti and Min (2005) add half an item to each of the four outcomes. Without that, a
            # few items on which two runs agree would prove them equal.
            residuals, padded = (self.gains - weights * self.gain) * items, items + 2
            centre = self.gain * items / padded
            spread = residuals @ residuals + 1 + 2 * self.gain * centre
            margin = _quantile(1 - alpha / 2) * math.sqrt(spread) / padded
            return max(centre - margin, -1), min(centre + margin, 1)
        if len(weights) < 2:
            return None
        margin = t_quantile(alpha / 2, max(items - 1, 1)) * clustered_error(self.gains, weights)
        return self.gain - margin, self.gain + margin

    def items_to_show_gain(self, tests: int) -> int:
        """Estimate the rows of each split that would show the gain, as one of several `tests`."""
        reach = _quantile(1 - ALPHA / 2 / tests) + _quantile(POWER)
        return self._rows_times(reach**2 * float(self.gains @ self.gains) / self.gain**2)

    def items_to_bound_gain(self, margin: float) -> int:
        """Estimate the rows of each split that would show the gain to be below `margin`."""
        _, bound = self.interval(2 * ALPHA) or (0, margin)
        error = max(bound - self.gain, 0) / _quantile(1 - ALPHA)
        reach = _quantile(1 - ALPHA) + _quantile(POWER)
        return self._rows_times(max(reach * error / (margin - self.gain), 1.5) ** 2)

    def _rows_times(self, growth: float) -> int:
        return round(float(f"{growth * self.ours.rows / self.ours.splits:.2g}"))

    @property
    def _sign(self) -> int:
        return 1 if self.higher_is_better else -1
