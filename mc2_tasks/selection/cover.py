"""`cover`, this project's own method: examples that between them cover the input's features.

It builds on Cover-Utt (Levy et al., 2023) and Set-BSR (Gupta et al., 2023). Weights are whole
numbers, so that sums are exact and every machine makes the same choice.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.pool import Pool, Positions
from mc2_tasks.core.query import Query
from mc2_tasks.selection.features import Feature, FeatureIndex
from mc2_tasks.selection.job import Choice, Draft, Job, Pick
from mc2_tasks.selection.similarity import Scores, Similarity

SHORTLIST = 400  # examples that are weighed in full
SHORTLIST_POSTINGS = 100_000  # index entries read to find them, rarest features first
SPARES = 4  # examples added for each feature or primitive that the shortlist lacks


def cover(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
    """Takes examples one at a time, each the one that covers the most weight of features."""
    index = job.index(FeatureIndex)
    for query in queries:
        positions = _choose(job.pool, index, query, job.budget.total(query))
        yield Choice([Pick(position) for position in reversed(positions)])  # the best one goes last


def _choose(pool: Pool, index: FeatureIndex, query: Query, budget: int) -> list[int]:
    features, length = index.features_of(query.text)
    weights = np.round(
        [1e4 * f.kind.weight * math.log1p(len(pool) / len(f.positions)) for f in features]
    )
    decay = np.array([feature.kind.decay for feature in features])
    # A longer example has more features by chance, and teaches the query's shape less well.
    brevity = np.sqrt(length / np.maximum(index.lengths, length))

    # The primitives join the features as columns with no weight, to be covered whatever it costs.
    primitives = [pool.covering(word) for word in set(pool.primitives_of(query.text))]
    likeness = Similarity(_rough_overlap(features, weights, len(pool)) * brevity)
    columns: list[NDArray[np.integer]] = [*(feature.positions for feature in features), *primitives]
    positions, has = _shortlist(columns, likeness, Draft(pool, query).free, budget)
    has_feature, has_primitive = has[:, : len(features)].astype(float), has[:, len(features) :]

    overlap = has_feature @ weights / (index.lengths[positions] + length)
    lacking = has_primitive.any(axis=0)
    free = np.ones(len(positions), bool)
    chosen = []
    for places_left in range(min(budget, len(positions)), 0, -1):
        must_cover = lacking.sum() >= places_left
        allowed = free & has_primitive[:, lacking].any(axis=1) if must_cover else free
        gain = np.where(allowed, has_feature @ weights * brevity[positions], -1)
        best = np.where(gain == gain.max(), overlap, -1).argmax()

        chosen.append(int(positions[best]))
        free[best] = False
        lacking &= ~has_primitive[best]
        weights = np.where(has_feature[best], np.floor(weights * decay), weights)
    return chosen


def _rough_overlap(features: Sequence[Feature], weights: Scores, size: int) -> Scores:
    """Each example's weight of the rarer features, which are cheap to read and say the most."""
    overlap, read = np.zeros(size), 0
    for at in sorted(range(len(features)), key=lambda at: len(features[at].positions)):
        if (read := read + len(features[at].positions)) > SHORTLIST_POSTINGS:
            break
        overlap[features[at].positions] += weights[at]
    return overlap


def _shortlist(
    columns: Sequence[NDArray[np.integer]],
    likeness: Similarity,
    free: NDArray[np.bool_],
    least: int,
) -> tuple[Positions, NDArray[np.bool_]]:
    """The examples worth weighing, and which of `columns` lists each of them."""

    def best_of(positions: Positions, count: int) -> Positions:
        return likeness.top(positions, count) if len(positions) > count else positions

    positions = best_of(np.flatnonzero(free), max(SHORTLIST, least))
    has = _membership(positions, columns)
    missed = [listed for listed, found in zip(columns, has.T, strict=True) if not found.any()]
    if not missed:
        return positions, has
    spares = np.unique(np.concatenate([best_of(each[free[each]], SPARES) for each in missed]))
    return np.append(positions, spares), np.vstack([has, _membership(spares, columns)])


def _membership(positions: Positions, columns: Sequence[NDArray[np.integer]]) -> NDArray[np.bool_]:
    has = np.zeros((len(columns), len(positions)), bool)
    for found, listed in zip(has, columns, strict=True):
        if len(listed):
            places = listed.searchsorted(positions.astype(listed.dtype))
            found[:] = listed.take(places, mode="clip") == positions
    return has.T
