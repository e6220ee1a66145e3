"""An inverted index after some of its examples have changed, at the cost of those alone."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.pool import Positions
from mc2_tasks.selection.methods.postings import Hashes, Postings, gather
from mc2_tasks.selection.methods.word_classes import Ids

MOST_RECENT = 200, 0.1  # examples, or a share of them. Past both, a new index is the quicker


class AmendedPostings(Postings):
    """The entries of a built index, which stay as they are, and beside them the recent ones.

    Each version of an example has a *slot*, which never changes, as its position does. New features
    get new numbers, so these are not in the order of their hashes.
    """

    def __init__(
        self, earlier: Postings, kept: Positions, found: Iterable[tuple[Hashes, Ids]]
    ) -> None:
        """Take each example's earlier position, or -1 for the next one in `found`."""
        vars(self).update(vars(earlier))
        was_amended, is_new = isinstance(earlier, AmendedPostings), kept < 0
        slots = earlier._slots if isinstance(earlier, AmendedPostings) else np.arange(self.examples)
        used, added = self.slots, int(is_new.sum())
        self._slots: Positions = np.append(slots, 0)[kept]
        self._slots[is_new] = used + np.arange(added)
        self._positions = np.full(used + added, -1)
        self._positions[self._slots] = np.arange(len(kept))
        self.examples = len(kept)

        self._new_keys: dict[int, int] = self._new_keys.copy() if was_amended else {}
        hashes, rows = map(np.concatenate, zip(*found, strict=True))
        entries = np.unique(rows << 32 | self._numbers(hashes, adds=True))
        rows, features = entries >> 32, entries & 0xFFFFFFFF
        removed, _ = gather(
            self._features, self._features_bounds, slots[self._positions[slots] < 0]
        )
        more = len(self._keys) + len(self._new_keys) - len(self.counts)
        self.counts = np.append(self.counts, np.zeros(more, self.counts.dtype))
        np.add.at(self.counts, features, 1)
        np.subtract.at(self.counts, removed, 1)
        self._columns = np.zeros(len(self.counts), np.int32)

        ends = len(self._features) + np.bincount(rows, minlength=added).cumsum()
        self._features = np.append(self._features, features.astype(np.int32))
        self._features_bounds = np.append(self._features_bounds, ends.astype(np.int32))
        # A feature in the high bits and a slot in the low, in order.
        recent = self._recent if was_amended else entries[:0]
        self._recent: Ids = np.sort(np.append(recent, features << 32 | used + rows), kind="stable")

    def find(self, hashes: Hashes) -> Ids:
        numbers = self._numbers(hashes, adds=False)
        return np.where(self.counts[numbers] > 0, numbers, -1)

    def holders(self, feature: int) -> NDArray[Any]:
        start, end = self._recent.searchsorted([int(feature) << 32, int(feature) + 1 << 32])
        built = super().holders(feature) if feature < len(self._keys) else self._holders[:0]
        positions = self._positions[np.concatenate([built, self._recent[start:end] & 0xFFFFFFFF])]
        return np.sort(positions[positions >= 0], kind="stable")

    def total_weights(self, features: Ids, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        is_built = features < len(self._keys)
        built, counts = gather(self._holders, self._holders_bounds, features[is_built])
        bounds = self._recent.searchsorted(np.column_stack([features, features + 1]).ravel() << 32)
        recent, sizes = gather(self._recent, bounds, np.arange(0, len(bounds), 2))
        totals = np.bincount(built, weights[is_built].repeat(counts), len(self._positions))
        totals = totals + np.bincount(recent & 0xFFFFFFFF, weights.repeat(sizes), len(totals))
        return totals[self._slots].astype(float, copy=False)

    def features_in(self, positions: Positions) -> tuple[NDArray[np.int32], Ids]:
        return super().features_in(self._slots[positions])

    def _numbers(self, hashes: Hashes, *, adds: bool) -> Ids:
        numbers, known = super().find(hashes), self._new_keys
        keys = (hashes[numbers < 0] >> self._bits).tolist()
        for key in keys if adds else ():
            known.setdefault(key, len(self._keys) + len(known))
        numbers[numbers < 0] = [known.get(key, -1) for key in keys]
        return numbers


def is_worth_amending(postings: Postings, kept: Positions) -> bool:
    """Tell whether the changes since an index was built are still few."""
    changes = postings.slots + np.count_nonzero(kept < 0) - np.count_nonzero(kept >= 0)
    return bool(len(kept) and changes <= max(MOST_RECENT[0], MOST_RECENT[1] * len(kept)))
