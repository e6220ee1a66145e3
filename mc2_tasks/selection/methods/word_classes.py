"""Word classes induced from a pool's inputs: words with similar neighbours share a class."""

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]

CONTEXT_WORDS = 100  # the commonest words, by which all words are described
MAX_CLASSES = 64
LIKENESS = 0.6  # the cosine at which a word joins a class
RARE = 5  # fewer occurrences than this say little about a word


class WordClasses:
    """`stream` is a text as word ids: 0 marks an example's edge, and common words come first."""

    def __init__(self, stream: Ids, words: int) -> None:
        self._is_rare = np.bincount(stream, minlength=words) < RARE
        self._is_rare[0] = False
        self._class_of = _cluster(_profiles(stream, words), self._is_rare)
        classes, size = self._class_of[stream], int(self._class_of.max()) + 1
        self._follows = _pair_counts(classes[:-1], classes[1:], size, size)

    def of(self, stream: Ids) -> Ids:
        """Each word's class. A rare word takes the one that best fits between its neighbours."""
        classes = self._class_of[stream]
        rare = np.flatnonzero(self._is_rare[stream])
        if not len(rare):
            return classes
        follows = self._follows + 0.1
        fit = follows[classes[rare - 1]] * follows.T[classes[rare + 1]] / follows.sum(axis=1)
        fit[:, 0] = 0  # a word is never an edge, unless no word is common enough to found a class
        classes[rare] = fit.argmax(axis=1)
        return classes


def _profiles(stream: Ids, words: int) -> NDArray[np.float64]:
    """For each word a unit vector: the roots of the shares of its left and right neighbours."""
    context = np.minimum(stream, CONTEXT_WORDS)
    counts = np.hstack(
        [
            _pair_counts(stream[1:], context[:-1], words, CONTEXT_WORDS + 1),
            _pair_counts(stream[:-1], context[1:], words, CONTEXT_WORDS + 1),
        ]
    )
    roots: NDArray[np.float64] = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    return roots


def _cluster(profiles: NDArray[np.float64], is_rare: NDArray[np.bool_]) -> Ids:
    """Group words into classes. The commonest word that fits no class so far starts a new one."""
    classes = np.zeros(len(profiles), np.int64)
    likeness = np.full(len(profiles), -1.0)
    likeness[0] = np.inf  # the edge is a class of its own
    for number in range(1, MAX_CLASSES + 1):
        strays = np.flatnonzero((likeness < LIKENESS) & ~is_rare)
        if not len(strays):
            break
        to_founder = np.round(profiles @ profiles[strays[0]], 9)  # so that ties stay ties
        classes[to_founder > likeness] = number
        likeness = np.maximum(likeness, to_founder)
    return classes


def _pair_counts(firsts: Ids, seconds: Ids, height: int, width: int) -> Ids:
    return np.bincount(firsts * width + seconds, minlength=height * width).reshape(height, width)
