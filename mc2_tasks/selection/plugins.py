"""Users' own methods, chunkers and matchers: their protocols, and checks on what they return."""

import functools
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.query import Query
from mc2_tasks.core.tree import Nested, Tree, leaves, tidy
from mc2_tasks.selection.job import Choice, Job, Pick
from mc2_tasks.selection.methods import METHODS, Method
from mc2_tasks.selection.similarity import Similarity

# (the pool's inputs, queries, each query's budget) -> each query's examples, in prompt order
OwnMethod = Callable[[Sequence[str], Sequence[str], Sequence[int]], Iterable[Iterable[int]]]
# (an input, its primitives) -> the primitives in nested lists
OwnChunker = Callable[[str, Sequence[str]], Nested]
# the pool's inputs -> a function from a text to one score for each of them
OwnMatcher = Callable[[Sequence[str]], Callable[[str], ArrayLike]]


def name_of(plugin: object) -> str:
    """A function's name or an object's class, in letters that are safe in a signature."""
    return re.sub(r"[^\w.-]", "", getattr(plugin, "__name__", type(plugin).__name__))


def own_method(method: OwnMethod) -> Method:
    """A user's function as a method, whose every answer is checked."""
    name = name_of(method)
    if name in METHODS:
        raise UserError(f"a method of your own cannot be named {name}: a built-in method is.")

    def choose(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
        budgets = [job.budget.total(query) for query in queries]
        chosen = list(method(job.pool.inputs, [query.text for query in queries], budgets))
        if len(chosen) != len(queries):
            raise UserError(f"the method {name} answered {len(chosen)} of {len(queries)} queries.")
        for query, budget, returned in zip(queries, budgets, chosen, strict=True):
            positions = [operator.index(position) for position in returned]
            if fault := _fault_in(positions, job.pool, query, budget):
                raise UserError(f"for {excerpt(query.text)}, the method {name} chose {fault}.")
            yield Choice([Pick(position) for position in positions])

    return Method(name, choose, covers=False)


def _fault_in(positions: list[int], pool: Pool, query: Query, budget: int) -> str | None:
    if len(positions) > budget:
        return f"{len(positions)} examples on a budget of {budget}"
    if len(set(positions)) < len(positions):
        return "an example twice"
    if any(position not in range(len(pool)) for position in positions):
        return f"an example outside the pool of {len(pool)}"
    if any(pool.inputs[position] == query.text for position in positions):
        return "the query itself"
    return None


class CheckedChunker:
    """A user's chunker, whose trees must have the primitives as their leaves."""

    model = None

    def __init__(self, chunker: OwnChunker) -> None:
        self._chunker = chunker

    def __call__(self, queries: Sequence[Query]) -> Iterator[Tree]:
        for query in queries:
            tree = tidy(self._chunker(query.text, query.primitives))
            if tuple(leaves(tree)) != query.primitives:
                raise UserError(
                    f"for {excerpt(query.text)}, the chunker {name_of(self._chunker)} gave the "
                    f"leaves {leaves(tree)} in place of the primitives {list(query.primitives)}."
                )
            yield tree

    def release(self) -> None:
        """Any model that it holds is the user's to free."""


class CheckedMatcher:
    """A user's matcher, which must give one score for each example of the pool."""

    model = None

    def __init__(self, matcher: OwnMatcher, pool: Pool) -> None:
        self._matcher, self._pool = matcher, pool

    def __call__(self, texts: Sequence[str]) -> Iterator[Similarity]:
        for text in texts:
            scores = np.array(self._score(text), float)
            if scores.shape != (len(self._pool),) or np.isnan(scores).any():
                raise UserError(
                    f"for {excerpt(text)}, the matcher {name_of(self._matcher)} did not give one "
                    f"number for each of the pool's {len(self._pool)} examples."
                )
            yield Similarity(scores)

    def release(self) -> None:
        """Any model that it holds is the user's to free."""

    @functools.cached_property
    def _score(self) -> Callable[[str], ArrayLike]:
        return self._matcher(self._pool.inputs)
