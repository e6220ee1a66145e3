"""The vectors of a pool's inputs, cached by text, so that pools share what they have in common."""

from collections.abc import Callable, Iterator, Sequence

from mc2_tasks.core.progress import progress_bar
from mc2_tasks.storage.cache import Cache

Encode = Callable[[Sequence[str]], Sequence[bytes]]

BLOCK_SIZE = 128  # texts that are encoded, stored and shared out between processes together


def encode_pool(inputs: Sequence[str], encode: Encode, cache: Cache) -> Iterator[dict[str, bytes]]:
    """Each distinct input's encoding, a block at a time."""
    texts = sorted(set(inputs), key=lambda text: (len(text), text))  # like lengths batch well
    blocks = [texts[start : start + BLOCK_SIZE] for start in range(0, len(texts), BLOCK_SIZE)]
    with progress_bar("Encoding the pool", len(texts) - cache.count(texts), "text") as bar:

        def compute(missing: list[str]) -> Iterator[dict[str, bytes]]:
            yield dict(zip(missing, encode(missing), strict=True))
            bar.update(len(missing))

        yield from cache.fetch_shared(blocks, compute)
