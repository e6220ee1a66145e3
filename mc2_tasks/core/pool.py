"""The training examples that demonstrations are drawn from."""

import bisect
import functools
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.examples import Example, fingerprint, in_standard_order, order_key
from mc2_tasks.core.primitives import PrimitiveRule, find_primitives, fold

Positions = NDArray[np.intp]


class Pool:
    """Distinct examples in the standard order. Methods refer to them by position."""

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
        """The text's primitives, case-folded as they are compared."""
        return tuple(map(fold, self.rule(text)))

    @functools.cached_property
    def primitives(self) -> list[tuple[str, ...]]:
        """Each example's case-folded primitives."""
        return [self.primitives_of(text) for text in self.inputs]

    @functools.cached_property
    def identity(self) -> str:
        """The pool's fingerprint, for signatures and cache keys."""
        return fingerprint(self.examples)

    def covering(self, primitive: str) -> Positions:
        """The examples that have this primitive."""
        return self._by_primitive.get(fold(primitive), np.empty(0, np.intp))

    def with_input(self, text: str) -> range:
        """The examples whose input is exactly this text."""
        key = order_key(text)
        return range(
            bisect.bisect_left(self.inputs, key, key=order_key),
            bisect.bisect_right(self.inputs, key, key=order_key),
        )

    @functools.cached_property
    def _by_primitive(self) -> dict[str, Positions]:
        holders = defaultdict(list)
        for position, primitives in enumerate(self.primitives):
            for primitive in set(primitives):
                holders[primitive].append(position)
        return {primitive: np.array(found, np.intp) for primitive, found in holders.items()}
