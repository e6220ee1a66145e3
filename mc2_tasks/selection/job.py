"""What a method is given and what it gives back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.options import SelectionOptions
from mc2_tasks.core.pool import Pool, Rows
from mc2_tasks.core.primitives import PrimitiveRule, collapse_whitespace
from mc2_tasks.core.tree import Tree
from mc2_tasks.selection.similarity import Match

MAX_PRIMITIVES = 200
MAX_CHARACTERS = 4000


@dataclass(frozen=True)
class Query:
    text: str
    primitives: tuple[str, ...]  # in their own case; a method never gets a query with none


def make_query(text: str, rule: PrimitiveRule, item: str = "the input") -> Query:
    """Refuses an input that would take hours to chunk or overflow any prompt."""
    text = collapse_whitespace(text)
    primitives = tuple(rule(text)) if len(text) <= MAX_CHARACTERS else ()
    for size, limit, unit in (
        (len(text), MAX_CHARACTERS, "characters"),
        (len(primitives), MAX_PRIMITIVES, "primitives"),
    ):
        if size > limit:
            raise UserError(f"{item} {excerpt(text)} has {size} {unit}; the limit is {limit}.")
    return Query(text, primitives)


Chunk = Callable[[Sequence[Query]], Iterable[Tree]]


@dataclass(frozen=True)
class Job:
    pool: Pool
    chunk: Chunk
    match: Match
    options: SelectionOptions
    shots: int  # per primitive
    seed: int | None


@dataclass(frozen=True)
class Pick:
    """A chosen row, and as much of the reason as its method has."""

    row: int
    primitive: int | None = None  # position in the query of the primitive it was chosen for
    span: tuple[int, int] | None = None  # the tree node whose slot it fills
    similarity: float | None = None


@dataclass(frozen=True)
class Choice:
    picks: Sequence[Pick]  # in prompt order
    tree: "Tree | None" = None


class Draft:
    """The rows still free while one query's demonstrations are chosen."""

    def __init__(self, pool: Pool, query: Query) -> None:
        self._pool = pool
        self._taken: list[int] = []
        self.free = np.ones(len(pool), bool)
        own_rows = pool.rows_with_input(query.text)
        self.free[own_rows.start : own_rows.stop] = False

    def candidates(self, primitive: str | None) -> Rows:
        """The free rows that cover `primitive`; failing that, or given None, all free rows."""
        if primitive is not None:
            covering = self._pool.rows_covering(primitive)
            if len(covering := covering[self.free[covering]]):
                return covering
        return np.flatnonzero(self.free)

    def covers(self, primitive: str) -> bool:
        return bool(np.isin(self._taken, self._pool.rows_covering(primitive)).any())

    def take(self, row: int) -> int:
        self.free[row] = False
        self._taken.append(row)
        return row
