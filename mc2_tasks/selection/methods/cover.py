"""`cover`, this project's own method: examples that between them cover the input's features.

It builds on Cover-Utt (Levy et al., 2023) and Set-BSR (Gupta et al., 2023). Weights are whole
numbers, so that sums are exact and every machine makes the same choice.
"""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.pool import Pool, Positions
from mc2_tasks.core.query import Query
from mc2_tasks.selection.job import Choice, Draft, Job, Pick
from mc2_tasks.selection.methods.features import FeatureIndex, Wanted
from mc2_tasks.selection.methods.threads import one_thread
from mc2_tasks.selection.similarity import Scores

SHORTLIST = 400  # examples that are weighed in full
SPARES = 4  # examples added for each feature or primitive that the shortlist lacks


def cover(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
    """Take examples one at a time, each the one that covers the most weight of features."""
    for query in queries:
        with one_thread():
            index = job.index(FeatureIndex)
            wanted, length = index.features_of(query.text)
            covering = Covering(job.pool, query, index, length, [wanted])
            positions = covering.choose(job.budget.total(query))
        yield Choice([Pick(position) for position in reversed(positions)])  # the best one goes last


class Covering:
    """The greedy search for examples with one query's features. `length` is in words."""

    def __init__(
        self, pool: Pool, query: Query, index: FeatureIndex, length: int, wants: Sequence[Wanted]
    ) -> None:
        self._lengths, self._length, self._wants = index.lengths, length, wants
        self._free = Draft(pool, query).free
        # The primitives are wanted too, with no weight, and are covered whatever it costs.
        self._primitives = [pool.covering(word) for word in set(pool.primitives_of(query.text))]
        self._overlap = functools.reduce(np.add, (wanted.rough_overlap for wanted in wants))

    def choose(self, budget: int) -> list[int]:
        """Give the positions of up to `budget` examples, the best first."""
        positions, has_feature, has_primitive = self.shortlist(max(SHORTLIST, budget))
        weights = np.concatenate([wanted.weights for wanted in self._wants])
        decays = np.concatenate([wanted.decays for wanted in self._wants])
        rows, columns = np.divmod(np.flatnonzero(has_feature), has_feature.shape[1] or 1)

        def totals(weights: Scores) -> Scores:
            return np.bincount(rows, weights[columns], len(positions)).astype(float, copy=False)

        brevity = self._brevity(positions)
        overlap = totals(weights) / (self._lengths[positions] + self._length)
        lacking = has_primitive.any(axis=0)
        free = np.ones(len(positions), bool)
        chosen = []
        for places_left in range(min(budget, len(positions)), 0, -1):
            must_cover = np.count_nonzero(lacking) >= places_left
            allowed = free & has_primitive[:, lacking].any(axis=1) if must_cover else free
            gain = np.where(allowed, totals(weights) * brevity, -1)
            best = np.where(gain == gain.max(), overlap, -1).argmax()

            chosen.append(int(positions[best]))
            free[best] = False
            lacking &= ~has_primitive[best]
            weights = np.where(has_feature[best], np.floor(weights * decays), weights)
        return chosen

    def shortlist(self, size: int) -> tuple[Positions, NDArray[np.bool_], NDArray[np.bool_]]:
        """Find the examples worth weighing, and which of the features and primitives each has."""
        sharing = np.flatnonzero((self._overlap > 0) & self._free)
        positions = self._most_similar(
            sharing if len(sharing) >= size else np.flatnonzero(self._free), size
        )
        has = self._membership(positions)
        missed = [
            wanted.postings.holders(feature)
            for wanted, found in zip(self._wants, has, strict=False)
            for feature in wanted.features[~found.any(axis=0)]
        ]
        missed += [self._primitives[at] for at in np.flatnonzero(~has[-1].any(axis=0))]
        if missed:
            spares = [self._most_similar(each[self._free[each]], SPARES) for each in missed]
            added = np.unique(np.concatenate(spares))
            positions = np.append(positions, added)
            has = list(map(np.vstack, zip(has, self._membership(added), strict=True)))
        return positions, np.hstack(has[:-1]), has[-1]

    def _brevity(self, positions: Positions) -> Scores:
        """Weigh examples down by length: a long one has many features by chance."""
        return np.sqrt(self._length / np.maximum(self._lengths[positions], self._length))

    def _most_similar(self, positions: Positions, count: int) -> Positions:
        if len(positions) <= count:
            return positions
        likeness = self._overlap[positions] * self._brevity(positions)
        close = np.flatnonzero(likeness >= np.partition(likeness, -count)[-count])
        return positions[np.sort(close[np.argsort(-likeness[close], kind="stable")[:count]])]

    def _membership(self, positions: Positions) -> list[NDArray[np.bool_]]:
        """Build a matrix of examples by features for each feature set, and for primitives."""
        has = np.zeros((len(self._primitives), len(positions)), bool)
        for found, listed in zip(has, self._primitives, strict=True):
            if len(listed):
                found[:] = listed.take(listed.searchsorted(positions), mode="clip") == positions
        return [
            *(want.postings.membership(positions, want.features) for want in self._wants),
            has.T,
        ]
