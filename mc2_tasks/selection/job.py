"""What a method is given and what it gives back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.pool import Pool, Positions
from mc2_tasks.core.query import Query
from mc2_tasks.core.spec import SelectionSpec
from mc2_tasks.core.tree import Tree
from mc2_tasks.selection.similarity import Match, MatchTokens

Chunk = Callable[[Sequence[Query]], Iterable[Tree]]


class PoolIndex(Protocol):
    """What a method has worked out about a pool."""

    pool: Pool

    def on(self, pool: Pool) -> Self:
        """Make the index of a later pool, from what still holds of this one."""


Index = TypeVar("Index", bound=PoolIndex)


@dataclass(frozen=True)
class Job:
    """The pool, tools and settings that a method works with. It lasts as long as its selector."""

    pool: Pool
    chunk: Chunk
    match: Match
    spec: SelectionSpec
    budget: Budget
    match_tokens: MatchTokens
    explains: bool = True  # whether picks are to say what they teach, which takes time
    indexes: dict[object, Any] = field(default_factory=dict)  # of this pool, or of an earlier one

    def index(self, build: Callable[[Pool], Index]) -> Index:
        """Give `build(pool)`, which is kept for later queries and follows the pool's changes."""
        kept: Index | None = self.indexes.get(build)
        if kept is None or kept.pool is not self.pool:
            kept = self.indexes[build] = build(self.pool) if kept is None else kept.on(self.pool)
        return kept


@dataclass(frozen=True)
class Pick:
    """A chosen example, and as much of the reason as its method has."""

    position: int  # in the pool
    primitive: int | None = None  # which of the query's primitives it was chosen for
    span: tuple[int, int] | None = None  # the tree node whose slot it fills
    similarity: float | None = None
    lessons: Sequence[str] = ()  # parts of the query's target that were forecast, and that it shows


@dataclass(frozen=True)
class Choice:
    """A method's answer for one query."""

    picks: Sequence[Pick]  # in prompt order
    tree: "Tree | None" = None


class Draft:
    """Keeps track of the examples that are still free while one query's are chosen."""

    def __init__(self, pool: Pool, query: Query) -> None:
        self._pool = pool
        self._taken: list[int] = []
        self.free = np.ones(len(pool), bool) if query.allowed is None else query.allowed.copy()
        itself = pool.with_input(query.text)
        self.free[itself.start : itself.stop] = False

    def candidates(self, primitive: str | None) -> Positions:
        """Find the free examples that cover `primitive`, or all free ones if none does."""
        if primitive is not None:
            covering = self._pool.covering(primitive)
            covering = covering[self.free[covering]]
            if len(covering):
                return covering
        return np.flatnonzero(self.free)

    def covers(self, primitive: str) -> bool:
        """Whether an example that was taken has this primitive."""
        return bool(np.isin(self._taken, self._pool.covering(primitive)).any())

    def take(self, position: int) -> int:
        """Mark an example as used, and return its position."""
        self.free[position] = False
        self._taken.append(position)
        return position


def reachable(job: Job, queries: Sequence[Query]) -> Positions:
    """Find the examples that a method could choose if it takes covering ones for each primitive."""
    pool, is_reachable = job.pool, np.zeros(len(job.pool), bool)
    for query in queries:
        most_used = job.budget.total(query) + len(pool.with_input(query.text))
        for primitive in query.primitives:
            covering = pool.covering(primitive)
            covering = covering if query.allowed is None else covering[query.allowed[covering]]
            # Once a primitive's examples are used up, any other may stand in.
            if len(covering) < most_used or job.spec.coverage != "always":
                return np.arange(len(pool))
            is_reachable[covering] = True
    return np.flatnonzero(is_reachable)
