"""A task without lm-eval: its items, their demonstrations, their prompts and its signature."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import warn_once
from mc2_tasks.core.examples import Example, Item, fingerprint, in_standard_order
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.options import METADATA_PREFIX, Role, options_with_role
from mc2_tasks.core.signature import Signature
from mc2_tasks.pipeline.engine import Engine, Selection
from mc2_tasks.pipeline.notices import tell_of_prompts
from mc2_tasks.pipeline.replay import Replay
from mc2_tasks.pipeline.selection_file import PromptedItem
from mc2_tasks.pipeline.source import Source
from mc2_tasks.pipeline.strategy import Strategy
from mc2_tasks.prompting.format import Messages, instruction_in_user_turn, worked
from mc2_tasks.prompting.limit import PromptLimit, Render
from mc2_tasks.prompting.relabelling import Renaming

# They take effect after selection, so one selection file serves all their values.
_AFTER_SELECTION = {"mode", *options_with_role(Role.PROMPT)} - {"instruction"}


class Plan:
    """What lm-eval's adapters and the commands both run. The pool loads when first needed."""

    def __init__(
        self, name: str, source: Source, strategy: Strategy, budget: Budget, seed: int | None
    ) -> None:
        self.name, self.source, self.budget, self.seed = name, source, strategy.budget(budget), seed
        self._strategy, self.options = strategy, strategy.options
        self._selections: dict[str, Selection] = {}  # by input
        folder = strategy.options.selections
        self._replay = None if folder is None else Replay(folder, name)
        if self._replay is None:
            strategy.check()
            self.limit = PromptLimit(self.options.max_prompt_tokens, self.options.tokenizer)
        else:
            self.limit = self._replay.limit(self.options)
        self._warn_of_unused_options()

    def select(self, items: Sequence[Item]) -> None:
        """Choose all these items' demonstrations in one batch, which is far faster than singly."""
        self.limit.describe()  # loads the tokenizer, so that a wrong name fails before long work
        if self._replay:
            self._replay.require(self._fixed_by_this_run())
            self._replay.require_items([item.example for item in items])
        self._selections_for([item.example.input for item in items])

    def prompt(self, item: Item, render: Render | None = None) -> PromptedItem:
        """An item's prompt: as a base model gets it, or as `render` lays it out."""
        render = render or self.source.prompt
        (selection,) = self._selections_for([item.example.input])
        renaming = self.source.relabelling.of(item) if self.source.relabelling else None
        query, chosen = self._to_show(item, selection.examples, renaming)
        dropped = self.limit.excess(chosen, query, render)
        return PromptedItem(item, selection, render(chosen[dropped:], query), dropped, renaming)

    def prompts(self, items: Sequence[Item], *, chat: bool = False) -> list[PromptedItem]:
        """Every item's prompt. With `chat`, its messages too, and they must fit the limit."""
        self.select(items)
        prompted = [self._chat_prompt(item) if chat else self.prompt(item) for item in items]
        self.tell_of(prompted)
        return prompted

    def tell_of(self, prompted: Sequence[PromptedItem]) -> None:
        """Log what a user should know about a run's prompts."""
        if prompted and not self.budget.is_zero_shot:
            tell_of_prompts(self.name, self.source, prompted)

    def signature(self, items: Sequence[Item], **of_the_run: str | None) -> Signature:
        """What a score on these items means. `of_the_run` is what only its caller can know."""
        examples = in_standard_order(item.example for item in items)
        is_likelihood = self.options.mode == "likelihood"
        mode = {"mode": self.options.mode} if is_likelihood else {}
        tested = {**self.source.tested, **mode, "items": fingerprint(examples)}
        thinking_end = None if is_likelihood else self.options.thinking_end
        chosen = self._replay.signature.how if self._replay else self._describe_selection()
        how = {
            **{name: value for name, value in chosen.items() if name not in _AFTER_SELECTION},
            **({} if self._replay else self.source.describe(self.budget)),
            **self.limit.describe(),
            "prompt": self.options.prompt if self.source.steps else None,
            "thinking_end": thinking_end and digest(thinking_end)[:8],
            **of_the_run,
        }
        return Signature(tested, {name: value for name, value in how.items() if value is not None})

    def exported_signature(self, items: Sequence[Item], *, chat: bool) -> Signature:
        """That of the prompts which `prompts` gives, once they are answered elsewhere."""
        is_moved = chat and self.options.instruction_role == "user"
        return self.signature(items, instruction_role="user" if is_moved else None)

    def _to_show(
        self, item: Item, examples: Sequence[Example], renaming: Renaming | None
    ) -> tuple[Example, list[Example]]:
        """The query and the demonstrations, after any relabelling and with any worked steps."""

        def renamed(example: Example) -> Example:
            return renaming(example) if renaming else example

        if steps := self.source.steps:
            shown = [worked(list(map(renamed, steps(one.input)))) for one in examples]
            return renamed(item.example), shown
        return renamed(item.example), list(map(renamed, examples))

    def _chat_prompt(self, item: Item) -> PromptedItem:
        def render(demonstrations: Sequence[Example], query: Example) -> Messages:
            messages = self.source.messages(demonstrations, query)
            is_moved = self.options.instruction_role == "user"
            return instruction_in_user_turn(messages) if is_moved else messages

        chat = self.prompt(item, render)
        query, shown = self._to_show(item, chat.shown, chat.renaming)
        return replace(chat, prompt=self.source.prompt(shown, query), messages=chat.prompt)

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
        wanted = {
            "method",
            "pool",
            "seed",
            "parameters",
            *self.budget.describe(),
            *self._strategy.options.given,
        }
        return {
            **{name: self.source.tested.get(name) for name in ("version", "split", "part")},
            **{k: v for k, v in self.source.describe(self.budget).items() if k != "train"},
            **self._describe_selection(only=wanted),
        }

    def _warn_of_unused_options(self) -> None:
        read = {
            "selections",
            *_AFTER_SELECTION,
            *self._strategy.options_read(),
            *self.source.options_read,
        }
        if unused := sorted(self._strategy.options.given.keys() - read):
            names = ", ".join(METADATA_PREFIX + name for name in unused)
            warn_once(f"{self.name} does not use {names}")
