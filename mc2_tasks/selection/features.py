"""The features of an input that `cover` tries to cover, and an index of them over a pool."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.pool import Pool
from mc2_tasks.core.primitives import find_words, fold
from mc2_tasks.selection.word_classes import Ids, WordClasses

Hashes = NDArray[np.uint64]

EDGE = 0  # the id that marks an example's start and end
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Kind:
    """Features made of the words, or their classes, at some offsets from each word."""

    of_classes: bool
    patterns: tuple[tuple[int, ...], ...]  # the empty pattern is the whole input
    weight: float
    decay: float  # what is left of a feature's weight each time a chosen example has it


KINDS = (
    Kind(False, ((0,), (0, 1), (0, 1, 2)), weight=1, decay=0.3),
    Kind(False, tuple((0, distance) for distance in range(1, 9)), weight=1, decay=0.3),
    Kind(True, ((0, 1, 2), (0, 1, 2, 3, 4)), weight=1, decay=0.5),
    Kind(True, ((),), weight=3, decay=0.5),
)


@dataclass(frozen=True)
class Feature:
    """One feature of a query."""

    kind: Kind
    positions: NDArray[np.int32]  # the pool examples that have it, in order


class FeatureIndex:
    """For each feature, the examples of a pool that have it."""

    def __init__(self, pool: Pool) -> None:
        inputs = pool.inputs
        sentences = [_words(text) for text in inputs]
        counts = Counter(word for sentence in sentences for word in sentence)
        self._ids = {word: number for number, (word, _) in enumerate(counts.most_common(), 1)}
        self._unknown = len(self._ids) + 1
        stream, positions = self._encode(sentences)
        self.lengths = np.bincount(positions)
        self._classes = WordClasses(stream, self._unknown + 1)

        # A feature's hash in the high bits and an example in the low: one sort makes the index.
        self._position_bits = np.uint64(len(inputs).bit_length())
        found = self._hashes(stream, positions)
        entries = np.concatenate(
            [key << self._position_bits | at.astype("u8") for _, key, at in found]
        )
        entries.sort()
        entries = entries[_starts_a_run(entries)]
        self._positions = (entries & np.uint64(2 ** int(self._position_bits) - 1)).astype(np.int32)
        entries >>= self._position_bits
        starts = np.flatnonzero(_starts_a_run(entries))
        self._keys, self._bounds = entries[starts], np.append(starts, len(entries))

    def features_of(self, text: str) -> tuple[list[Feature], int]:
        """The text's distinct features that some example has, and its length as in `lengths`."""
        stream, positions = self._encode([_words(text)])
        features = {}
        for kind, keys, _ in self._hashes(stream, positions):
            places = self._keys.searchsorted(keys) % len(self._keys)
            for place in places[self._keys[places] == keys].tolist():
                holders = self._positions[self._bounds[place] : self._bounds[place + 1]]
                features[place] = Feature(kind, holders)
        return list(features.values()), len(stream)

    def _encode(self, sentences: Sequence[Sequence[str]]) -> tuple[Ids, Ids]:
        """All the sentences as one stream of word ids, and the example of each word."""
        stream = []
        for sentence in sentences:
            stream += [EDGE, *(self._ids.get(word, self._unknown) for word in sentence), EDGE]
        sizes = [len(sentence) + 2 for sentence in sentences]
        return np.array(stream, np.int64), np.repeat(np.arange(len(sentences)), sizes)

    def _hashes(self, stream: Ids, positions: Ids) -> Iterator[tuple[Kind, Hashes, Ids]]:
        views = stream.astype("u8"), self._classes.of(stream).astype("u8")
        for salt, kind in enumerate(KINDS, 1):
            for pattern in kind.patterns:
                ids = views[kind.of_classes]
                hashes, at = (
                    _windows(ids, positions, pattern) if pattern else _wholes(ids, positions)
                )
                yield kind, _mix(hashes, np.uint64(salt)) >> self._position_bits, at


def _words(text: str) -> list[str]:
    """Articles too: they teach no primitive, but they say much about a sentence's shape."""
    return [fold(word) for word in find_words(text)]


def _windows(ids: Hashes, positions: Ids, pattern: tuple[int, ...]) -> tuple[Hashes, Ids]:
    starts = np.flatnonzero(positions[: -pattern[-1] or None] == positions[pattern[-1] :])
    hashes = np.full(len(starts), _MIXER)
    for offset in pattern:
        hashes = _mix(hashes, ids[starts + offset])
    return hashes, positions[starts]


def _wholes(ids: Hashes, positions: Ids) -> tuple[Hashes, Ids]:
    starts = np.flatnonzero(_starts_a_run(positions))
    offsets = (np.arange(len(positions)) - starts[positions]).astype("u8")
    return np.add.reduceat(_mix(_mix(offsets, _MIXER), ids), starts), positions[starts]


def _mix(hashes: Hashes, values: Hashes | np.uint64) -> Hashes:
    mixed = (hashes ^ values) * _MIXER
    scrambled: Hashes = (mixed ^ mixed >> np.uint64(29)) * _MIXER
    return scrambled


def _starts_a_run(values: Hashes | Ids) -> NDArray[np.bool_]:
    return np.append(True, values[1:] != values[:-1])
