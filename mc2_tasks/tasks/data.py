"""A task's test items and training pool."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Example, Item, fingerprint, make_items
from mc2_tasks.core.options import Options
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.primitives import RULES, PrimitiveRule, find_characters
from mc2_tasks.core.query import make_query
from mc2_tasks.data.benchmarks import all_splits, custom
from mc2_tasks.data.benchmarks.benchmark import Benchmark, Split
from mc2_tasks.data.files.examples import example_of
from mc2_tasks.data.files.tables import Row
from mc2_tasks.data.splitting.folder import Origin
from mc2_tasks.data.targets.structure import AUTO
from mc2_tasks.data.targets.unseen import unseen_in
from mc2_tasks.prompts.format import LABELS
from mc2_tasks.scoring.choice import choose_scorer
from mc2_tasks.scoring.syntax import MAX_ANSWER_CHARACTERS
from mc2_tasks.tasks.grading import find_scorer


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
        """The signature's fields on how the pool was made. None is a default, and is left out."""

    def item_for(self, text: str) -> Item:
        """An item with any input, for `mc2 explain`."""


class SplitData:
    """A split's items and pool under the options `test_size` and `augment`. Both load lazily."""

    def __init__(self, split: Split, options: Options) -> None:
        self._options, self._split, self._augmented = options, split, split
        self.benchmark, self.rule = split.benchmark, split.benchmark.primitives
        self.origin, self.is_users = split.origin, split.name == custom.NAME
        if options.augment != "none":
            from mc2_tasks.data.augment.augment import augmented_split

            self._augmented = augmented_split(split, options.augment)

    @functools.cached_property
    def items(self) -> Sequence[Item]:
        examples, size = self._split.test_examples(), self._options.test_size
        if self._split.name == custom.NAME and size and len(examples) > size:
            warn_once(
                f"custom: testing {size} of {len(examples)} rows; mc2_test_size=all tests all"
            )
        return make_items(examples[:size])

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
        is_augmented = self._options.augment != "none" and not budget.is_zero_shot
        is_custom = self._split.name == custom.NAME
        is_restricted = is_custom and self._options.same_context and not budget.is_zero_shot
        copies = [e for some in self.pool.copies.values() for e in some] if is_restricted else []
        return {
            "same_context": "true" if is_restricted else None,
            "copies": fingerprint(copies) if copies else None,  # the pool's fingerprint lacks them
            "primitives": "characters" if self.rule is find_characters else None,
            "augment": self._options.augment if is_augmented else None,
            # The grown pool alone would not tell a report which plain runs to pair this one with.
            "train": self._split.pool().identity if is_augmented else None,
        }

    def item_for(self, text: str) -> Item:
        return make_items([Example(text, "")])[0]


def find_split(name: str, options: Options, *, needs_test: bool = True) -> Split:
    """One of this package's splits, or for `custom` the user's."""
    if name == custom.NAME:
        return custom.custom_split(options, testability, needs_test=needs_test)
    splits = all_splits()
    if name not in splits:
        raise UserError(f"{name} is not a split. Use {', '.join(splits)} or custom.")
    return splits[name]


def testability(options: Options, rows: Sequence[Row]) -> Callable[[Row], None]:
    """Make the check that refuses an input past the limit, and a gold that no reply could match."""
    name = choose_scorer(options.scorer, (example_of(row).target for row in rows))
    scorer, rule = find_scorer(name), RULES[options.primitives]

    def check(row: Row) -> None:
        example = example_of(row)
        make_query(example.input, rule, f"{row.where}: the input")
        if LABELS.input_line().search(example.target):
            raise UserError(
                f"{row.where}: the target has a line that starts with '{LABELS.input}:', which is "
                "where replies are cut."
            )
        if not scorer.accepts(example.target):
            raise UserError(
                f"{row.where}: the target is not an answer that scorer={name} can parse, in at "
                f"most {MAX_ANSWER_CHARACTERS} characters. scorer=text takes any text."
            )

    return check
