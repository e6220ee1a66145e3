"""BM25 over primitives. There is no stop list: `and`, `after` and `by` carry the meaning here."""

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mc2_tasks.core.pool import Pool
from mc2_tasks.selection.similarity import Similarity

if TYPE_CHECKING:
    import bm25s


class Bm25Matcher:
    """Scores a pool's inputs by the primitives that they share with a text."""

    model = None

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def __call__(self, texts: Sequence[str]) -> Iterator[Similarity]:
        for text in texts:
            # Sorted, so that the order of the words cannot change how their scores round.
            words = sorted(self._pool.primitives_of(text))
            known = [word for word in words if len(self._pool.covering(word))]
            if known:
                yield Similarity(self._index.get_scores(known))
            else:
                yield Similarity(np.zeros(len(self._pool), np.float32))

    def on(self, pool: Pool) -> "Bm25Matcher":
        return Bm25Matcher(pool)

    def release(self) -> None:
        """There is no model to free."""

    @functools.cached_property
    def _index(self) -> "bm25s.BM25":
        import bm25s

        index = bm25s.BM25(method="lucene", k1=1.5, b=0.75)
        index.index(list(map(list, self._pool.primitives)), show_progress=False)
        return index
