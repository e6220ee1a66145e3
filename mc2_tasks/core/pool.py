"""The training examples that demonstrations are drawn from."""

import bisect
import functools
import inspect
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import (
    Example,
    content,
    fingerprint,
    in_standard_order,
    order_key,
    setting_of,
)
from mc2_tasks.core.lookup import Lookup
from mc2_tasks.core.lookup import Positions as Positions
from mc2_tasks.core.primitives import (
    PrimitiveRule,
    find_primitives,
    find_words_or_characters,
    fold,
    is_in_another_script,
    twin_key,
)

MOST_CHANGES = 200  # at once. Past that, or once half of all its examples are gone, start anew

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
        self._covering: dict[str, Positions] = {}
        # If `changed` made it: what it shares with its forebears, and each example's serial number.
        self._line, self._serials, self._issued = object(), np.arange(len(self)), len(self)
        self.is_changed = False

    def __len__(self) -> int:
        return len(self.examples)

    def changed(self, rows: Mapping[tuple[str, str], Sequence[Example]]) -> "Pool":
        """Make the pool in which each input and target has these copies, which may be none.

        It equals a new pool of all the examples, but keeps what is known of the others.
        """
        if not 0 < self._issued < 2 * len(self) + MOST_CHANGES or len(rows) > MOST_CHANGES:
            others = (e for e in self.with_copies() if (e.input, e.target) not in rows)
            return Pool(itertools.chain(others, *rows.values()), self.rule)
        added = Pool(itertools.chain(*rows.values()), self.rule)
        places = (at for text in {text for text, _ in rows} for at in self.with_input(text))
        gone = sorted(at for at in places if (self.inputs[at], self.examples[at].target) in rows)
        before = [bisect.bisect(self.examples, _place(new), key=_place) for new in added.examples]
        before = (np.array(before, int) - np.searchsorted(gone, before)).tolist()
        kept = np.insert(np.delete(np.arange(len(self)), gone), before, -1)

        def spliced(old: Sequence[Any], new: Sequence[Any]) -> list[Any]:
            values = list(old)
            for at in reversed(gone):
                del values[at]
            for at, value in reversed(list(zip(before, new, strict=True))):
                values.insert(at, value)
            return values

        pool, moved = Pool([], self.rule), np.full(len(self) + 1, -1)
        moved[kept], fresh = np.arange(len(kept)), np.flatnonzero(kept < 0)
        pool.examples = tuple(spliced(self.examples, added.examples))
        pool.inputs = tuple(spliced(self.inputs, added.inputs))
        pool.primitives = spliced(self.primitives, added.primitives)
        for source, positions in ((self, moved.tolist()), (added, fresh.tolist())):
            pool.copies |= {
                positions[at]: c for at, c in source.copies.items() if positions[at] >= 0
            }
        pool.by_primitive = self.by_primitive.after(kept, added.primitives)
        pool._by_twin_key = self._by_twin_key.after(kept, added._twin_keys())
        pool._serials = np.append(self._serials, 0)[kept]
        pool._serials[fresh] = self._issued + np.arange(len(added))
        pool._line, pool._issued, pool.is_changed = self._line, self._issued + len(added), True
        return pool

    def positions_in(self, earlier: "Pool") -> Positions:
        """Give each example's position in a pool that this one was `changed` from, or else -1."""
        positions = np.full(self._issued, -1)
        if earlier._line is self._line:
            positions[earlier._serials] = np.arange(len(earlier))
        return positions[self._serials]

    def with_copies(self) -> list[Example]:
        """List the examples and all their copies."""
        return [*self.examples, *(copy for copies in self.copies.values() for copy in copies)]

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
        word = fold(primitive)
        if word not in self._covering:
            holders = self.by_primitive[word]
            if not len(holders):  # so that queries cannot make the cache grow
                return holders
            self._covering[word] = holders[np.append(True, holders[1:] != holders[:-1])]
        return self._covering[word]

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
        return [at for at in self._by_twin_key[twin_key(text)].tolist() if self.inputs[at] != text]

    @functools.cached_property
    def is_in_another_script(self) -> bool:
        """Whether its inputs are in a script that an English-only model cannot read."""
        return is_in_another_script(self.inputs)

    @functools.cached_property
    def by_primitive(self) -> Lookup:
        """Each case-folded primitive's occurrences."""
        return Lookup.of(self.primitives)

    @functools.cached_property
    def _by_twin_key(self) -> Lookup:
        return Lookup.of(self._twin_keys())

    def _twin_keys(self) -> Iterator[tuple[str]]:
        is_known = self.rule is find_words_or_characters  # so that no input is split twice
        for at, text in enumerate(self.inputs):
            yield ((" ".join(self.primitives[at]) or text) if is_known else twin_key(text),)


def _place(example: Example) -> tuple[bytes, list[str]]:
    return order_key(example.input), content(example)
