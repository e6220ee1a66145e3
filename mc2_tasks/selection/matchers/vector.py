"""Cosine similarity of sentence vectors.

A similarity is defined by each text encoded alone. Batches, of the pool and of the queries, only
stand in for that: where they leave a close call, the texts in question are encoded again alone.
"""

import functools
import itertools
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.cache import Cache
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.hub import PINNED_REVISIONS
from mc2_tasks.core.pool import Pool, Positions
from mc2_tasks.core.progress import progress_bar
from mc2_tasks.core.spec import SelectionSpec
from mc2_tasks.selection.matchers.store import blocks_of, encode_pool
from mc2_tasks.selection.models.model import HelperModel
from mc2_tasks.selection.similarity import Scores, Similarity

if TYPE_CHECKING:
    from mc2_tasks.selection.matchers.encoder import Encoder

Vectors = NDArray[np.float32]

SHARD_SIZE = 2048  # in bfloat16, the pool is encoded and cached in these fixed parts
QUERY_BLOCK = 512
PRODUCT_BLOCK = 128
CLOSE_CALL = 1e-5  # float32 batches move a cosine by less than 1e-6

_matrices: weakref.WeakValueDictionary[str, Vectors] = weakref.WeakValueDictionary()


def encoder_model(spec: SelectionSpec) -> HelperModel:
    """Name the encoder. The organisation may be left out, as in `all-MiniLM-L6-v2`."""
    model = HelperModel.of("embedding_model", spec)
    if "/" in model.source or Path(model.source).exists():
        return model
    return replace(model, source=_full_name(model.source))


@functools.cache
def _full_name(name: str) -> str:
    from huggingface_hub import hf_hub_download

    theirs = f"sentence-transformers/{name}"
    if theirs not in PINNED_REVISIONS:
        try:
            hf_hub_download(theirs, "config.json")
        except (OSError, ValueError):
            return name  # one of the Hub's own short names, such as bert-base-uncased
    return theirs


class VectorMatcher:
    """Scores a pool's inputs by their cosine with a text."""

    def __init__(self, pool: Pool, model: HelperModel) -> None:
        self._pool = pool
        self.model = model
        self._wanted = np.ones(len(pool), bool)
        self._earlier: tuple[Pool, Vectors] | None = None

    def narrow(self, positions: Positions) -> None:
        """From now on score only these examples, so that the others need not be encoded."""
        if self.model.has_small_noise:  # otherwise a vector depends on its whole shard
            self._wanted = np.isin(np.arange(len(self._pool)), positions)
            vars(self).pop("_matrix", None)

    def __call__(self, texts: Sequence[str]) -> Iterator[Similarity]:
        matrix = self._matrix
        vectors = self._vectors(texts)
        for start in range(0, len(texts), PRODUCT_BLOCK):
            block = texts[start : start + PRODUCT_BLOCK]
            products = np.stack([vectors[text] for text in block]) @ matrix.T
            for text, scores in zip(block, products, strict=True):
                yield Similarity(scores, functools.partial(self._exact, text), CLOSE_CALL)

    def on(self, pool: Pool) -> "VectorMatcher":
        other = VectorMatcher(pool, self.model)
        if "_encoder" in vars(self):
            other._encoder = self._encoder
        if self.model.has_small_noise:  # otherwise a vector depends on its whole shard
            other._earlier = (
                (self._pool, self._matrix) if "_matrix" in vars(self) else self._earlier
            )
        return other

    def release(self) -> None:
        vars(self).pop("_encoder", None)

    @functools.cached_property
    def _encoder(self) -> "Encoder":
        from mc2_tasks.selection.matchers.encoder import Encoder

        return Encoder(self.model)

    @functools.cached_property
    def _matrix(self) -> Vectors:
        """The pool's vectors, of which sibling tasks hold one copy between them."""
        earlier, self._earlier = self._earlier, None
        if earlier and self._pool.is_changed and len(earlier[1]):
            kept = self._pool.positions_in(earlier[0])
            amended, texts = (
                earlier[1][kept],
                [self._pool.inputs[at] for at in np.flatnonzero(kept < 0)],
            )
            if texts:
                vectors = self._encode(texts, QUERY_BLOCK)
                amended[kept < 0] = [vectors[text] for text in texts]
            return amended
        key = digest(self.model.cache_key, self._pool.inputs, self._wanted.tobytes().hex())
        matrix = _matrices.get(key)
        if matrix is None:
            matrix = _matrices[key] = self._encode_pool()
        return matrix

    def _encode_pool(self) -> Vectors:
        matrix, positions = np.empty(0, np.float32), defaultdict(list)
        for position, text in enumerate(self._pool.inputs):
            positions[text].append(position)
        for block in self._by_text() if self.model.has_small_noise else self._by_shard():
            for text, raw in block.items():
                vector = np.frombuffer(raw, np.float32)
                if not matrix.size:  # the first vector tells the width
                    matrix = np.zeros((len(self._pool), len(vector)), np.float32)
                matrix[positions[text]] = vector
        return matrix

    def _by_text(self) -> Iterator[dict[str, bytes]]:
        cache = Cache("vectors", self.model.cache_key, QUERY_BLOCK)
        inputs = list(itertools.compress(self._pool.inputs, self._wanted))
        return encode_pool(
            inputs, lambda texts: list(map(bytes, self._encoder.encode(texts))), cache
        )

    def _by_shard(self) -> Iterator[dict[str, bytes]]:
        shards, cache = self._shards(), Cache("pool", self.model.cache_key)
        missing = sum(len(texts) for key, texts in shards.items() if not cache.count([key]))
        with progress_bar("Encoding the pool", missing, "text") as bar:

            def compute(keys: list[str]) -> Iterator[dict[str, bytes]]:
                yield {keys[0]: self._encoder.encode(shards[keys[0]]).tobytes()}
                bar.update(len(shards[keys[0]]))

            for values in cache.fetch_shared([[key] for key in shards], compute):
                yield from (_split(raw, shards[key]) for key, raw in values.items())

    def _shards(self) -> dict[str, Sequence[str]]:
        inputs = self._pool.inputs
        shards = {at: inputs[at : at + SHARD_SIZE] for at in range(0, len(inputs), SHARD_SIZE)}
        return {digest(at, texts): texts for at, texts in shards.items()}

    def _vectors(self, texts: Sequence[str]) -> dict[str, Vectors]:
        """Each text's vector, batched where that is safe. A text in the pool already has one."""
        positions = {text: self._pool.with_input(text) for text in texts}
        rows = {text: at[0] for text, at in positions.items() if at and self._wanted[at[0]]}
        vectors = {text: self._matrix[row] for text, row in rows.items()}
        others = [text for text in positions if text not in vectors]
        return vectors | self._encode(others, QUERY_BLOCK if self.model.has_small_noise else 1)

    def _encode(self, texts: Sequence[str], block_size: int) -> dict[str, Vectors]:
        def compute(missing: list[str]) -> Iterator[dict[str, bytes]]:
            with progress_bar("Encoding components", len(missing), "text") as bar:
                for block in blocks_of(missing, block_size):
                    yield dict(zip(block, map(bytes, self._encoder.encode(block)), strict=True))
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


def _split(raw: bytes, texts: Sequence[str]) -> dict[str, bytes]:
    size = len(raw) // len(texts)
    return {text: raw[at * size : (at + 1) * size] for at, text in enumerate(texts)}
