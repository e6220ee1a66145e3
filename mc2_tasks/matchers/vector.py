"""Cosine similarity of sentence vectors.

A similarity is defined by each text encoded alone. Batches, of the pool and of the queries, only
stand in for that: where they leave a close call, the texts in question are encoded again alone.
"""

import functools
import weakref
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.hashing import digest
from mc2_tasks.core.pool import Pool, Positions
from mc2_tasks.core.progress import progress_bar
from mc2_tasks.helper_models.model import HelperModel
from mc2_tasks.selection.similarity import Scores, Similarity
from mc2_tasks.storage.cache import Cache

if TYPE_CHECKING:
    from mc2_tasks.matchers.encoder import Encoder

Vectors = NDArray[np.float32]

SHARD_SIZE = 2048  # the pool is encoded, cached and shared out between processes in these blocks
QUERY_BLOCK = 512
PRODUCT_BLOCK = 128
CLOSE_CALL = 1e-5  # float32 batches move a cosine by less than 1e-6

_matrices: weakref.WeakValueDictionary[str, Vectors] = weakref.WeakValueDictionary()


class VectorMatcher:
    """Scores a pool's inputs by their cosine with a text."""

    def __init__(self, pool: Pool, model: HelperModel) -> None:
        self._pool = pool
        self.model = model

    def __call__(self, texts: Sequence[str]) -> Iterator[Similarity]:
        matrix = self._matrix
        vectors = self._vectors(texts)
        for start in range(0, len(texts), PRODUCT_BLOCK):
            block = texts[start : start + PRODUCT_BLOCK]
            products = np.stack([vectors[text] for text in block]) @ matrix.T
            for text, scores in zip(block, products, strict=True):
                yield Similarity(scores, functools.partial(self._exact, text), CLOSE_CALL)

    def release(self) -> None:
        vars(self).pop("_encoder", None)

    @functools.cached_property
    def _encoder(self) -> "Encoder":
        from mc2_tasks.matchers.encoder import Encoder

        return Encoder(self.model)

    @functools.cached_property
    def _matrix(self) -> Vectors:
        """The pool's vectors, of which sibling tasks hold one copy between them."""
        key = digest(self.model.cache_key, self._pool.inputs)
        matrix = _matrices.get(key)
        if matrix is None:
            matrix = _matrices[key] = self._encode_pool()
        return matrix

    def _encode_pool(self) -> Vectors:
        inputs = self._pool.inputs
        spans = (slice(start, start + SHARD_SIZE) for start in range(0, len(inputs), SHARD_SIZE))
        shards = {digest(span.start, inputs[span]): span for span in spans}
        encoded = Cache("pool", self.model.cache_key).fetch_shared(
            shards, lambda key: self._encoder.encode(inputs[shards[key]]).tobytes()
        )
        matrix = np.empty(0, np.float32)
        with progress_bar("Encoding the pool", len(inputs), "text") as bar:
            for key, raw in encoded:
                vectors = np.frombuffer(raw, np.float32).reshape(len(inputs[shards[key]]), -1)
                if not matrix.size:  # the first shard tells the width
                    matrix = np.empty((len(inputs), vectors.shape[1]), np.float32)
                matrix[shards[key]] = vectors
                bar.update(len(vectors))
        return matrix

    def _vectors(self, texts: Sequence[str]) -> dict[str, Vectors]:
        """Each text's vector, batched where that is safe. A text in the pool already has one."""
        positions = {text: self._pool.with_input(text) for text in texts}
        vectors = {text: self._matrix[found[0]] for text, found in positions.items() if found}
        others = sorted(positions.keys() - vectors.keys(), key=lambda text: (len(text), text))
        return vectors | self._encode(others, QUERY_BLOCK if self.model.has_small_noise else 1)

    def _encode(self, texts: Sequence[str], block_size: int) -> dict[str, Vectors]:
        def compute(missing: list[str]) -> Iterator[dict[str, bytes]]:
            with progress_bar("Encoding components", len(missing), "text") as bar:
                for start in range(0, len(missing), block_size):
                    block = missing[start : start + block_size]
                    vectors = self._encoder.encode(block)
                    yield {
                        text: vector.tobytes() for text, vector in zip(block, vectors, strict=True)
                    }
                    bar.update(len(block))

        stored = Cache("vectors", self.model.cache_key, block_size).fetch(texts, compute)
        return {text: np.frombuffer(raw, np.float32) for text, raw in stored.items()}

    def _exact(self, text: str, positions: Positions) -> Scores:
        if self.model.has_small_noise:
            texts = [text, *(self._pool.inputs[position] for position in positions)]
            alone = self._encode(texts, block_size=1)
            query, *contenders = (alone[each] for each in texts)
        else:  # these vectors came from fixed blocks: only the matrix product added noise
            query, contenders = self._vectors([text])[text], list(self._matrix[positions])
        scores: Scores = (np.array(contenders, np.float64) * query).sum(axis=1)
        return scores
