"""Searches for a held-out set whose compounds differ most from the training set's.

Each round estimates, for all rows at once, what moving each to the other side would gain, and
swaps some of the best under a noise that dies down. So a round is one pass over the data. Sums are
of whole numbers and the noise is a hash, which makes the result the same on every machine.
"""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.pool import Positions
from mc2_tasks.data.splitting.sides import Group, Sides, compounds_of
from mc2_tasks.data.splitting.strata import Quotas

EFFORT = 3_000_000  # rounds times groups, so that a search takes seconds
ROUNDS = 250, 900  # of one attempt: the fewest and the most
ATTEMPTS = 3  # at most. Small data needs them, since a search can end in a poor local optimum
SETTLING = 4  # rounds before an attempt, which only bring its random start within the quotas
NOISE = 0.2  # at the start, in typical gains
MOVED = 0.2  # at the start, the share of the held-out groups that a round swaps
_GUMBEL = np.round(-np.log(-np.log((np.arange(1 << 16) + 0.5) / (1 << 16))), 4)


def matched_sets(
    groups: Sequence[Group],
    lengths: Sequence[float],
    at_random: tuple[Positions, Positions],
    seed: int,
    enough: float,
) -> tuple[Positions, Positions]:
    """Choose a test set and a development set that match the random split's in all but compounds.

    The search stops early at a divergence of `enough`.
    """
    both, sides = np.concatenate(at_random), Sides(groups)
    sides.force(both)
    of_both, of_test = (Quotas.like(sides, some, lengths) for some in (both, at_random[0]))
    sides.put_back(both)
    held = _most_divergent(groups, of_both, seed, enough)
    sides.force(held)
    strata, found = of_test.strata(sides), sides.sizes[held].sum()
    sides.put_back(held)
    rows = max(round(found * of_test.rows.sum() / of_both.rows.sum()), 1)
    test = of_test.fill(sides, strata, held, rows)
    return test, np.setdiff1d(held, test)


def _most_divergent(groups: Sequence[Group], quotas: Quotas, seed: int, enough: float) -> Positions:
    best = -np.inf, np.zeros(0, np.intp)
    rounds = int(np.clip(EFFORT // len(groups), *ROUNDS))
    for attempt in range(min(max(EFFORT // len(groups) // rounds, 1), ATTEMPTS)):
        for sides, reached, mismatch in _anneal(
            groups, quotas, f"{seed} {attempt}", rounds, enough
        ):
            if reached >= enough:
                return np.flatnonzero(sides.is_held)
            if reached - mismatch > best[0]:
                best = reached - mismatch, np.flatnonzero(sides.is_held)
    return best[1]


def _anneal(
    groups: Sequence[Group], quotas: Quotas, seed: str, rounds: int, enough: float
) -> Iterator[tuple[Sides, float, float]]:
    """Swap groups in rounds. Yields the sides before each, with their divergence and mismatch."""
    sides, compounds = Sides(groups, keeps_half=True), compounds_of(groups)
    rows, shuffled = int(quotas.rows.sum()), np.argsort(_gumbel(seed, len(groups)), kind="stable")
    for _ in range(SETTLING):
        strata = quotas.strata(sides)
        sides.put_back(quotas.surplus(sides, strata, np.flatnonzero(sides.is_held)))
        quotas.fill(sides, strata, shuffled, rows)
    compounds.held += compounds.of(np.flatnonzero(sides.is_held))

    def ranked(movable: Positions, step: int, turn: int, heat: float) -> Positions:
        """Sort the groups that can take this step, those that gain most first."""
        noise = _gumbel(f"{seed} {turn} {step}", len(movable)) * heat * NOISE / rows
        gains = (compounds.gains(step) / sides.sizes)[movable]
        return movable[np.argsort(-gains - noise, kind="stable")]

    for turn in range(rounds):
        # Holding out one group makes the atoms of others rarer, so the strata keep changing.
        reached, heat, strata = compounds.divergence(), 1 - turn / rounds, quotas.strata(sides)
        yield sides, reached, quotas.rarity_gap(sides, strata)
        share = min(MOVED * heat * heat, (enough - reached) / 2)  # small steps, not to overshoot
        held = ranked(np.flatnonzero(sides.is_held), -1, turn, heat)
        worst, kept = np.split(held, [1 + int(share * len(held))])
        leaving = np.append(worst, quotas.surplus(sides, strata, kept))
        sides.put_back(leaving)
        compounds.held -= compounds.of(leaving)
        candidates = ranked(np.flatnonzero(sides.can_be_held()), 1, turn, heat)
        compounds.held += compounds.of(quotas.fill(sides, strata, candidates, rows))


def _gumbel(key: str, count: int) -> NDArray[np.float64]:
    """Under this noise, taking the best is a draw from the softmax, as in simulated annealing."""
    draws = np.frombuffer(hashlib.shake_128(key.encode()).digest(2 * count), "<u2")
    return np.asarray(_GUMBEL[draws], float)
