"""The features of an input that `cover` tries to cover, and an index of them over a pool."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.pool import Pool
from mc2_tasks.core.primitives import (
    PrimitiveRule,
    find_characters,
    find_words,
    find_words_or_characters,
    fold,
    spaced,
)
from mc2_tasks.selection.methods.postings import MIXER, Hashes, Postings, hash_wholes, mix
from mc2_tasks.selection.methods.word_classes import Ids, WordClasses

SHORTLIST_POSTINGS = 100_000  # index entries read to find a shortlist, rarest features first
EDGE = 0  # the id that marks an example's start and end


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


_WEIGHTS, _DECAYS = np.array([(kind.weight, kind.decay) for kind in KINDS], float).T


@dataclass(frozen=True)
class Wanted:
    """Features that a query's demonstrations should have. Weights are whole numbers."""

    postings: Postings
    features: Ids
    weights: NDArray[np.float64]
    decays: NDArray[np.float64]

    @functools.cached_property
    def rough_overlap(self) -> NDArray[np.float64]:
        """For each example, the weight of the rarer features that it has, which is quick."""
        counts = self.postings.counts[self.features]
        rarest = np.argsort(counts, kind="stable")
        read = rarest[counts[rarest].cumsum() <= SHORTLIST_POSTINGS]
        return self.postings.total_weights(self.features[read], self.weights[read])


_WITH_ARTICLES: dict[PrimitiveRule, PrimitiveRule] = {
    find_characters: find_characters,
    find_words_or_characters: lambda text: find_words(spaced(text)),
}


class FeatureIndex:
    """For each feature, the examples of a pool that have it."""

    def __init__(self, pool: Pool) -> None:
        inputs = pool.inputs
        # Articles too: they teach no primitive, but they say much about a sentence's shape.
        self._split = _WITH_ARTICLES.get(pool.rule, find_words)
        sentences = [self._words(text) for text in inputs]
        counts = Counter(word for sentence in sentences for word in sentence)
        self._ids = {word: number for number, (word, _) in enumerate(counts.most_common(), 1)}
        self._unknown = len(self._ids) + 1
        stream, positions = self._encode(sentences)
        self.lengths = np.bincount(positions)
        self._classes = WordClasses(stream, self._unknown + 1)
        self.postings = Postings(self._hashes(stream, positions), len(inputs))

    def features_of(self, text: str) -> tuple[Wanted, int]:
        """Find the text's features that some example has, and its length as in `lengths`."""
        stream, positions = self._encode([self._words(text)])
        views = np.append(stream, self._classes.of(stream)).astype("u8")
        places, kinds = _windows_in(len(stream))
        # The same hashes as `_hashes` gives, but all patterns at once: a query is short.
        hashes = np.full(places.shape[1], MIXER)
        for column in places:
            hashes = np.where(column >= 0, mix(hashes, views[column]), hashes)
        hashes = np.append(hashes, hash_wholes(views[len(stream) :], positions)[0])
        found = self.postings.find(mix(hashes, kinds.astype("u8") + 1))
        firsts = np.sort(np.unique(found, return_index=True)[1])
        firsts = firsts[found[firsts] >= 0]
        features, kinds = found[firsts], kinds[firsts]
        weights = np.round(1e4 * _WEIGHTS[kinds] * self.postings.rarity(features))
        return Wanted(self.postings, features, weights, _DECAYS[kinds]), len(stream)

    def _words(self, text: str) -> list[str]:
        return list(map(fold, self._split(text)))

    def _encode(self, sentences: Sequence[Sequence[str]]) -> tuple[Ids, Ids]:
        """All the sentences as one stream of word ids, and the example of each word."""
        stream = []
        for sentence in sentences:
            stream += [EDGE, *(self._ids.get(word, self._unknown) for word in sentence), EDGE]
        sizes = [len(sentence) + 2 for sentence in sentences]
        return np.array(stream, np.int64), np.repeat(np.arange(len(sentences)), sizes)

    def _hashes(self, stream: Ids, positions: Ids) -> Iterator[tuple[Hashes, Ids]]:
        views = stream.astype("u8"), self._classes.of(stream).astype("u8")
        for salt, kind in enumerate(KINDS, 1):
            for pattern in kind.patterns:
                ids = views[kind.of_classes]
                hashes, at = (
                    _windows(ids, positions, pattern) if pattern else hash_wholes(ids, positions)
                )
                yield mix(hashes, np.uint64(salt)), at


def _windows(ids: Hashes, positions: Ids, pattern: tuple[int, ...]) -> tuple[Hashes, Ids]:
    starts = np.flatnonzero(positions[: -pattern[-1] or None] == positions[pattern[-1] :])
    hashes = np.full(len(starts), MIXER)
    for offset in pattern:
        hashes = mix(hashes, ids[starts + offset])
    return hashes, positions[starts]


@functools.lru_cache(maxsize=256)
def _windows_in(length: int) -> tuple[Ids, Ids]:
    """Each window's places among a text's words and then its classes, padded with -1, and its kind.

    The kinds end with one more, for the whole input.
    """
    windows = [
        (number, [kind.of_classes * length + start + offset for offset in pattern])
        for number, kind in enumerate(KINDS)
        for pattern in filter(None, kind.patterns)
        for start in range(length - pattern[-1])
    ]
    width = max(len(places) for _, places in windows)
    padded = np.array([places + [-1] * (width - len(places)) for _, places in windows])
    return padded.T.copy(), np.array([*(number for number, _ in windows), len(KINDS) - 1])
