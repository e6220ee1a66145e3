"""The training examples that demonstrations are drawn from."""

import bisect
import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example, fingerprint, in_standard_order, order_key, setting_of
from mc2_tasks.core.primitives import (
    PrimitiveRule,
    find_primitives,
    find_words_or_characters,
    fold,
    is_in_another_script,
    twin_key,
)

Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]  # a value for each position
Where = Callable[[Any], bool]  # whether an example may be shown


@functools.lru_cache(maxsize=4096)
def has_setting(setting: tuple[str, ...]) -> Where:
    """Make one test for each `setting_of`, so that a batch of queries evaluates it once."""
    return lambda example: setting_of(example) == setting


def is_allowed(where: Where | None, example: Example) -> bool:
    """Ask `where` about an example, and refuse any answer but True or False.

    A coroutine, a generator and a method that was not called all count as true, and so would show
    every example to everyone.
    """
    answer: object = True if where is None else where(example)
    if isinstance(answer, bool | np.bool_):
        return bool(answer)
    if inspect.iscoroutine(answer):
        answer.close()  # or Python warns that it was never awaited
    raise UserError(
        f"where must return True or False, but it returned a {type(answer).__name__}. It cannot be "
        "async or a generator. Call any method in it, and wrap any other value in bool()."
    )


class Pool:
    """Distinct examples in the standard order. Methods refer to them by position."""

    def __init__(self, examples: Iterable[Example], rule: PrimitiveRule = find_primitives) -> None:
        alike: dict[tuple[str, str], list[Example]] = defaultdict(list)
        for example in in_standard_order(examples):
            alike[example.input, example.target].append(example)
        self.examples = tuple(first for first, *_ in alike.values())
        # By position, the examples that repeat its input and target but differ in another field.
        self.copies = {
            position: others
            for position, same in enumerate(alike.values())
            if len(same) > 1 and (others := [copy for copy in same if copy != same[0]])
        }
        self.inputs = tuple(example.input for example in self.examples)
        self.rule = rule

    def __len__(self) -> int:
        return len(self.examples)

    def primitives_of(self, text: str) -> tuple[str, ...]:
        """Find the text's primitives, case-folded as they are compared."""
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
        """Find the examples that have this primitive."""
        return self._by_primitive.get(fold(primitive), np.empty(0, np.intp))

    def allowed(self, where: Where) -> Mask:
        """Mark the positions whose example, or a copy of it, passes a test."""
        passes = functools.partial(is_allowed, where)
        mask = np.fromiter(map(passes, self.examples), bool, len(self))
        for position, copies in self.copies.items():
            mask[position] |= any(map(passes, copies))
        return mask

    def at(self, position: int, where: Where | None = None) -> Example:
        """Give the example at an allowed position, or the copy of it that passes."""
        if position not in self.copies:
            return self.examples[position]
        alike = (self.examples[position], *self.copies[position])
        return next((example for example in alike if is_allowed(where, example)), alike[0])

    def with_input(self, text: str) -> range:
        """Find the examples whose input is exactly this text."""
        key = order_key(text)
        return range(
            bisect.bisect_left(self.inputs, key, key=order_key),
            bisect.bisect_right(self.inputs, key, key=order_key),
        )

    def twins_of(self, text: str) -> list[int]:
        """Find the other inputs that equal this text but for case, punctuation and articles."""
        return [at for at in self._by_twin_key.get(twin_key(text), ()) if self.inputs[at] != text]

    @functools.cached_property
    def is_in_another_script(self) -> bool:
        """Whether its inputs are in a script that an English-only model cannot read."""
        return is_in_another_script(self.inputs)

    @functools.cached_property
    def _by_twin_key(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        is_known = self.rule is find_words_or_characters  # so that no input is split twice
        for at, text in enumerate(self.inputs):
            positions[
                (" ".join(self.primitives[at]) or text) if is_known else twin_key(text)
            ].append(at)
        return positions

    @functools.cached_property
    def _by_primitive(self) -> dict[str, Positions]:
        holders = defaultdict(list)
        for position, primitives in enumerate(self.primitives):
            for primitive in set(primitives):
                holders[primitive].append(position)
        return {primitive: np.array(found, np.intp) for primitive, found in holders.items()}
