"""The paired sign-flip test: how often would the total gain be this low if each item's gain were
as likely to have had the other sign?

Flipping a set of items changes the total by twice that set's sum. So the one-sided p-value is the
share of all sets of items whose gains sum to 0 or more. Lowering one item's gain lowers every such
sum, and so can never raise p. Under a t-test it can: one terrible item inflates the variance.
"""

import functools
import hashlib
import math

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, stats

Floats = NDArray[np.float64]

DRAWS = 10_000
_TIE = 1e-12  # sums that differ by less differ only in rounding
_BITS_OF_A_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).T.astype(float)


def subset_sums(values: Floats) -> Floats:
    """Sum `DRAWS` random subsets of the values. The subsets are the same on every machine."""
    eights = np.append(values, np.zeros(-len(values) % 8)).reshape(-1, 8)
    sums = np.zeros(DRAWS)
    # One random byte chooses among eight items, whose 256 possible sums are looked up.
    for table, drawn in zip(eights @ _BITS_OF_A_BYTE, _random_bytes(len(eights)), strict=True):
        sums += table.take(drawn)
    return sums


def p_value(gains: Floats, alternative: str = "two-sided", sums: Floats | None = None) -> float:
    """With "less", whether the gains are negative. `sums` is `subset_sums(gains)`, if at hand."""
    sums = subset_sums(gains) if sums is None else sums
    if alternative == "less":
        return _p_less(gains, sums)
    sign = -1 if gains.sum() > 0 else 1
    return min(1.0, 2 * _p_less(sign * gains, sign * sums))


def exact_p_value(gains: Floats, alternative: str = "two-sided") -> float:
    """Compute p for gains that are whole numbers. If all are -1, 0 or 1, it is McNemar's test."""
    sizes, counts = np.unique(abs(gains[gains != 0]).astype(int), return_counts=True)
    won, lost = int(gains[gains > 0].sum()), int(-gains[gains < 0].sum())
    below = _distribution_of_wins(tuple(zip(sizes.tolist(), counts.tolist(), strict=True)))
    p = below[won] if alternative == "less" else 2 * below[min(won, lost)]
    return min(1.0, float(f"{p:.12g}"))


@functools.lru_cache(maxsize=1024)
def _distribution_of_wins(clusters: tuple[tuple[int, int], ...]) -> Floats:
    """Give the chance of winning at most n rows, from the number of clusters of each size."""
    chances = np.ones(1)
    for size, count in clusters:
        own = np.zeros(size * count + 1)
        own[::size] = stats.binom.pmf(np.arange(count + 1), count, 0.5)
        chances = np.convolve(chances, own)
    return chances.cumsum()


def _p_less(gains: Floats, sums: Floats) -> float:
    as_extreme = np.count_nonzero(sums >= -_TIE)
    drawn = (1 + as_extreme) / (1 + DRAWS)
    return float(drawn) if as_extreme else min(float(drawn), _chernoff_bound(gains))


def _chernoff_bound(gains: Floats) -> float:
    """Bound p from above, for where it is too small for the draws to measure."""
    values, counts = np.unique(gains / np.linalg.norm(gains), return_counts=True)

    def log_bound(log_tilt: float) -> float:
        return float(counts @ (np.logaddexp(0, math.exp(log_tilt) * values) - math.log(2)))

    least = optimize.minimize_scalar(log_bound, bounds=(0, 15), options={"xatol": 1e-2})
    return math.exp(least.fun)


@functools.lru_cache(maxsize=8)
def _random_bytes(rows: int) -> NDArray[np.uint8]:
    stream = hashlib.shake_128(b"mc2 sign flips").digest(rows * DRAWS)
    return np.frombuffer(stream, np.uint8).reshape(rows, DRAWS)
