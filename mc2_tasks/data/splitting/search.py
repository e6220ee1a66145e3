"""Searches for a held-out set whose compounds differ most from the training set's.

Each round estimates, for all rows at once, what moving each to the other side would gain, and
swaps some of the best under a noise that dies down. So a round is one pass over the data. Sums are
of whole numbers and the noise is a hash, which makes the result the same on every machine.
"""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from mc2_tasks.core.pool import Mask
from mc2_tasks.data.splitting.measures import ATOM_ALPHA, COMPOUND_ALPHA
from mc2_tasks.data.targets.structure import Structure

Counts = NDArray[np.int64]
Group = Sequence[Structure]  # rows that stay together

ROUNDS = 500
ATTEMPTS = 10  # at most. Small data needs them, since a search can end in a poor local optimum
EFFORT = 12_000  # attempts times groups
ATOM_LIMIT = 0.15  # beyond this divergence, a test set is hard for its rare atoms
ATOM_WEIGHT = 1.5  # what a point of atom divergence then costs, in points of compound divergence
NOISE = 0.3  # at the start, in typical gains
MOVED = 0.2  # at the start, the share of the held-out groups that a round swaps
_SCALE = 1 << 14  # powers are rounded to whole multiples of its inverse
_GUMBEL = np.round(-np.log(-np.log((np.arange(1 << 16) + 0.5) / (1 << 16))), 4)


class Tally:
    """How often each atom, or each compound, occurs on either side."""

    def __init__(self, groups: Iterable[Iterable[str]], alpha: float) -> None:
        ids = defaultdict[str, int](itertools.count().__next__)
        columns = [np.array([ids[name] for name in group], np.int32) for group in groups]
        self._sizes = np.array(list(map(len, columns)), np.int64)
        bounds, ones = np.append(0, self._sizes.cumsum()), np.ones(self._sizes.sum(), np.int64)
        self._matrix = csr_array((ones, np.concatenate(columns), bounds), (len(columns), len(ids)))
        self._matrix.sum_duplicates()
        self.total: Counts = self._matrix.sum(axis=0)
        self.held = np.zeros_like(self.total)
        # What a move gains depends on how often the group has each name. So do these columns.
        matrix, width = self._matrix, len(ids) or 1
        uses, columns_of_uses = np.unique(matrix.data * width + matrix.indices, return_inverse=True)
        self._times, self._names = np.divmod(uses, width)
        ones = np.ones_like(matrix.data)
        self._uses = csr_array((ones, columns_of_uses, matrix.indptr), (len(columns), len(uses)))
        self._alpha, counts = alpha, np.arange(self.total.max(initial=0) + 2)
        self._powers = [np.rint(_SCALE * counts**a).astype(np.int64) for a in (alpha, 1 - alpha)]

    def of(self, groups: NDArray[np.intp]) -> Counts:
        """Add up the occurrences in these groups together."""
        counts: Counts = self._matrix[groups].sum(axis=0)
        return counts

    def hold_if_covered(self, group: int) -> bool:
        """Hold out a group, unless the training set would then lack one of its atoms."""
        span = slice(*self._matrix.indptr[group : group + 2])
        columns, counts = self._matrix.indices[span], self._matrix.data[span]
        if is_covered := bool((self.held[columns] + counts < self.total[columns]).all()):
            self.held[columns] += counts
        return is_covered

    def divergence(self) -> float:
        return round(1 - int(self._terms(self.held).sum()) / self._norm(), 6)

    def gains(self, step: int) -> NDArray[np.float64]:
        """For each group, about how the divergence rises if it is held out (1) or back (-1)."""
        now, held, total = self._terms(self.held), int(self.held.sum()), int(self.total.sum())
        names = self._names
        moved = (self.held[names] + step * self._times).clip(0, self.total[names])
        changes = self._terms(moved, names) - now[names]
        # Moving an occurrence also changes both sides' sizes, by which frequencies are divided.
        resizing = step * ((1 - self._alpha) / max(held, 1) - self._alpha / max(total - held, 1))
        rise = int(now.sum()) * resizing * self._sizes - self._uses @ changes
        return np.asarray(rise / self._norm(), float)

    def _terms(self, held: Counts, names: Counts | slice = slice(None)) -> Counts:
        terms: Counts = self._powers[0][self.total[names] - held] * self._powers[1][held]
        return terms

    def _norm(self) -> int:
        held, train = int(self.held.sum()), int((self.total - self.held).sum())
        norm = round(_SCALE * train**self._alpha) * round(_SCALE * held ** (1 - self._alpha))
        return int(norm) or 1


class Sides:
    """Groups of rows, of which some are held out. The training set keeps each of their atoms."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self.atoms = Tally(
            ((a for row in group for a in row.atoms) for group in groups), ATOM_ALPHA
        )
        self.sizes = np.array(list(map(len, groups)))
        self.is_held = np.zeros(len(groups), bool)

    def hold(self, candidates: Iterable[int], rows: int) -> NDArray[np.intp]:
        """Hold out the first candidates that can be spared, up to this many rows."""
        taken = []
        for group in candidates:
            if rows <= 0:
                break
            fits = not self.is_held[group] and self.sizes[group] <= rows
            if fits and self.atoms.hold_if_covered(group):
                self.is_held[group] = True
                rows -= self.sizes[group]
                taken.append(group)
        return np.array(taken, np.intp)

    def put_back(self, groups: NDArray[np.intp]) -> None:
        self.is_held[groups] = False
        self.atoms.held -= self.atoms.of(groups)


def most_divergent(groups: Sequence[Group], rows: int, seed: int, enough: float = 1) -> Mask:
    """Which groups to hold out: about `rows` rows. It stops early at a divergence of `enough`."""
    best = -np.inf, np.zeros(len(groups), bool)
    for attempt in range(min(max(EFFORT // len(groups), 1), ATTEMPTS)):
        for sides, reached in _anneal(groups, rows, f"{seed} {attempt}", enough):
            if reached >= enough:
                return sides.is_held
            merit = reached - ATOM_WEIGHT * max(sides.atoms.divergence() - ATOM_LIMIT, 0)
            if merit > best[0]:
                best = merit, sides.is_held.copy()
    return best[1]


def _anneal(
    groups: Sequence[Group], rows: int, seed: str, enough: float
) -> Iterator[tuple[Sides, float]]:
    """Move groups between the sides, and yield the sides and their divergence before each round."""
    sides = Sides(groups)
    compounds = Tally(((c for row in g for c in row.compounds) for g in groups), COMPOUND_ALPHA)
    compounds.held += compounds.of(
        sides.hold(np.argsort(_gumbel(seed, len(groups)), kind="stable"), rows)
    )

    def ranked(step: int, turn: int, heat: float) -> NDArray[np.intp]:
        """List the groups that can take this step, those that gain most first."""
        movable, gains = np.flatnonzero(sides.is_held == (step < 0)), compounds.gains(step)
        if sides.atoms.divergence() > ATOM_LIMIT:
            gains -= ATOM_WEIGHT * sides.atoms.gains(step)
        noise = _gumbel(f"{seed} {turn} {step}", len(movable)) * heat * NOISE / rows
        return movable[np.argsort(-(gains / sides.sizes)[movable] - noise, kind="stable")]

    for turn in range(ROUNDS):
        reached, heat = compounds.divergence(), 1 - turn / ROUNDS
        yield sides, reached
        share = min(MOVED * heat * heat, (enough - reached) / 2)  # small steps, not to overshoot
        leaving = ranked(-1, turn, heat)[: 1 + int(share * sides.is_held.sum())]
        sides.put_back(leaving)
        compounds.held -= compounds.of(leaving)
        room = rows - sides.sizes[sides.is_held].sum()
        compounds.held += compounds.of(sides.hold(ranked(1, turn, heat), room))


def _gumbel(key: str, count: int) -> NDArray[np.float64]:
    """Under this noise, taking the best is a draw from the softmax, as in simulated annealing."""
    draws = np.frombuffer(hashlib.shake_128(key.encode()).digest(2 * count), "<u2")
    return np.asarray(_GUMBEL[draws], float)
