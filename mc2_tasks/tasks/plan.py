"""A task without lm-eval: its items, their demonstrations, prompts and scores, its signature."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import (
    Example,
    Item,
    context_of,
    effective_items,
    fingerprint,
    first_id,
    in_standard_order,
)
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.identity import role_of
from mc2_tasks.core.options import DEFAULT_SEED, METADATA_PREFIX, options_with_role
from mc2_tasks.core.pool import Where, has_context
from mc2_tasks.core.primitives import find_words_or_characters, spaced
from mc2_tasks.core.roles import AFTER_SELECTION, Role
from mc2_tasks.core.signature import Signature
from mc2_tasks.data.relabelling import Renaming
from mc2_tasks.prompts.format import Messages, instruction_in_user_turn, worked
from mc2_tasks.prompts.limit import PromptLimit, Render
from mc2_tasks.results.replay import Replay
from mc2_tasks.scoring.thinking import Thinking
from mc2_tasks.selection.engine import Engine, Selection
from mc2_tasks.selection.methods import GIVEN
from mc2_tasks.selection.strategy import Strategy
from mc2_tasks.tasks.grading import Grade
from mc2_tasks.tasks.notices import log_origin, log_prompts, log_repeats
from mc2_tasks.tasks.prompted import PromptedItem
from mc2_tasks.tasks.source import Source


class Plan:
    """What the lm-eval task and the commands both run. The pool loads when first needed."""

    def __init__(
        self,
        name: str,
        source: Source,
        strategy: Strategy,
        shots: int = 1,
        seed: int | None = DEFAULT_SEED,
    ) -> None:
        self.name, self.source, self.strategy = name, source, strategy
        self.options, self.shots, self.seed = strategy.options, shots, seed
        self.budget = strategy.budget(shots)
        self._require_fitting_method()
        self._selections: dict[Item, Selection] = {}
        folder = self.options.selections
        self._replay = None if folder is None else Replay(folder, name)
        if self._replay is None:
            strategy.check()
            self.limit = PromptLimit(self.options.max_prompt_tokens, self.options.tokenizer)
        else:
            self.limit = self._replay.limit(self.options)
        self._warn_of_unused_options()

    @property
    def items(self) -> Sequence[Item]:
        return self.source.data.items

    def under(self, shots: int | None, seed: int | None) -> "Plan":
        """The same task with another few-shot seed and, if given, shots for each primitive."""
        shots = self.shots if shots is None else shots
        if (shots, seed) == (self.shots, self.seed):
            return self
        return Plan(self.name, self.source, self.strategy, shots, seed)

    def select(self, items: Sequence[Item]) -> None:
        """Choose all these items' demonstrations in one batch, which is far faster than singly."""
        self.limit.describe()  # loads the tokenizer, so that a wrong name fails before long work
        if self._replay:
            self._replay.require(self._fixed_by_this_run())
            self._replay.require_items(items)
        self._selections_for(items)
        if "engine" in vars(self):
            log_origin(self.name, self.engine.counts)

    def prompt(self, item: Item, render: Render | None = None) -> PromptedItem:
        """An item's prompt: as a base model gets it, or as `render` lays it out."""
        render = render or self.source.layout.text
        (selection,) = self._selections_for([item])
        renaming = self.source.relabelling.of(item) if self.source.relabelling else None
        query, chosen = self._to_show(item, selection.examples, renaming)
        dropped = self.limit.excess(chosen, query, render)
        return PromptedItem(item, selection, render(chosen[dropped:], query), dropped, renaming)

    def prompts(self, items: Sequence[Item], *, chat: bool = False) -> list[PromptedItem]:
        """Every item's prompt. With `chat`, its messages too, and they must fit the limit."""
        log_repeats(self.name, items)
        self.select(items)
        prompted = [self._chat_prompt(item) if chat else self.prompt(item) for item in items]
        log_prompts(self.name, self.source, self.budget, prompted)
        return prompted

    def score(self, item: Item, reply: str | None, thinking: Thinking | None = None) -> Grade:
        """Score a reply to an item. A caller that has seen the prompt may pass `thinking`."""
        end = self.options.thinking_end
        return self.source.grader.score(item, reply, thinking or Thinking(bool(end), end))

    def signature(self, items: Sequence[Item], **of_the_run: str | None) -> Signature:
        """What a score on these items means. `of_the_run` has fields that only the caller knows."""
        examples = in_standard_order(item.example for item in items)
        is_likelihood = self.options.mode == "likelihood"
        mode = {"mode": self.options.mode} if is_likelihood else {}
        tested = {**self.source.tested, **mode, "items": fingerprint(examples)}
        thinking_end = None if is_likelihood else self.options.thinking_end
        chosen = self._replay.signature.how if self._replay else self._describe_selection()
        of_the_source = self.source.describe(self.budget)
        # One selection file serves all values of what takes effect after selection.
        later = {*of_the_source, *(name for name in chosen if role_of(name) in AFTER_SELECTION)}
        how = {
            **{name: value for name, value in chosen.items() if name not in later},
            **of_the_source,
            **self.limit.describe(),
            "prompt": self.options.prompt if self.source.steps else None,
            "thinking_end": thinking_end and digest(thinking_end)[:8],
            **of_the_run,
        }
        return Signature(tested, {name: value for name, value in how.items() if value is not None})

    def facts(self, items: Sequence[Item]) -> dict[str, object]:
        """What a report needs to know of a run besides its signature, even with no sample log."""
        repeats = Counter(first_id(item.id) for item in items).values()
        origin = self.source.data.origin
        return {
            **({"data": origin.name, "rows": origin.rows} if origin else {}),
            "distinct_items": len(repeats),
            "effective_items": effective_items(repeats),
            "usual_max_gen_toks": [self.source.room(chat=chat) for chat in (False, True)],
        }

    def novelty(self, item: Item) -> dict[str, list[str]]:
        """For the sample log: the gold's compounds that the pool lacks, where that is known."""
        # A zero-shot run does not load the pool.
        unseen = {} if self.budget.is_zero_shot else self.source.data.unseen_compounds
        return {"unseen_compounds": unseen[item.id]} if item.id in unseen else {}

    def exported_signature(self, items: Sequence[Item], *, chat: bool) -> Signature:
        """The signature of exported prompts."""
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
            messages = self.source.layout.messages(demonstrations, query)
            is_moved = self.options.instruction_role == "user"
            return instruction_in_user_turn(messages) if is_moved else messages

        chat = self.prompt(item, render)
        query, shown = self._to_show(item, chat.shown, chat.renaming)
        return replace(chat, prompt=self.source.layout.text(shown, query), messages=chat.prompt)

    @functools.cached_property
    def engine(self) -> Engine:
        """What chooses the demonstrations. Making it loads the pool."""
        pool = self.source.data.pool
        return Engine(
            pool,
            self.strategy,
            self.budget,
            self.seed,
            keep_models=False,
            withholds_twins=self.source.data.is_users,
        )

    def _selections_for(self, items: Sequence[Item]) -> list[Selection]:
        if self.budget.is_zero_shot:
            return [Selection([], None)] * len(items)
        for item in items:
            if item.demonstrations is not None:
                self._selections[item] = Selection(list(item.demonstrations), None)
        if new := [item for item in items if item not in self._selections]:
            wheres = [self._where(item) for item in new]
            if self._replay:
                chosen = self._replay.select(new, self.source.data.pool, wheres)
            else:
                chosen = self.engine.select([item.example.input for item in new], wheres)
            self._selections.update(zip(new, chosen, strict=True))
        return [self._selections[item] for item in items]

    def _where(self, item: Item) -> Where | None:
        is_restricted = self.options.same_context and "same_context" in self.source.options_read
        return has_context(context_of(item.example)) if is_restricted else None

    def _describe_selection(self, only: set[str] | None = None) -> dict[str, str]:
        if self.budget.is_zero_shot or self.strategy.method is GIVEN:
            return {"method": self.strategy.method.name, **self.budget.describe()}
        return self.engine.describe(only) | (self._effects_of_the_data if only is None else {})

    @functools.cached_property
    def _effects_of_the_data(self) -> dict[str, str]:
        """The signature's fields for the rules that change prompts only on some data."""
        if not self.source.data.is_users:
            return {}
        pool, inputs = self.source.data.pool, [item.example.input for item in self.items]
        is_mixed = pool.rule is find_words_or_characters
        is_split = is_mixed and any(spaced(text) != text for text in (*inputs, *pool.inputs))
        return {
            **({"unspaced": "split"} if is_split else {}),
            **({"twins": "withheld"} if any(map(pool.twins_of, inputs)) else {}),
        }

    def _fixed_by_this_run(self) -> dict[str, str | None]:
        """What a replayed file must agree with. Options that were not given are the file's."""
        always = ("method", "pool", "seed", "parameters")
        return {
            **{name: self.source.tested.get(name) for name in ("split", "part")},
            **self.source.describe(self.budget),
            **self._describe_selection({*always, *self.budget.describe(), *self.options.given}),
        }

    def _require_fitting_method(self) -> None:
        is_given = self.strategy.method is GIVEN
        if self.source.brings_demonstrations and not (is_given and self.shots <= 1):
            raise UserError(
                f"{self.name}: its items bring their own demonstrations, so the method must be "
                f"{GIVEN.name} and num_fewshot 1, or 0 to hide them."
            )
        if is_given and not self.source.brings_demonstrations:
            raise UserError(f"{self.name}: the method {GIVEN.name} is only for mc2_fresh.")

    def _warn_of_unused_options(self) -> None:
        read = {
            "selections",
            "prebuilt",
            "mode",
            "max_prompt_tokens",
            "same_model",
            *self.source.options_read,
        }
        read |= {
            *options_with_role(Role.STEPS, Role.ADAPTATION, Role.NAME),
            *self.strategy.options_read(),
        }
        if unused := sorted(self.options.given.keys() - read):
            names = ", ".join(METADATA_PREFIX + name for name in unused)
            warn_once(f"{self.name} does not use {names}")
