"""Finds a pool's examples by a key, also after some have been added or removed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Lookup:
    """For each key, the examples that have it. It knows them by fixed serial numbers."""

    serials: dict[str, list[int]]
    positions: Positions  # by serial number, with -1 for an example that is gone

    @classmethod
    def of(cls, keys: Iterable[Iterable[str]]) -> "Lookup":
        """Index each example's keys."""
        rows = list(keys)
        return cls({}, np.empty(0, np.intp)).after(np.full(len(rows), -1), rows)

    def after(self, kept: Positions, keys: Iterable[Iterable[str]]) -> "Lookup":
        """Follow a change. `kept` has each example's earlier position, or -1 if `keys` has it."""
        added = defaultdict(list)
        for serial, own in enumerate(keys, len(self.positions)):
            for key in own:
                added[key].append(serial)
        moved = np.full(self.positions.max(initial=0) + 2, -1)  # whose last entry stays -1
        moved[kept[kept >= 0]] = np.flatnonzero(kept >= 0)
        grown = {key: self.serials.get(key, []) + new for key, new in added.items()}
        return Lookup(
            self.serials | grown, np.append(moved[self.positions], np.flatnonzero(kept < 0))
        )

    def __getitem__(self, key: str) -> Positions:
        """Give the positions in order, each as often as its example has the key."""
        found = self.positions[self.serials.get(key, [])]
        return np.sort(found[found >= 0], kind="stable")
