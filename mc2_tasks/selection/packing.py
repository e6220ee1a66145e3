"""A choice as JSON, without the input's words: some test sets must not be stored as text."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import astuple

from mc2_tasks.core.query import Query
from mc2_tasks.core.tree import Nested, Tree
from mc2_tasks.selection.job import Choice, Pick

# Raise it when a built-in method chooses otherwise, and run `make prebuilt`.
CHOICES_VERSION = 1


def pack(choice: Choice) -> bytes:
    """Reduce a choice to plain lists for storing: its picks, and the shape of its tree."""
    shape = choice.tree and _with_leaves(choice.tree, itertools.repeat("_"))
    return json.dumps([list(map(astuple, choice.picks)), shape]).encode()


def unpack(packed: bytes | str, query: Query) -> Choice:
    """Rebuild a stored choice, with the query's primitives as the leaves of its tree."""
    picks, shape = json.loads(packed)
    return Choice(
        [Pick(at, primitive, span and tuple(span), *rest) for at, primitive, span, *rest in picks],
        shape and _with_leaves(shape, iter(query.primitives)),
    )


def _with_leaves(shape: Nested, leaves: Iterator[str]) -> Tree:
    if isinstance(shape, str):
        return next(leaves)
    return tuple(_with_leaves(child, leaves) for child in shape)
