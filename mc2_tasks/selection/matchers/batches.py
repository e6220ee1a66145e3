"""Batches of texts that have one length in tokens, so that no work goes into padding."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

# On a CPU, larger batches fall out of the processor's cache.
CPU_BATCH_TOKENS = 384
GPU_BATCH_TOKENS = 8192


def batches(tokenized: Sequence[Sequence[int]], device: str) -> Iterator[list[int]]:
    """Group texts into batches, and yield each batch's positions."""
    by_length = defaultdict(list)
    for position, tokens in enumerate(tokenized):
        by_length[len(tokens)].append(position)
    budget = CPU_BATCH_TOKENS if device == "cpu" else GPU_BATCH_TOKENS
    for length, group in by_length.items():
        for batch in np.array_split(group, min(len(group), -(-len(group) * length // budget))):
            yield batch.tolist()
