"""BM25 over primitives. There is no stop list: `and`, `after` and `by` carry the meaning here.

The scores are those of bm25s's Lucene variant, to the last bit, which a test checks. That library
scores every word when it indexes, and so would start again whenever an example is added.
"""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from mc2_tasks.core.pool import Pool, Positions
from mc2_tasks.selection.similarity import Scores, Similarity

K1, B = 1.5, 0.75


class Bm25Matcher:
    """Scores a pool's inputs by the primitives that they share with a text."""

    model = None

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._by_word: dict[str, tuple[Positions, Scores]] = {}

    def __call__(self, texts: Sequence[str]) -> Iterator[Similarity]:
        for text in texts:
            scores = np.zeros(len(self._pool), np.float32)
            # Sorted, so that the order of the words cannot change how their scores round.
            for word in sorted(self._pool.primitives_of(text)):
                if len(self._pool.covering(word)):
                    holders, own = self._scores_for(word)
                    scores[holders] += own
            yield Similarity(scores)

    def on(self, pool: Pool) -> "Bm25Matcher":
        return Bm25Matcher(pool)

    def release(self) -> None:
        """There is no model to free."""

    def _scores_for(self, word: str) -> tuple[Positions, Scores]:
        if word not in self._by_word:
            holders, counts = np.unique(self._pool.by_primitive[word], return_counts=True)
            rarity = math.log(1 + (len(self._pool) - len(holders) + 0.5) / (len(holders) + 0.5))
            weights = counts / (self._saturations[holders] + counts)
            self._by_word[word] = holders, (np.float32(rarity) * weights).astype(np.float32)
        return self._by_word[word]

    @functools.cached_property
    def _saturations(self) -> Scores:
        lengths = np.fromiter(map(len, self._pool.primitives), np.int64, len(self._pool))
        saturations: Scores = K1 * ((1 - B) + B * lengths / lengths.mean())
        return saturations
