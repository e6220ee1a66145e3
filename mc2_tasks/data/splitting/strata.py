"""Keeps a held-out set like the random split's in all but its compounds.

A search for divergence alone fills the test set with rare atoms and short targets. So rows are
sorted into strata by both, and each stratum gives as many rows as it does in the random split.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mc2_tasks.core.pool import Positions
from mc2_tasks.data.splitting.measures import RARE
from mc2_tasks.data.splitting.sides import Counts, Sides

RARITIES = (RARE, 4 * RARE)  # the bounds between strata, in occurrences in the training set
PERCENTILES = (15, 35, 55, 72, 86, 95)  # the same for length. Long targets differ the most
LENGTHS = len(PERCENTILES) + 1


@dataclass(frozen=True)
class Quotas:
    """How many rows to hold out from each stratum."""

    lengths: Counts  # each group's stratum by length
    rows: Counts  # by stratum

    @classmethod
    def like(cls, sides: Sides, groups: Positions, lengths: Sequence[float]) -> "Quotas":
        """Count these of the groups that `sides` holds out. `lengths` has every group's."""
        bounds = np.sort(lengths)[np.array(PERCENTILES) * len(lengths) // 100]
        blank = cls(bounds.searchsorted(lengths, "right"), np.zeros(0, np.int64))
        return replace(blank, rows=_rows_in(blank.strata(sides)[groups], sides.sizes[groups]))

    def strata(self, sides: Sides) -> Counts:
        """Give each group the stratum that it is in when it is held out. Rarity decides first."""
        return np.searchsorted(RARITIES, sides.rarest(), "right") * LENGTHS + self.lengths

    def surplus(self, sides: Sides, strata: Counts, held: Positions) -> Positions:
        """Pick the first of `held` from each stratum that has more than its quota."""
        over = _rows_in(strata[held], sides.sizes[held]) - self.rows
        some = (
            held[strata[held] == stratum][: over[stratum]] for stratum in np.flatnonzero(over > 0)
        )
        return np.concatenate([held[:0], *some])

    def fill(self, sides: Sides, strata: Counts, candidates: Positions, rows: int) -> Positions:
        """Hold out the first candidates of each stratum, until `rows` rows are held out in all.

        A stratum that runs out is made up for by others of its rarity, and then by any.
        """
        before, quotas = sides.is_held.copy(), self.rows * rows // self.rows.sum()
        for width in (1, LENGTHS, len(quotas)):
            held = _rows_in(strata[sides.is_held], sides.sizes[sides.is_held])
            left, keys = rows - held.sum(), strata[candidates] // width
            rooms = (
                (quotas - held).reshape(-1, width).sum(axis=1) if width < len(quotas) else [left]
            )
            for key in np.flatnonzero(np.array(rooms) > 0):
                left -= sides.sizes[
                    sides.hold(candidates[keys == key], min(rooms[key], left))
                ].sum()
        return np.flatnonzero(sides.is_held & ~before)

    def rarity_gap(self, sides: Sides, strata: Counts) -> float:
        """Give the largest gap between a rarity's share of the held-out rows and of the quotas."""
        held = _rows_in(strata[sides.is_held], sides.sizes[sides.is_held])
        gaps = held / max(held.sum(), 1) - self.rows / self.rows.sum()
        return round(float(abs(gaps.reshape(-1, LENGTHS).sum(axis=1)).max()), 6)


def _rows_in(strata: Counts, sizes: Counts) -> Counts:
    return np.bincount(strata, sizes, (len(RARITIES) + 1) * LENGTHS).astype(np.int64)
