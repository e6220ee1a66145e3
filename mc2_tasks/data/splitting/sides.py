"""Counts what lies on either side while groups of rows are held out and put back."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from mc2_tasks.core.pool import Mask, Positions
from mc2_tasks.data.splitting.measures import COMPOUND_ALPHA as ALPHA
from mc2_tasks.data.targets.structure import Structure

Counts = NDArray[np.int64]
Group = Sequence[Structure]  # rows that stay together

_SCALE = 1 << 14  # powers are rounded to whole multiples of its inverse


class Tally:
    """How often each atom, or each compound, occurs on either side."""

    def __init__(self, groups: Iterable[Iterable[str]]) -> None:
        ids = defaultdict[str, int](itertools.count().__next__)
        columns = [np.array([ids[name] for name in group], np.int32) for group in groups]
        self._sizes = np.array(list(map(len, columns)), np.int64)
        bounds, ones = np.append(0, self._sizes.cumsum()), np.ones(self._sizes.sum(), np.int64)
        self._matrix = csr_array((ones, np.concatenate(columns), bounds), (len(columns), len(ids)))
        self._matrix.sum_duplicates()
        self.total: Counts = self._matrix.sum(axis=0)
        self.held = np.zeros_like(self.total)
        self.spare = self.total - 1  # how many occurrences may be held out
        # What a move gains depends on how often the group has each name. So do these columns.
        matrix, width = self._matrix, len(ids) or 1
        uses, columns_of_uses = np.unique(matrix.data * width + matrix.indices, return_inverse=True)
        self._times, self._names = np.divmod(uses, width)
        ones = np.ones_like(matrix.data)
        self._uses = csr_array((ones, columns_of_uses, matrix.indptr), (len(columns), len(uses)))
        counts = np.arange(self.total.max(initial=0) + 2)
        self._powers = [np.rint(_SCALE * counts**a).astype(np.int64) for a in (ALPHA, 1 - ALPHA)]

    def of(self, groups: Positions) -> Counts:
        """Add up the occurrences in these groups together."""
        counts: Counts = self._matrix[groups].sum(axis=0)
        return counts

    def can_spare(self, group: int) -> bool:
        """Tell whether the training set keeps enough of each name without this group."""
        columns, counts = self._entries(group)
        return bool((self.held[columns] + counts <= self.spare[columns]).all())

    def hold(self, group: int) -> None:
        """Count a group as held out."""
        columns, counts = self._entries(group)
        self.held[columns] += counts

    def least(self, by_name: Counts, is_held: Mask) -> Counts:
        """Give each group the least of `by_name` that its names have left with it held out."""
        matrix, sizes = self._matrix, np.diff(self._matrix.indptr)
        left = (by_name - self.held)[matrix.indices] - matrix.data * (~is_held).repeat(sizes)
        least = np.full(len(sizes), self.total.sum())
        least[sizes > 0] = np.minimum.reduceat(left, matrix.indptr[:-1][sizes > 0])
        return least

    def _entries(self, group: int) -> tuple[Counts, Counts]:
        span = slice(*self._matrix.indptr[group : group + 2])
        return self._matrix.indices[span], self._matrix.data[span]

    def divergence(self) -> float:
        """Compute the compound divergence of the held-out side from the other."""
        return round(1 - int(self._terms(self.held).sum()) / self._norm(), 6)

    def gains(self, step: int) -> NDArray[np.float64]:
        """For each group, about how the divergence rises if it is held out (1) or back (-1)."""
        now, held, total = self._terms(self.held), int(self.held.sum()), int(self.total.sum())
        names = self._names
        moved = (self.held[names] + step * self._times).clip(0, self.total[names])
        changes = self._terms(moved, names) - now[names]
        # Moving an occurrence also changes both sides' sizes, by which frequencies are divided.
        resizing = step * ((1 - ALPHA) / max(held, 1) - ALPHA / max(total - held, 1))
        rise = int(now.sum()) * resizing * self._sizes - self._uses @ changes
        return np.asarray(rise / self._norm(), float)

    def _terms(self, held: Counts, names: Counts | slice = slice(None)) -> Counts:
        terms: Counts = self._powers[0][self.total[names] - held] * self._powers[1][held]
        return terms

    def _norm(self) -> int:
        held, train = int(self.held.sum()), int((self.total - self.held).sum())
        norm = round(_SCALE * train**ALPHA) * round(_SCALE * held ** (1 - ALPHA))
        return int(norm) or 1


class Sides:
    """Groups of rows, of which some are held out. The training set keeps each of their atoms."""

    def __init__(self, groups: Sequence[Group], *, keeps_half: bool = False) -> None:
        self.atoms = Tally((atom for row in group for atom in row.atoms) for group in groups)
        if keeps_half:  # of each atom's occurrences
            self.atoms.spare = self.atoms.total // 2
        self.sizes = np.array(list(map(len, groups)))
        self.is_held = np.zeros(len(groups), bool)

    def hold(self, candidates: Iterable[int], rows: int) -> Positions:
        """Hold out the first candidates that can be spared, up to this many rows."""
        taken = []
        for group in candidates:
            if rows <= 0:
                break
            if (
                not self.is_held[group]
                and self.sizes[group] <= rows
                and self.atoms.can_spare(group)
            ):
                self.atoms.hold(group)
                self.is_held[group] = True
                rows -= self.sizes[group]
                taken.append(group)
        return np.array(taken, np.intp)

    def force(self, groups: Positions) -> None:
        """Hold out these groups, whatever the training set then lacks."""
        self.is_held[groups] = True
        self.atoms.held += self.atoms.of(groups)

    def put_back(self, groups: Positions) -> None:
        """Return these groups to the training set."""
        self.is_held[groups] = False
        self.atoms.held -= self.atoms.of(groups)

    def rarest(self) -> Counts:
        """Count how often training has each group's rarest atom, with that group held out."""
        return self.atoms.least(self.atoms.total, self.is_held)

    def can_be_held(self) -> Mask:
        """Mark the groups in the training set that it could spare."""
        return ~self.is_held & (self.atoms.least(self.atoms.spare, self.is_held) >= 0)


def compounds_of(groups: Sequence[Group]) -> Tally:
    """Count the compounds of these groups."""
    return Tally((compound for row in group for compound in row.compounds) for group in groups)
