"""Users' own methods, chunkers and matchers: their protocols, and checks on what they return."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.tree import Nested, Tree, leaves, tidy
from mc2_tasks.selection.job import Choice, Chunk, Job, Pick, Query
from mc2_tasks.selection.methods import METHODS, Method
from mc2_tasks.selection.similarity import Match, Similarity

# (the pool's inputs, queries, each query's budget) -> each query's rows, in prompt order
OwnMethod = Callable[[Sequence[str], Sequence[str], Sequence[int]], Iterable[Iterable[int]]]
# (an input, its primitives) -> the primitives in nested lists
OwnChunker = Callable[[str, Sequence[str]], Nested]
# the pool's inputs -> a function from a text to one score for each of them
OwnMatcher = Callable[[Sequence[str]], Callable[[str], ArrayLike]]


def name_of(plugin: object) -> str:
    """A function's name or an object's class, in letters that are safe in a signature."""
    return re.sub(r"[^\w.-]", "", getattr(plugin, "__name__", type(plugin).__name__))


def own_method(method: OwnMethod) -> Method:
    name = name_of(method)
    if name in METHODS:
        raise UserError(f"a method of your own cannot be named {name}: a built-in method is.")

    def choose(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
        budgets = [job.shots * len(query.primitives) for query in queries]
        chosen = list(method(job.pool.inputs, [query.text for query in queries], budgets))
        if len(chosen) != len(queries):
            raise UserError(f"the method {name} answered {len(chosen)} of {len(queries)} queries.")
        for query, budget, returned in zip(queries, budgets, chosen, strict=True):
            rows = [operator.index(row) for row in returned]
            if fault := _fault_in(rows, job.pool, query, budget):
                raise UserError(f"for {excerpt(query.text)}, the method {name} chose {fault}.")
            yield Choice([Pick(row) for row in rows])

    return Method(name, choose)


def _fault_in(rows: list[int], pool: Pool, query: Query, budget: int) -> str | None:
    if len(rows) > budget:
        return f"{len(rows)} rows on a budget of {budget}"
    if len(set(rows)) < len(rows):
        return "a row twice"
    if any(row not in range(len(pool)) for row in rows):
        return f"a row outside the pool of {len(pool)}"
    if any(pool.inputs[row] == query.text for row in rows):
        return "the query itself"
    return None


def own_chunker(chunker: OwnChunker) -> Chunk:
    def chunk(queries: Sequence[Query]) -> Iterator[Tree]:
        for query in queries:
            tree = tidy(chunker(query.text, query.primitives))
            if tuple(leaves(tree)) != query.primitives:
                raise UserError(
                    f"for {excerpt(query.text)}, the chunker {name_of(chunker)} gave the leaves "
                    f"{leaves(tree)} in place of the primitives {list(query.primitives)}."
                )
            yield tree

    return chunk


def own_matcher(matcher: OwnMatcher, pool: Pool) -> Match:
    score = matcher(pool.inputs)

    def match(texts: Sequence[str]) -> Iterator[Similarity]:
        for text in texts:
            scores = np.array(score(text), float)
            if scores.shape != (len(pool),) or np.isnan(scores).any():
                raise UserError(
                    f"for {excerpt(text)}, the matcher {name_of(matcher)} did not give one number "
                    f"for each of the pool's {len(pool)} rows."
                )
            yield Similarity(scores)

    return match
