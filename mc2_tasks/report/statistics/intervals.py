"""Intervals for a score, and Holm's correction for several tests."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from mc2_tasks.core.examples import effective_items

ItemScores = NDArray[np.float64]  # one for each item

ALPHA = 0.05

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
    margin = standard_error * t_quantile(ALPHA / 2, items - 1)
    return mean - margin, mean + margin


@functools.cache
def t_quantile(tail: float, freedom: float) -> float:
    """Find the value that Student's t exceeds with probability `tail`."""
    return float(stats.t.isf(tail, freedom))


def interval_of(values: ItemScores, repeats: ArrayLike | None = None) -> tuple[float, float] | None:
    """Compute a mean's 95% interval: Wilson's if items are right or wrong, and else Student's.

    `repeats` is each item's number of rows. A repeat adds to the item's weight in the mean, but it
    is no new evidence. None for a single continuous value.
    """
    counts = np.ones(len(values)) if repeats is None else np.asarray(repeats, float)
    mean, items = float(np.average(values, weights=counts)), effective_items(counts)
    if is_right_or_wrong(values):
        return interval(mean * items, items)
    if len(values) < 2:
        return None
    weights = counts / counts.sum()
    return t_interval(mean, clustered_error(values * weights, weights), max(items, 2))


def clustered_error(parts: ItemScores, weights: ItemScores) -> float:
    """Estimate the standard error of a mean whose clusters are independent (Miller, 2024).

    `parts` are the clusters' terms in the mean, and `weights` their shares of its rows.
    """
    residuals, clusters = parts - weights * parts.sum(), max(1 / float(weights @ weights), 2)
    return math.sqrt(residuals @ residuals * clusters / (clusters - 1))


def is_right_or_wrong(values: ItemScores) -> bool:
    """Tell whether every value is 0 or 1."""
    return bool(((values == 0) | (values == 1)).all())


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    corrected, highest = list(p_values), 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[position]))
        corrected[position] = highest
    return corrected


def show_p(p_value: float) -> str:
    """Format a p-value with two digits, or as many as show on which side of 5% it is."""
    forms = (f"{p_value:.{digits}g}" for digits in range(2, 18))
    return next(text for text in forms if (float(text) < ALPHA) == (p_value < ALPHA))
