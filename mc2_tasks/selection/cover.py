"""`cover`, this project's own method: rows that between them cover the input's features.

It builds on Cover-Utt (Levy et al., 2023) and Set-BSR (Gupta et al., 2023). Weights are whole
numbers, so that sums are exact and every machine makes the same choice.
"""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.pool import Pool, Rows
from mc2_tasks.selection.features import Feature, FeatureIndex
from mc2_tasks.selection.job import Choice, Draft, Job, Pick, Query
from mc2_tasks.selection.similarity import Scores, Similarity

SHORTLIST = 400  # rows that are weighed in full
SHORTLIST_POSTINGS = 100_000  # index entries read to find them, rarest features first
SPARES = 4  # rows added for each feature or primitive that the shortlist lacks


def cover(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
    index = _index_of(job.pool)
    for query in queries:
        rows = _choose(job.pool, index, query, job.shots * len(query.primitives))
        yield Choice([Pick(row) for row in reversed(rows)])  # the best row is next to the query


@functools.lru_cache(maxsize=1)
def _index_of(pool: Pool) -> FeatureIndex:
    return FeatureIndex(pool.inputs)


def _choose(pool: Pool, index: FeatureIndex, query: Query, budget: int) -> list[int]:
    features, length = index.features_of(query.text)
    weights = np.round(
        [1e4 * f.kind.weight * math.log1p(len(pool) / len(f.rows)) for f in features]
    )
    decay = np.array([feature.kind.decay for feature in features])
    # A longer row has more features by chance, and teaches the query's shape less well.
    brevity = np.sqrt(length / np.maximum(index.lengths, length))

    # The primitives join the features as columns with no weight, to be covered whatever it costs.
    primitives = [pool.rows_covering(word) for word in set(pool.primitives_of(query.text))]
    likeness = Similarity(_rough_overlap(features, weights, len(pool)) * brevity)
    columns: list[NDArray[np.integer]] = [*(feature.rows for feature in features), *primitives]
    rows, has = _shortlist(columns, likeness, Draft(pool, query).free, budget)
    has_feature, has_primitive = has[:, : len(features)].astype(float), has[:, len(features) :]

    overlap = has_feature @ weights / (index.lengths[rows] + length)
    lacking = has_primitive.any(axis=0)
    free = np.ones(len(rows), bool)
    chosen = []
    for places_left in range(min(budget, len(rows)), 0, -1):
        must_cover = lacking.sum() >= places_left
        allowed = free & has_primitive[:, lacking].any(axis=1) if must_cover else free
        gain = np.where(allowed, has_feature @ weights * brevity[rows], -1)
        best = np.where(gain == gain.max(), overlap, -1).argmax()

        chosen.append(int(rows[best]))
        free[best] = False
        lacking &= ~has_primitive[best]
        weights = np.where(has_feature[best], np.floor(weights * decay), weights)
    return chosen


def _rough_overlap(features: Sequence[Feature], weights: Scores, size: int) -> Scores:
    """The weight that each row has of the rarer features, which are cheap to read and say most."""
    overlap, read = np.zeros(size), 0
    for position in sorted(range(len(features)), key=lambda at: len(features[at].rows)):
        if (read := read + len(features[position].rows)) > SHORTLIST_POSTINGS:
            break
        overlap[features[position].rows] += weights[position]
    return overlap


def _shortlist(
    columns: Sequence[NDArray[np.integer]],
    likeness: Similarity,
    free: NDArray[np.bool_],
    least: int,
) -> tuple[Rows, NDArray[np.bool_]]:
    """The rows worth weighing, and which of `columns` lists each of them."""

    def best_of(rows: Rows, count: int) -> Rows:
        return likeness.top(rows, count) if len(rows) > count else rows

    rows = best_of(np.flatnonzero(free), max(SHORTLIST, least))
    has = _membership(rows, columns)
    missed = [listed for listed, found in zip(columns, has.T, strict=True) if not found.any()]
    if not missed:
        return rows, has
    spares = np.unique(np.concatenate([best_of(each[free[each]], SPARES) for each in missed]))
    return np.append(rows, spares), np.vstack([has, _membership(spares, columns)])


def _membership(rows: Rows, columns: Sequence[NDArray[np.integer]]) -> NDArray[np.bool_]:
    has = np.zeros((len(columns), len(rows)), bool)
    for found, listed in zip(has, columns, strict=True):
        if len(listed):
            places = listed.searchsorted(rows.astype(listed.dtype))
            found[:] = listed.take(places, mode="clip") == rows
    return has.T
