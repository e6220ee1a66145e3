"""For Set-BSR: how well each token of a text is matched in each pool example.

A pool's token vectors can take many gigabytes, so they stay in the cache, and stream past a block
of queries at a time. As with sentence vectors, a close call is settled by encoding its texts alone.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.cache import Cache
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.pool import Pool, Positions
from mc2_tasks.core.spec import SelectionSpec
from mc2_tasks.selection.matchers.store import encode_pool
from mc2_tasks.selection.models.model import HelperModel
from mc2_tasks.selection.similarity import NEARLY_SAME, Scores, TokenMatches

if TYPE_CHECKING:
    from mc2_tasks.selection.matchers.token_encoder import TokenEncoder

Vectors = NDArray[np.float32]  # one for each token of a text

PUBLISHED_LAYERS = {"deberta-large-mnli": 18, "roberta-base": 10}
CLOSE_CALL = 4e-6  # float32 batches move a cosine by less than 1e-6
BLOCK_SCORES = 50_000_000  # query tokens times pool examples: 200 MB
BLOCK_TOKENS = 4096
KEPT_BYTES = 100_000_000  # a pool's vectors stay in memory if they take less


def layer_of(spec: SelectionSpec) -> int:
    """Give the layer that was named, or else the one that Set-BSR's authors used."""
    source = HelperModel.of("token_model", spec).source
    published = PUBLISHED_LAYERS.get(source.rpartition("/")[2])
    layer = published if spec.token_layer == "published" else spec.token_layer
    if layer is None:
        raise UserError(f"mc2_token_model={source} needs an mc2_token_layer.")
    return layer


class TokenMatcher:
    """Costs nothing to make: it loads its model when it meets a text that is not cached."""

    def __init__(self, pool: Pool, spec: SelectionSpec) -> None:
        self._pool, self._spec = pool, spec
        self.model = HelperModel.of("token_model", spec)
        self._kept: list[dict[str, bytes]] | None = None

    def __call__(self, texts: Sequence[str]) -> Iterator[TokenMatches]:
        limit = min(BLOCK_TOKENS, BLOCK_SCORES // len(self._pool))
        block: list[tuple[str, Vectors]] = []
        for text in texts:
            block.append((text, _inner(self._alone([text])[0])))
            if sum(len(vectors) for _, vectors in block) >= limit:
                yield from self._match(block)
                block = []
        if block:
            yield from self._match(block)

    def on(self, pool: Pool) -> "TokenMatcher":
        """Make the same matcher for another pool. It shares the model if that is loaded."""
        other = TokenMatcher(pool, self._spec)
        if "_encoder" in vars(self):
            other._encoder = self._encoder
        return other

    def release(self) -> None:
        """Free the model. A later call loads it again."""
        vars(self).pop("_encoder", None)
        self._kept = None

    @functools.cached_property
    def _encoder(self) -> "TokenEncoder":
        from mc2_tasks.selection.matchers.token_encoder import TokenEncoder

        return TokenEncoder(self.model, layer_of(self._spec))

    @functools.cached_property
    def _positions(self) -> dict[str, slice]:
        """The positions of each distinct input. Equal inputs are adjacent in a pool."""
        firsts = {text: at for at, text in reversed(list(enumerate(self._pool.inputs)))}
        return {text: slice(firsts[text], at + 1) for at, text in enumerate(self._pool.inputs)}

    def _match(self, block: Sequence[tuple[str, Vectors]]) -> Iterator[TokenMatches]:
        queries = np.concatenate([vectors for _, vectors in block])
        # Each score less 1, so that float32 keeps the small differences among the best.
        gaps = np.empty((len(self._pool), len(queries)), np.float32)
        for encoded in self._pool_vectors():
            examples = list(map(_unpack, encoded.values()))
            found, end = _cosines_less_one(np.concatenate(examples), queries), 0
            for text, vectors in zip(encoded, examples, strict=True):
                start, end = end, end + len(vectors)
                gaps[self._positions[text]] = found[start:end].max(axis=0)
        end = 0
        for _, vectors in block:
            start, end = end, end + len(vectors)
            scores = np.ascontiguousarray(gaps[:, start:end].T, float) + 1
            yield TokenMatches(scores, functools.partial(self._exact, vectors), CLOSE_CALL)

    def _pool_vectors(self) -> Iterable[dict[str, bytes]]:
        if self._kept is not None:
            yield from self._kept
            return
        # In bfloat16 a batch would move the vectors too much, so each text is encoded alone.
        is_batched = self.model.has_small_noise
        encode = self._encode if is_batched else self._encode_each
        kept: list[dict[str, bytes]] = []
        size = 0
        for block in encode_pool(self._pool.inputs, encode, self._cache(is_batched)):
            size += sum(map(len, block.values()))
            kept = [*kept, block] if size < KEPT_BYTES else []
            yield block
        self._kept = kept or None

    def _exact(self, query: Vectors, positions: Positions) -> Scores:
        examples = self._alone([self._pool.inputs[position] for position in positions])
        return np.array(
            [(_in_double(example) @ _in_double(query).T).max(axis=0) for example in examples]
        ).T

    def _alone(self, texts: Sequence[str]) -> list[Vectors]:
        stored = self._cache(is_batched=False).fetch(
            texts, lambda missing: [dict(zip(missing, self._encode_each(missing), strict=True))]
        )
        return [_unpack(stored[text]) for text in texts]

    def _cache(self, is_batched: bool) -> Cache:
        return Cache("tokens", self.model.cache_key, layer_of(self._spec), is_batched)

    def _encode(self, texts: Sequence[str]) -> list[bytes]:
        """Each text's number of tokens, and then their vectors."""
        encoded = self._encoder.encode(texts)
        return [len(vectors).to_bytes(4, "little") + vectors.tobytes() for vectors in encoded]

    def _encode_each(self, texts: Sequence[str]) -> list[bytes]:
        return [self._encode([text])[0] for text in texts]


def _cosines_less_one(tokens: Vectors, queries: Vectors) -> Vectors:
    """Cosines minus 1. Those near 1 are in double precision, as `TokenMatches.margins` needs."""
    found = tokens @ queries.T
    found -= 1
    is_near = found > -NEARLY_SAME
    rows, columns = np.flatnonzero(is_near.any(axis=1)), np.flatnonzero(is_near.any(axis=0))
    found[np.ix_(rows, columns)] = _in_double(tokens[rows]) @ _in_double(queries[columns]).T - 1
    return found


def _in_double(vectors: Vectors) -> NDArray[np.float64]:
    wide = vectors.astype(np.float64)
    units: NDArray[np.float64] = wide / np.linalg.norm(wide, axis=1, keepdims=True)
    return units


def _unpack(raw: bytes) -> Vectors:
    return np.frombuffer(raw, np.float32, offset=4).reshape(int.from_bytes(raw[:4], "little"), -1)


def _inner(vectors: Vectors) -> Vectors:
    """Drop the vectors of the start and end tokens, unless the text has no others."""
    return vectors[1:-1] if len(vectors) > 2 else vectors
