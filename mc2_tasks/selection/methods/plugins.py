"""Users' own methods, chunkers and matchers: their protocols, and checks on what they return."""

import functools
import inspect
import itertools
import json
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.query import Query
from mc2_tasks.core.tree import Nested, Tree, leaves, tidy
from mc2_tasks.selection.job import Choice, Job, Pick
from mc2_tasks.selection.methods import METHODS, Method
from mc2_tasks.selection.similarity import Similarity

# (the pool's inputs, queries, each query's budget) -> each query's examples, in prompt order.
# It also gets its parameters, and those of `_ON_REQUEST` that it has as required keywords.
OwnMethod = Callable[..., Iterable[Iterable[int]]]
# (an input, its primitives) -> the primitives in nested lists
OwnChunker = Callable[[str, Sequence[str]], Nested]
# the pool's inputs -> a function from a text to one score for each of them
OwnMatcher = Callable[[Sequence[str]], Callable[[str], ArrayLike]]

_ON_REQUEST: dict[str, Callable[[Job], object]] = {
    "examples": lambda job: job.pool.examples,
    "primitives": lambda job: job.pool.primitives_of,
    "seed": lambda job: job.spec.seed,
}


def name_of(plugin: object) -> str:
    """Give a function's name or an object's class, in letters that are safe in a signature."""
    plugin = plugin.func if isinstance(plugin, functools.partial) else plugin
    return re.sub(r"[^\w.-]", "", getattr(plugin, "__name__", type(plugin).__name__))


def code_digest(plugin: Any) -> str:
    """Digest the whole file that defines a plugin, since its helpers matter too."""
    if isinstance(plugin, functools.partial):
        return digest(code_digest(plugin.func), _as_json([plugin.args, plugin.keywords]))[:8]
    function = inspect.unwrap(plugin if inspect.isroutine(plugin) else type(plugin).__call__)
    code = getattr(function, "__code__", None)
    if code is None:  # it is not written in Python
        return "unknown"
    if Path(code.co_filename).is_file():
        return digest([line.hex() for line in Path(code.co_filename).read_bytes().splitlines()])[:8]
    return digest(code.co_code.hex(), code.co_names, _as_json(code.co_consts))[:8]


def _as_json(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), default=name_of)


def _requests_of(method: OwnMethod, parameters: Mapping[str, object]) -> list[str]:
    """List the `_ON_REQUEST` keywords that a method wants. Refuses one that cannot be called."""
    signature = inspect.signature(method)
    wanted = [
        name
        for name, parameter in signature.parameters.items()
        if name in _ON_REQUEST.keys() - parameters.keys()
        and (parameter.kind, parameter.default) == (parameter.KEYWORD_ONLY, parameter.empty)
    ]
    try:
        signature.bind("pool", "queries", "budgets", **dict.fromkeys(wanted), **parameters)
    except TypeError as error:
        raise UserError(
            f"the method {name_of(method)} cannot be called with (pool, queries, budgets) and its "
            f"parameters: {error}."
        ) from None
    return wanted


def own_method(method: OwnMethod, parameters: Mapping[str, object]) -> Method:
    """Wrap a user's function as a method, whose every answer is checked."""
    name = name_of(method)
    if name in METHODS:  # a report would take the two for one
        name = f"own_{name}"
    requests = _requests_of(method, parameters)

    def choose(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
        """Where only some examples are allowed, the function gets those as its whole pool."""
        for _, run in itertools.groupby(queries, key=lambda query: id(query.allowed)):
            allowed = (some := list(run))[0].allowed
            if allowed is None:
                yield from ask(job, some)
                continue
            places = np.flatnonzero(allowed).tolist()
            part = Pool((job.pool.examples[place] for place in places), job.pool.rule)
            for choice in ask(replace(job, pool=part), some):
                yield Choice([Pick(places[pick.position]) for pick in choice.picks])

    def ask(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
        budgets = [job.budget.total(query) for query in queries]
        keywords = {request: _ON_REQUEST[request](job) for request in requests} | dict(parameters)
        chosen = list(method(job.pool.inputs, [q.text for q in queries], budgets, **keywords))
        if len(chosen) != len(queries):
            raise UserError(f"the method {name} answered {len(chosen)} of {len(queries)} queries.")
        for query, budget, returned in zip(queries, budgets, chosen, strict=True):
            positions = [operator.index(position) for position in returned]
            if fault := _fault_in(positions, job.pool, query, budget):
                raise UserError(f"for {excerpt(query.text)}, the method {name} chose {fault}.")
            yield Choice([Pick(position) for position in positions])

    identity = {"code": code_digest(method), "parameters": parameters and _as_json(parameters)}
    return Method(
        name,
        choose,
        seeded="seed" in requests,
        reads_targets="examples" in requests,
        covers=False,
        identity=tuple((field, str(value)) for field, value in identity.items() if value),
    )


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

    def on(self, pool: Pool) -> "CheckedMatcher":
        return CheckedMatcher(self._matcher, pool)

    @functools.cached_property
    def _score(self) -> Callable[[str], ArrayLike]:
        return self._matcher(self._pool.inputs)
