"""Word classes induced from a pool's inputs: words with similar neighbours share a class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]

CONTEXT_WORDS = 100  # the commonest words, by which all words are described
MAX_CLASSES = 64
LIKENESS = 0.6  # the cosine at which a word joins a class
RARE = 5  # fewer occurrences than this say little about a word


class WordClasses:
    """The classes of a text's words. `stream` has their ids, with 0 at an example's edges.

    A class is known by the id of the word that founded it, so that it keeps its name as the text
    changes.
    """

    def __init__(self, stream: Ids, words: int) -> None:
        counts, firsts = np.bincount(stream, minlength=words), np.zeros(words, np.int64)
        np.maximum.at(firsts, stream, np.arange(len(stream), 0, -1))
        by_rank = np.append(0, 1 + np.lexsort((-firsts[1:], -counts[1:])))  # common words first
        ranks = np.empty(words, np.int64)
        ranks[by_rank] = np.arange(words)
        self._is_rare = counts < RARE
        self._is_rare[0] = False
        classes, founders = _cluster(_profiles(ranks[stream], words), int((~self._is_rare).sum()))
        self._class_of, self._names = classes[ranks], by_rank[founders]
        classes, size = self._class_of[stream], len(founders)
        follows = np.bincount(classes[:-1] * size + classes[1:], minlength=size * size) + 0.1
        follows = follows.reshape(size, size)
        fit = follows[:, None] * follows.T / follows.sum(axis=1)
        fit[..., 0] = 0  # a word is never an edge, unless no word is common enough to found a class
        self._between = fit.argmax(axis=2)

    def of(self, stream: Ids) -> Ids:
        """Give each word's class. A rare word takes the best fit between its neighbours."""
        classes, rare = self._class_of[stream], np.flatnonzero(self._is_rare[stream])
        classes[rare] = self._between[classes[rare - 1], classes[rare + 1]]
        return self._names[classes]


def _profiles(stream: Ids, words: int) -> Any:
    """Give each word a sparse unit vector: the roots of its left and right neighbours' shares."""
    from scipy.sparse import csr_array

    context, side = np.minimum(stream, CONTEXT_WORDS), CONTEXT_WORDS + 1
    left, right = stream[1:] << 8 | context[:-1], stream[:-1] << 8 | side + context[1:]
    pairs, counts = np.unique(np.append(left, right).astype(np.uint32), return_counts=True)
    rows = (pairs >> 8).astype(np.int64)
    roots = np.sqrt(counts / np.bincount(rows, counts)[rows])
    bounds = np.append(0, np.bincount(rows, minlength=words).cumsum())
    return csr_array((roots, (pairs & 255).astype(np.int64), bounds), (words, 2 * side))


def _cluster(profiles: Any, common: int) -> tuple[Ids, Ids]:
    """Give each word its class, and each class its founder. The first `common` words can found one.

    The commonest word that fits no class so far starts a new one. The edge is a class of its own.
    """
    candidates, founders = profiles[:common].toarray(), [0]
    is_stray = np.arange(common) > 0
    while len(founders) <= MAX_CLASSES and is_stray.any():
        founders.append(int(is_stray.argmax()))
        is_stray &= (candidates @ candidates[founders[-1]]).round(9) < LIKENESS
    likeness = (profiles @ candidates[founders].T).round(9)  # so that ties stay ties
    likeness[:, 0], likeness[0, 0] = -1, np.inf
    return likeness.argmax(axis=1), np.array(founders)
