"""The vectors of a pool's inputs, cached by text, so that pools share what they have in common."""

from collections.abc import Callable, Iterator, Sequence

from mc2_tasks.core.cache import Cache
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.progress import progress_bar

Encode = Callable[[Sequence[str]], Sequence[bytes]]

BLOCK_SIZE = 128  # texts that are encoded, stored and shared out between processes together


def encode_pool(inputs: Sequence[str], encode: Encode, cache: Cache) -> Iterator[dict[str, bytes]]:
    """Each distinct input's encoding, a block at a time."""
    texts = list(set(inputs))
    with progress_bar("Encoding the pool", len(texts) - cache.count(texts), "text") as bar:

        def compute(missing: list[str]) -> Iterator[dict[str, bytes]]:
            yield dict(zip(missing, encode(missing), strict=True))
            bar.update(len(missing))

        yield from cache.fetch_shared(blocks_of(texts, BLOCK_SIZE), compute)


def blocks_of(texts: Sequence[str], size: int) -> list[list[str]]:
    """Like lengths batch well. Long and short blocks are mixed, so that a bar's estimate holds."""
    ordered = sorted(texts, key=lambda text: (len(text), text))
    blocks = (ordered[start : start + size] for start in range(0, len(ordered), size))
    return sorted(blocks, key=lambda block: digest(block[0]))
