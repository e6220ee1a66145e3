"""An index between features, which are known by their hashes, and the examples that have them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.pool import Positions
from mc2_tasks.selection.methods.word_classes import Ids

Hashes = NDArray[np.uint64]

MIXER = np.uint64(0x9E3779B97F4A7C15)


class Postings:
    """An inverted index. `found` gives arrays of hashes, and of the examples that have them."""

    def __init__(self, found: Iterable[tuple[Hashes, Ids]], examples: int) -> None:
        from scipy.sparse import csr_array

        # A feature's hash in the high bits and an example in the low: one sort makes the index.
        self._bits = bits = np.uint64(examples.bit_length())
        entries = np.concatenate([keys >> bits << bits | at.astype("u8") for keys, at in found])
        entries.sort()
        entries = entries[starts_a_run(entries)]
        positions = (entries & np.uint64(2 ** int(bits) - 1)).astype(np.int32)
        entries >>= bits
        starts = np.flatnonzero(starts_a_run(entries))
        self._keys, bounds = entries[starts], np.append(starts, len(entries)).astype(np.int32)
        del entries

        self._holders: NDArray[np.int32] = positions
        self._holders_bounds = bounds
        self.counts = np.diff(bounds)  # of the examples that have each feature
        matrix = csr_array(
            (np.ones(len(positions), bool), positions, bounds), (len(starts), examples)
        )
        by_example = matrix.T.tocsr()
        self._features, self._features_bounds = by_example.indices, by_example.indptr
        self.examples = examples
        self._columns = np.zeros(len(starts), np.int32)  # scratch for `columns`, kept at zero

    @property
    def slots(self) -> int:
        """The number of examples that it has ever held."""
        return len(self._features_bounds) - 1

    def find(self, hashes: Hashes) -> Ids:
        """Give the number of each hash's feature, or -1 if no example has it."""
        keys = hashes >> self._bits
        places = self._keys.searchsorted(keys) % len(self._keys)
        return np.where(self._keys[places] == keys, places, -1)

    def locate(self, features: Ids, hashes: Hashes) -> Ids:
        """Where each feature first occurs among `hashes`, or -1."""
        matches = self._keys[features, None] == hashes >> self._bits
        return np.where(matches.any(axis=1), matches.argmax(axis=1), -1)

    def holders(self, feature: int) -> NDArray[Any]:
        """List the examples that have a feature, in order."""
        start, end = self._holders_bounds[feature : feature + 2].tolist()
        return self._holders[int(start) : int(end)]

    def total_weights(self, features: Ids, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each example, the sum of the weights of those of `features` that it has."""
        holders, counts = gather(self._holders, self._holders_bounds, features)
        return np.bincount(holders, weights.repeat(counts), self.examples).astype(float, copy=False)

    def features_in(self, positions: Positions) -> tuple[NDArray[np.int32], Ids]:
        """All the features of these examples, one example after another, and how many each has."""
        return gather(self._features, self._features_bounds, positions)

    def membership(self, positions: Positions, features: Ids) -> NDArray[np.bool_]:
        """Build a boolean matrix of examples by features."""
        found, counts = self.features_in(positions)
        width, columns = len(features) + 1, self.columns(found, features)
        has = np.zeros((len(positions), width), bool)
        has.reshape(-1)[np.arange(0, has.size, width).repeat(counts) + columns] = True
        return has[:, 1:]

    def columns(self, found: NDArray[Any], features: NDArray[Any]) -> NDArray[np.int32]:
        """Give each of `found` its place among `features`, counted from 1, or else 0."""
        self._columns[features] = np.arange(1, len(features) + 1)
        try:
            return self._columns.take(found)
        finally:
            self._columns[features] = 0

    def rarity(self, features: Ids) -> NDArray[np.float64]:
        """Inverse document frequencies."""
        rarities: NDArray[np.float64] = np.log1p(self.examples / self.counts[features])
        return rarities


def gather(values: NDArray[Any], bounds: NDArray[Any], runs: Ids) -> tuple[NDArray[Any], Ids]:
    """Concatenate `values[bounds[i] : bounds[i + 1]]` for each i of `runs`, with their lengths."""
    starts = bounds[runs].astype(np.int64)
    lengths = bounds[runs + 1] - starts
    total = lengths.sum()
    if total < 200 * len(runs):  # short runs: one lookup beats many slices
        places = np.arange(total) + (starts - lengths.cumsum() + lengths).repeat(lengths)
        return values[places], lengths
    spans = zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
    return np.concatenate([values[:0], *(values[start:end] for start, end in spans)]), lengths


def splice(sizes: Ids, kept: Positions, added: Ids) -> tuple[Ids, Ids]:
    """Follow a change of examples whose values lie in one array, with the new ones' at its end.

    `kept` has each example's earlier position, or -1 for the next new one. Returns the places of
    the values in their new order, and each example's number of them.
    """
    runs = np.where(kept < 0, len(sizes) + (kept < 0).cumsum() - 1, kept)
    bounds = np.append(0, np.append(sizes, added).cumsum())
    return gather(np.arange(bounds[-1]), bounds, runs)


def mix(hashes: Hashes, values: Hashes | np.uint64) -> Hashes:
    """Hashes that also depend on `values`."""
    mixed: Hashes = hashes ^ values
    mixed *= MIXER
    mixed ^= mixed >> np.uint64(29)
    mixed *= MIXER
    return mixed


def hash_wholes(ids: Hashes, positions: Ids) -> tuple[Hashes, Ids]:
    """One hash for each example's run of `ids`, and that example."""
    starts = np.flatnonzero(starts_a_run(positions))
    offsets = (np.arange(len(positions)) - starts[positions]).astype("u8")
    return np.add.reduceat(mix(mix(offsets, MIXER), ids), starts), positions[starts]


def starts_a_run(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Where a value differs from the one before it."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]
