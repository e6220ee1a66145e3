"""A task's test items and training pool."""

import functools
from collections.abc import Mapping, Sequence
from typing import Protocol

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Example, Item, fingerprint, make_items
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.primitives import PrimitiveRule, find_characters
from mc2_tasks.core.spec import ItemSpec, PoolSpec, RunSpec
from mc2_tasks.data.benchmarks import all_splits, custom
from mc2_tasks.data.benchmarks.benchmark import Benchmark, Split
from mc2_tasks.data.splitting.folder import Origin
from mc2_tasks.data.targets.structure import AUTO
from mc2_tasks.data.targets.unseen import unseen_in


class Data(Protocol):
    """One of this package's splits, or the data of a user's own lm-eval task."""

    rule: PrimitiveRule
    is_users: bool  # and not a benchmark's, whose prompts must stay as they were published

    @property
    def benchmark(self) -> Benchmark | None: ...

    @property
    def items(self) -> Sequence[Item]: ...

    @property
    def pool(self) -> Pool: ...

    @property
    def origin(self) -> Origin | None: ...

    @property
    def unseen_compounds(self) -> Mapping[str, list[str]]:
        """By an item's id, the compounds of its gold that the pool lacks. Empty if not known."""

    def describe(self, budget: Budget) -> Mapping[str, str | None]:
        """Give the signature's fields on how the pool was made. None marks a default."""

    def item_for(self, text: str) -> Item:
        """Make an item with any input, for `mc2 explain`."""


class SplitData:
    """A split's items and pool under the options `test_size` and `augment`. Both load lazily."""

    def __init__(self, split: Split, test: ItemSpec, pool: PoolSpec) -> None:
        self._test, self._pool, self._split, self._augmented = test, pool, split, split
        self.benchmark, self.rule = split.benchmark, split.benchmark.primitives
        self.origin, self.is_users = split.origin, split.name == custom.NAME
        if pool.augment != "none":
            from mc2_tasks.data.augment.augment import augmented_split

            self._augmented = augmented_split(split, pool.augment)

    @functools.cached_property
    def items(self) -> Sequence[Item]:
        tested, rows = self._split.tested(self._test), len(self._split.test_examples())
        if self.is_users and len(tested) < rows:
            warn_once(f"custom: testing {len(tested)} of {rows} rows; mc2_test_size=all tests all")
        return make_items(tested)

    @functools.cached_property
    def pool(self) -> Pool:
        return self._augmented.pool()

    @functools.cached_property
    def unseen_compounds(self) -> dict[str, list[str]]:
        if self.benchmark.categories:  # its authors' own cases say more
            return {}
        examples = [item.example for item in self.items]
        found = unseen_in(self.pool, examples, self.origin.reading if self.origin else AUTO)
        return {item.id: compounds for item, compounds in zip(self.items, found, strict=False)}

    def describe(self, budget: Budget) -> dict[str, str | None]:
        is_augmented = self._pool.augment != "none" and not budget.is_zero_shot
        is_restricted = self.is_users and self._pool.same_context and not budget.is_zero_shot
        copies = [e for some in self.pool.copies.values() for e in some] if is_restricted else []
        return {
            "same_context": "true" if is_restricted else None,
            "copies": fingerprint(copies) if copies else None,  # the pool's fingerprint lacks them
            "primitives": "characters" if self.rule is find_characters else None,
            "augment": self._pool.augment if is_augmented else None,
            # The grown pool alone would not tell a report which plain runs to pair this one with.
            "train": self._split.pool().identity if is_augmented else None,
        }

    def item_for(self, text: str) -> Item:
        return make_items([Example(text, "")])[0]


def find_split(spec: RunSpec, *, needs_test: bool = True) -> Split:
    """Look up one of this package's splits, or for `custom` read the user's."""
    name, splits = spec.test.split, all_splits()
    if name == custom.NAME:
        return custom.custom_split(spec, needs_test=needs_test)
    if name not in splits:
        raise UserError(f"{name} is not a split. Use {', '.join(splits)} or custom.")
    return splits[name]
