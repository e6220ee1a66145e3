"""The training rows that demonstrations are drawn from."""

import bisect
import functools
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.hashing import digest
from mc2_tasks.core.primitives import PrimitiveRule, collapse_whitespace, find_primitives, fold

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Example:
    """A sentence and its parse."""

    input: str
    target: str


AnyExample = TypeVar("AnyExample", bound=Example)


def content(example: Example) -> list[str]:
    """All that an example says, with any fields a subclass adds. Empty ones don't count."""
    return [value for value in vars(example).values() if value]


def fingerprint(examples: Sequence[Example]) -> str:
    """Their number and a digest, as a signature gives them."""
    return f"{len(examples)}@{digest([content(example) for example in examples])[:16]}"


def in_standard_order(examples: Iterable[AnyExample]) -> list[AnyExample]:
    """Inputs as a prompt shows them, in an order that owes nothing to the file's."""
    return sorted(map(_tidy, examples), key=lambda row: (_input_key(row.input), content(row)))


def _tidy(example: AnyExample) -> AnyExample:
    text = collapse_whitespace(example.input)
    return example if text == example.input else replace(example, input=text)


def _input_key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


class Pool:
    """Distinct examples in the standard order. A row is a position in it."""

    def __init__(self, examples: Iterable[Example], rule: PrimitiveRule = find_primitives) -> None:
        distinct: dict[tuple[str, str], Example] = {}
        for example in in_standard_order(examples):
            distinct.setdefault((example.input, example.target), example)
        self.examples = tuple(distinct.values())
        self.inputs = tuple(example.input for example in self.examples)
        self.rule = rule

    def __len__(self) -> int:
        return len(self.examples)

    def primitives_of(self, text: str) -> tuple[str, ...]:
        """Folded, as they are compared."""
        return tuple(map(fold, self.rule(text)))

    @functools.cached_property
    def primitives(self) -> list[tuple[str, ...]]:
        """Each row's folded primitives."""
        return [self.primitives_of(text) for text in self.inputs]

    @functools.cached_property
    def identity(self) -> str:
        return fingerprint(self.examples)

    def rows_covering(self, primitive: str) -> Rows:
        return self._rows_by_primitive.get(fold(primitive), np.empty(0, np.intp))

    def rows_with_input(self, text: str) -> range:
        key = _input_key(text)
        return range(
            bisect.bisect_left(self.inputs, key, key=_input_key),
            bisect.bisect_right(self.inputs, key, key=_input_key),
        )

    @functools.cached_property
    def _rows_by_primitive(self) -> dict[str, Rows]:
        rows = defaultdict(list)
        for row, primitives in enumerate(self.primitives):
            for primitive in set(primitives):
                rows[primitive].append(row)
        return {primitive: np.array(found, np.intp) for primitive, found in rows.items()}
