"""A task without lm-eval: its items, their demonstrations, prompts and scores."""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import warn_once
from mc2_tasks.core.examples import (
    Example,
    Item,
    cluster_of,
    effective_items,
    fingerprint,
    first_id,
    in_standard_order,
)
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.options import as_metadata, options_of, unusual_options
from mc2_tasks.core.spec import RunSpec
from mc2_tasks.prompts.format import Messages, instruction_in_user_turn, worked
from mc2_tasks.prompts.limit import PromptLimit, Render
from mc2_tasks.scoring.scorer import Grade
from mc2_tasks.scoring.thinking import Thinking
from mc2_tasks.selection.engine import Selection
from mc2_tasks.selection.strategy import Plugins
from mc2_tasks.tasks.demonstrations import Demonstrations, demonstrations_for
from mc2_tasks.tasks.notices import log_prompts, log_repeats
from mc2_tasks.tasks.prompted import PromptedItem
from mc2_tasks.tasks.source import Source

_ALWAYS_READ = {"selections", "prebuilt", "mode", *options_of("prompt", "model", "decoding")}


@dataclass(frozen=True, eq=False)
class Plan:
    """What the lm-eval task and the commands both run. The pool loads when first needed."""

    name: str
    spec: RunSpec
    source: Source
    plugins: Plugins = field(default_factory=Plugins)
    provider: Callable[[Source, RunSpec, Plugins], Demonstrations] = demonstrations_for
    _selections: dict[Item, Selection] = field(default_factory=dict, init=False, repr=False)

    @functools.cached_property
    def demonstrations(self) -> Demonstrations:
        return self.provider(self.source, self.spec, self.plugins)

    @functools.cached_property
    def limit(self) -> PromptLimit:
        return PromptLimit(self.spec.prompt)

    @property
    def items(self) -> Sequence[Item]:
        return self.source.data.items

    @property
    def budget(self) -> Budget:
        return self.demonstrations.budget

    def under(self, shots: int | None, seed: int | None) -> "Plan":
        """Give the same task with another few-shot seed and, if given, shots for each primitive."""
        shots = self.spec.selection.shots if shots is None else shots
        spec = self.spec.with_values(shots=shots, seed=seed)
        return self if spec == self.spec else replace(self, spec=spec)

    def check(self, excused: Collection[str] = ()) -> None:
        """Refuse options that clash, and name those that have no effect unless `excused`."""
        read = {*_ALWAYS_READ, *self.source.options_read, *self.demonstrations.options_read()}
        unused = sorted(unusual_options(self.spec).keys() - read - set(excused))
        if unused:
            warn_once(f"{self.name} does not use {', '.join(as_metadata(dict.fromkeys(unused)))}")

    def select(self, items: Sequence[Item]) -> None:
        """Find all these items' demonstrations in one batch, which is far faster than singly."""
        self.limit.describe()  # loads the tokenizer, so that a wrong name fails before long work
        new = [item for item in items if item not in self._selections]
        if new:
            self._selections.update(
                zip(new, self.demonstrations.select(self.name, new), strict=True)
            )

    def fitted(self, item: Item, render: Render) -> PromptedItem:
        """Give an item its demonstrations: as many as keep what `render` makes within the limit."""
        self.select([item])
        renaming = self.source.relabelling.of(item) if self.source.relabelling else None
        whole = PromptedItem(item, self._selections[item], renaming=renaming)
        return replace(whole, dropped=self.limit.excess(*self.to_show(whole), render))

    def to_show(self, prompted: PromptedItem) -> tuple[list[Example], Example]:
        """Give the demonstrations and the query, relabelled and with worked steps if asked."""
        show, steps = prompted.as_shown, self.source.steps
        shown = [
            worked(list(map(show, steps(e.input)))) if steps else show(e) for e in prompted.shown
        ]
        return shown, show(prompted.item.example)

    def prompt(self, item: Item, *, chat: bool = False) -> PromptedItem:
        """Give an item's prompt. With `chat`, its messages too, and they must fit the limit."""
        prompted = self.fitted(item, self._messages if chat else self.source.layout.text)
        parts = self.to_show(prompted)
        messages = self._messages(*parts) if chat else None
        return replace(prompted, prompt=self.source.layout.text(*parts), messages=messages)

    def prompts(self, items: Sequence[Item], *, chat: bool = False) -> list[PromptedItem]:
        """Give every item's prompt, and log what a user should know about them."""
        log_repeats(self.name, items)
        self.select(items)
        prompted = [self.prompt(item, chat=chat) for item in items]
        log_prompts(self.name, self.source, self.budget, prompted)
        return prompted

    def score(self, item: Item, reply: str | None, thinking: Thinking | None = None) -> Grade:
        """Score a reply to an item. A caller that has seen the prompt may pass `thinking`."""
        end = self.spec.decoding.thinking_end
        return self.source.grader.score(item, reply, thinking or Thinking(bool(end), end))

    def signed(self, items: Sequence[Item], **of_the_run: str | None) -> RunSpec:
        """Complete the spec for a run on these items. `of_the_run` is what the caller knows."""
        is_likelihood = self.spec.test.mode == "likelihood"
        thinking_end = None if is_likelihood else self.spec.decoding.thinking_end
        fields = {
            **self.source.tested,
            "mode": "likelihood" if is_likelihood else None,
            "items": fingerprint(in_standard_order(item.example for item in items)),
            **self.demonstrations.describe(),
            **self.source.describe(self.budget),
            **self.limit.describe(),
            "prompt": "steps" if self.source.steps else None,
            "thinking_end": thinking_end and digest(thinking_end)[:8],
            **of_the_run,
        }
        return replace(self.spec, signed={k: v for k, v in fields.items() if v is not None})

    def signed_for_export(self, items: Sequence[Item], *, chat: bool) -> RunSpec:
        """Complete the spec for prompts that are written to a file."""
        is_moved = chat and self.spec.prompt.instruction_role == "user"
        return self.signed(items, instruction_role="user" if is_moved else None)

    def facts(self, items: Sequence[Item]) -> dict[str, object]:
        """Give what a report needs to know of a run besides its signature, even with no log."""
        origin = self.source.data.origin
        return {
            **({"data": origin.name, "rows": origin.rows} if origin else {}),
            "distinct_items": len({first_id(item.id) for item in items}),
            "effective_items": effective_items([*Counter(map(cluster_of, items)).values()]),
            "usual_max_gen_toks": [self.source.room(chat=chat) for chat in (False, True)],
        }

    def novelty(self, item: Item) -> dict[str, list[str]]:
        """Give, for the sample log, the gold's compounds that the pool lacks, if that is known."""
        unseen = {} if self.budget.is_zero_shot else self.source.data.unseen_compounds
        return {"unseen_compounds": unseen[item.id]} if item.id in unseen else {}

    def _messages(self, demonstrations: Sequence[Example], query: Example) -> Messages:
        messages = self.source.layout.messages(demonstrations, query)
        is_moved = self.spec.prompt.instruction_role == "user"
        return instruction_in_user_turn(messages) if is_moved else messages
