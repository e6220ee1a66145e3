"""The features of an input that `cover` tries to cover, and an index of them over a pool."""

import copy
import functools
import itertools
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
from mc2_tasks.selection.methods.amended import AmendedPostings, is_worth_amending
from mc2_tasks.selection.methods.postings import (
    MIXER,
    Hashes,
    Postings,
    gather,
    hash_wholes,
    mix,
    splice,
)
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
        # Articles too: they teach no primitive, but they say much about a sentence's shape.
        self._split = _WITH_ARTICLES.get(pool.rule, find_words)
        self._ids: dict[str, int] = {}
        self._take(pool, *self._encode(pool.inputs, adds=True))
        self.postings = Postings(self._hashes(np.arange(len(pool))), len(pool))

    def on(self, pool: Pool) -> "FeatureIndex":
        """Index a later pool. Only new examples, and those whose words change class, are hashed."""
        kept = pool.positions_in(self.pool)
        if not is_worth_amending(self.postings, kept):
            return FeatureIndex(pool)
        index, is_new = copy.copy(self), kept < 0
        index._ids = self._ids.copy()
        words, lengths = index._encode(
            [pool.inputs[at] for at in np.flatnonzero(is_new)], adds=True
        )
        places, lengths = splice(self.lengths, kept, lengths)
        index._take(pool, np.append(self._words, words)[places], lengths)
        moved = np.flatnonzero(np.append(self._word_classes, words)[places] != index._word_classes)
        kept[lengths.cumsum().searchsorted(moved, "right")] = -1
        if is_worth_amending(self.postings, kept):
            index.postings = AmendedPostings(
                self.postings, kept, index._hashes(np.flatnonzero(kept < 0))
            )
        else:
            index.postings = Postings(index._hashes(np.arange(len(pool))), len(pool))
        return index

    def features_of(self, text: str) -> tuple[Wanted, int]:
        """Find the text's features that some example has, and its length as in `lengths`."""
        stream, _ = self._encode([text], adds=False)
        positions = np.zeros(len(stream), np.int64)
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

    def _take(self, pool: Pool, words: Ids, lengths: Ids) -> None:
        self.pool, self._words, self.lengths = pool, words, lengths
        self._classes = WordClasses(words, len(self._ids) + 2)
        self._word_classes = self._classes.of(words)

    def _encode(self, texts: Sequence[str], *, adds: bool) -> tuple[Ids, Ids]:
        """Give the texts as one stream of word ids, and the length of each with its edges."""
        sentences, ids = [list(map(fold, self._split(text))) for text in texts], self._ids
        for word in itertools.chain(*sentences) if adds else ():
            ids.setdefault(word, len(ids) + 1)
        stream, unknown = [], len(ids) + 1
        for sentence in sentences:
            stream += [EDGE, *(ids.get(word, unknown) for word in sentence), EDGE]
        return np.array(stream, np.int64), np.array([len(own) + 2 for own in sentences], np.int64)

    def _hashes(self, examples: Ids) -> Iterator[tuple[Hashes, Ids]]:
        """Hash the features of these examples, which it numbers from 0."""
        bounds = np.append(0, self.lengths.cumsum())
        views = [
            gather(ids, bounds, examples)[0].astype("u8")
            for ids in (self._words, self._word_classes)
        ]
        positions = np.arange(len(examples)).repeat(self.lengths[examples])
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
