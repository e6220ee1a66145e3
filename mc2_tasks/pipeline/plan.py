"""A task without lm-eval: its items, their demonstrations, their prompts and its signature."""

import functools
from collections.abc import Callable, Sequence

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import warn_once
from mc2_tasks.core.examples import Example, Item, fingerprint, in_standard_order
from mc2_tasks.core.options import METADATA_PREFIX
from mc2_tasks.core.signature import Signature
from mc2_tasks.pipeline.coverage import uncovered
from mc2_tasks.pipeline.engine import Engine, Selection
from mc2_tasks.pipeline.replay import Replay
from mc2_tasks.pipeline.selection_file import PromptedItem
from mc2_tasks.pipeline.source import Source
from mc2_tasks.pipeline.strategy import Strategy

Render = Callable[[Sequence[Example], Example], str]  # (demonstrations, query) -> prompt


class Plan:
    """What lm-eval's adapters and the commands both run. The pool loads when first needed."""

    def __init__(
        self, name: str, source: Source, strategy: Strategy, budget: Budget, seed: int | None
    ) -> None:
        self.name, self.source, self.budget, self.seed = name, source, budget, seed
        self._strategy = strategy
        self._selections: dict[str, Selection] = {}  # by input
        folder = strategy.options.selections
        self._replay = None if folder is None else Replay(folder, name)
        if self._replay is None:
            strategy.check()
        self._warn_of_unused_options()

    def select(self, items: Sequence[Item]) -> None:
        """Choose all these items' demonstrations in one batch, and log what the data lack."""
        inputs = [item.example.input for item in items]
        if self._replay:
            self._replay.require(self._fixed_by_this_run())
            self._replay.require_items([item.example for item in items])
        selections = self._selections_for(inputs)
        if not self.budget.is_zero_shot:
            self._warn_of_data(inputs, selections)

    def prompt(self, item: Item, render: Render | None = None) -> PromptedItem:
        """An item's prompt: as a base model gets it, or as `render` lays it out."""
        (selection,) = self._selections_for([item.example.input])
        prompt = (render or self.source.prompt)(selection.examples, item.example)
        return PromptedItem(item, selection, prompt)

    def prompts(self, items: Sequence[Item]) -> list[PromptedItem]:
        """`select`, and then each item's `prompt`."""
        self.select(items)
        return [self.prompt(item) for item in items]

    def signature(self, items: Sequence[Item]) -> Signature:
        """What a score on these items means."""
        examples = in_standard_order(item.example for item in items)
        tested = {**self.source.tested, "items": fingerprint(examples)}
        if self._replay:
            return Signature(tested, self._replay.signature.how)
        how = {**self._describe_selection(), **self.source.describe(self.budget)}
        return Signature(tested, {name: value for name, value in how.items() if value is not None})

    @functools.cached_property
    def _engine(self) -> Engine:
        return Engine(self.source.pool, self._strategy, self.budget, self.seed, keep_models=False)

    def _selections_for(self, inputs: Sequence[str]) -> list[Selection]:
        if self.budget.is_zero_shot:
            return [Selection([], None)] * len(inputs)
        if new := [text for text in inputs if text not in self._selections]:
            replay = self._replay
            chosen = replay.select(new, self.source.pool) if replay else self._engine.select(new)
            self._selections.update(zip(new, chosen, strict=True))
        return [self._selections[text] for text in inputs]

    def _describe_selection(self, only: set[str] | None = None) -> dict[str, str]:
        if self.budget.is_zero_shot:
            return {"method": self._strategy.method.name, **self.budget.describe()}
        return self._engine.describe(only)

    def _fixed_by_this_run(self) -> dict[str, str | None]:
        """What a replayed file must agree with. Options that were not given are the file's."""
        wanted = {"method", "pool", "seed", *self.budget.describe(), *self._strategy.options.given}
        return {
            **{name: self.source.tested[name] for name in ("version", "split")},
            **{k: v for k, v in self.source.describe(self.budget).items() if k != "train"},
            **self._describe_selection(only=wanted),
        }

    def _warn_of_unused_options(self) -> None:
        read = {"selections", *self._strategy.options_read(), *self.source.options_read}
        if unused := sorted(self._strategy.options.given.keys() - read):
            names = ", ".join(METADATA_PREFIX + name for name in unused)
            warn_once(f"{self.name} does not use {names}")

    def _warn_of_data(self, inputs: Sequence[str], selections: Sequence[Selection]) -> None:
        split = self.source.tested["split"]
        if seen := sum(bool(self.source.pool.with_input(text)) for text in inputs):
            warn_once(
                f"{split}: {seen} of {len(inputs)} test inputs also occur in the pool "
                "(an item is never shown its own input)"
            )
        pairs = zip(inputs, selections, strict=True)
        gaps = [uncovered(text, selection.examples, self.source.rule) for text, selection in pairs]
        if lacking := sum(map(bool, gaps)):
            some = sorted({primitive for gap in gaps for primitive in gap})[:5]
            warn_once(
                f"{split}: {lacking} of {len(inputs)} items have a primitive that no "
                f"demonstration covers, such as {', '.join(map(repr, some))}"
            )
