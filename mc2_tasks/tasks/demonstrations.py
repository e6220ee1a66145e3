"""The one answer to "which demonstrations does this item get?".

They are chosen by a method, or brought by the items. `results/replay.py` reads them from a file.
"""

import functools
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass
from typing import Protocol

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Item, setting_of
from mc2_tasks.core.pool import Where, has_setting
from mc2_tasks.core.primitives import find_words_or_characters, spaced
from mc2_tasks.core.spec import GIVEN, RunSpec
from mc2_tasks.selection.engine import Engine, Selection
from mc2_tasks.selection.strategy import Plugins, Strategy
from mc2_tasks.tasks.notices import log_origin
from mc2_tasks.tasks.source import Source


class Demonstrations(Protocol):
    """Gives items their demonstrations."""

    @property
    def budget(self) -> Budget: ...

    def options_read(self) -> Collection[str]:
        """Name the selection options that make a difference. Refuses ones that clash."""

    def select(self, task: str, items: Sequence[Item]) -> list[Selection]:
        """Give each item's demonstrations. Many at once is far faster than one by one."""

    def describe(self, only: Container[str] | None = None) -> dict[str, str]:
        """Give the signature's fields for all that decides them, or `only` those."""


@dataclass(frozen=True)
class Brought:
    """Each item's own demonstrations, or none if the run is zero-shot."""

    budget: Budget

    def options_read(self) -> Collection[str]:
        return ()

    def select(self, task: str, items: Sequence[Item]) -> list[Selection]:
        is_shown = not self.budget.is_zero_shot
        return [Selection(list((is_shown and item.demonstrations) or ()), None) for item in items]

    def describe(self, only: Container[str] | None = None) -> dict[str, str]:
        return {"method": GIVEN, **self.budget.describe()}


@dataclass(frozen=True)
class Chosen:
    """The demonstrations that a method chooses from the pool, which a zero-shot run never loads."""

    source: Source
    spec: RunSpec
    strategy: Strategy

    @property
    def budget(self) -> Budget:
        return self.strategy.budget

    @functools.cached_property
    def engine(self) -> Engine:
        data = self.source.data
        return Engine(data.pool, self.strategy, keep_models=False, withholds_twins=data.is_users)

    def options_read(self) -> Collection[str]:
        self.strategy.check()
        return self.strategy.options_read()

    def select(self, task: str, items: Sequence[Item]) -> list[Selection]:
        if self.budget.is_zero_shot:
            return [Selection([], None)] * len(items)
        wheres = [allowed_for(item, self.source, self.spec) for item in items]
        selections = self.engine.select([item.example.input for item in items], wheres)
        log_origin(task, self.engine.counts)
        return selections

    def describe(self, only: Container[str] | None = None) -> dict[str, str]:
        if self.budget.is_zero_shot:
            return {"method": self.strategy.method.name, **self.budget.describe()}
        is_needed = only is None and self.source.data.is_users
        return self.engine.describe(only) | (self._effects_of_the_data if is_needed else {})

    @functools.cached_property
    def _effects_of_the_data(self) -> dict[str, str]:
        """The signature's fields for the rules that change prompts only on some data."""
        pool = self.source.data.pool
        inputs = [item.example.input for item in self.source.data.items]
        is_mixed = pool.rule is find_words_or_characters
        is_split = is_mixed and any(spaced(text) != text for text in (*inputs, *pool.inputs))
        return {
            **({"unspaced": "split"} if is_split else {}),
            **({"twins": "withheld"} if any(map(pool.twins_of, inputs)) else {}),
        }


def allowed_for(item: Item, source: Source, spec: RunSpec) -> Where | None:
    """Give the test for the examples that an item may be shown, or None if it may see all."""
    is_restricted = spec.pool.same_context and "same_context" in source.options_read
    return has_setting(setting_of(item.example)) if is_restricted else None


def demonstrations_for(source: Source, spec: RunSpec, plugins: Plugins) -> Demonstrations:
    """Take the items' own demonstrations if they bring some, and else let the method choose."""
    if not source.brings_demonstrations:
        return Chosen(source, spec, Strategy(spec.selection, plugins))
    if spec.selection.method != GIVEN or spec.selection.shots > 1:
        raise UserError(
            f"{spec.test.split}: its items bring their own demonstrations, so the method must be "
            f"{GIVEN} and num_fewshot 1, or 0 to hide them."
        )
    return Brought(Budget(spec.selection.shots))
