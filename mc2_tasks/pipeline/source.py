"""Where a plan gets its data, its prompts' layout and its scoring."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Protocol

from mc2_tasks.benchmarks import all_splits, custom
from mc2_tasks.benchmarks.benchmark import Split
from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Example, Item, make_items
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.options import Options
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.primitives import PrimitiveRule, find_characters
from mc2_tasks.core.signature import TASK_VERSION
from mc2_tasks.pipeline.scorers import find_scorer
from mc2_tasks.prompting.format import (
    LABELS,
    STEPS_INSTRUCTION,
    STEPS_ROOM_FACTOR,
    Messages,
    PromptFormat,
)
from mc2_tasks.prompting.relabelling import ROOM_FACTOR, Relabelling
from mc2_tasks.scoring.scorer import Answer, Swap
from mc2_tasks.scoring.syntax import MAX_ANSWER_CHARACTERS
from mc2_tasks.scoring.thinking import Thinking

Steps = Callable[[str], Sequence[Example]]


class Source(Protocol):
    """One of this package's splits, or a user's own lm-eval task."""

    rule: PrimitiveRule
    tested: Mapping[str, str]  # its fields in that half of the signature
    options_read: set[str]
    relabelling: Relabelling | None
    steps: Steps | None  # if demonstrations are to show them
    caution: str  # for whoever writes its items to a file

    @property
    def items(self) -> Sequence[Item]: ...

    @property
    def pool(self) -> Pool: ...

    def describe(self, budget: Budget) -> dict[str, str | None]:
        """Its fields in the signature's other half. None is a default, and is left out."""

    def query_for(self, text: str) -> Example:
        """An example with this input, for a prompt that is not a test item's."""

    def prompt(self, demonstrations: Sequence[Example], query: Example) -> str:
        """As a base model gets it."""

    def messages(self, demonstrations: Sequence[Example], query: Example) -> Messages:
        """As a chat model gets it."""

    def room(self, *, chat: bool) -> int:
        """The number of tokens that a model may generate."""

    def score(self, items: Sequence[Item], replies: Sequence[str | None]) -> dict[str, float]:
        """Each metric over these items."""


class SplitSource:
    """One of this package's splits, or the user's files, under the data options."""

    def __init__(self, name: str, options: Options) -> None:
        self._options = options
        split, is_dev = find_split(name, options), options.part == "dev"
        self._plain_split = self._split = split.on_development_set() if is_dev else split
        if options.augment != "none":
            from mc2_tasks.augment.augment import augmented_split

            self._split = augmented_split(self._plain_split, options.augment)
        benchmark = self._split.benchmark
        self.relabelling: Relabelling | None = None
        if options.relabel != "none":
            self.relabelling = Relabelling(self._plain_split, options.relabel, options.relabel_seed)
        room = benchmark.answer_tokens * (ROOM_FACTOR if self.relabelling else 1)
        self.steps: Steps | None = None
        instruction = options.instruction
        if options.prompt == "steps":
            if options.augment == "geca":
                raise UserError(
                    "prompt=steps cannot go with augment=geca, whose rows may be wrong."
                )
            self.steps, room = self.require_steps("prompt=steps"), room * STEPS_ROOM_FACTOR
            instruction = STEPS_INSTRUCTION if instruction == Options.instruction else instruction
        self.format = PromptFormat(instruction, room)
        self.scorer = replace(find_scorer(benchmark.name), has_steps=bool(self.steps))
        self.rule = benchmark.primitives
        self.tested: Mapping[str, str] = {
            "version": str(TASK_VERSION),
            "split": name,
            "scorer": benchmark.name,
            **({"part": options.part} if is_dev else {}),
            **(self.relabelling.describe() if self.relabelling else {}),
        }
        self.caution = benchmark.caution
        self.options_read = {"part", "test_size", "instruction", "augment", "relabel"}
        self.options_read.update(["relabel_seed"] if self.relabelling else [])
        if name == custom.NAME:
            self.options_read.update(custom.OPTIONS)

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
        return self._split.pool()

    def describe(self, budget: Budget) -> dict[str, str | None]:
        instruction, augment = self._options.instruction, self._options.augment
        is_augmented = augment != "none" and not budget.is_zero_shot
        return {
            "instruction": None if instruction == Options.instruction else digest(instruction)[:8],
            "primitives": "characters" if self.rule is find_characters else None,
            "augment": augment if is_augmented else None,
            # The grown pool alone would not tell a report which plain runs to pair this one with.
            "train": self._plain_split.pool().identity if is_augmented else None,
        }

    def query_for(self, text: str) -> Example:
        return Example(text, "")

    def prompt(self, demonstrations: Sequence[Example], query: Example) -> str:
        return self.format.text(demonstrations, query)

    def messages(self, demonstrations: Sequence[Example], query: Example) -> Messages:
        return self.format.messages(demonstrations, query)

    def room(self, *, chat: bool) -> int:
        return self.format.room(chat=chat)

    def require_steps(self, feature: str) -> Steps:
        """The benchmark's way to break an input into parts, for a `feature` that needs one."""
        if (steps := self._split.benchmark.steps) is None:
            able = dict.fromkeys(
                s.benchmark.title for s in all_splits().values() if s.benchmark.steps
            )
            raise UserError(
                f"{feature} needs a grammar that gives an input's parts, which {self._split.name} "
                f"lacks. It works on {', '.join(able)}."
            )
        if self._options.mode == "likelihood":
            raise UserError(f"{feature} needs the model to write its steps: leave mode out.")
        return steps

    def swap(self, item: Item) -> Swap:
        """What turns the symbols of a reply to this item back into the benchmark's own."""
        return self.relabelling.of(item).swap if self.relabelling else str

    def read(self, item: Item, reply: str | None, thinking: Thinking | None = None) -> Answer:
        """The answer in a reply to an item. `thinking` is for a caller that has seen the prompt."""
        end = self._options.thinking_end
        return self.scorer.read(reply, thinking or Thinking(bool(end), end), self.swap(item))

    def score(self, items: Sequence[Item], replies: Sequence[str | None]) -> dict[str, float]:
        answers = list(map(self.read, items, replies))
        scores = [
            self.scorer.score(answer, item.example.target)
            for item, answer in zip(items, answers, strict=True)
        ]
        return {metric: fmean(one[metric] for one in scores) for metric in scores[0]}


def find_split(name: str, options: Options, *, needs_test: bool = True) -> Split:
    """One of this package's splits, or for `custom` the user's."""
    if name == custom.NAME:
        check = functools.partial(_fault_in_gold, options.scorer)
        return custom.custom_split(options, check, needs_test=needs_test)
    splits = all_splits()
    if name not in splits:
        raise UserError(f"{name} is not a split. Use {', '.join(splits)} or custom.")
    return splits[name]


def _fault_in_gold(scorer: str, gold: str) -> str | None:
    """A gold that no reply could match would lower the score in silence."""
    if LABELS.input_line().search(gold):
        return f"has a line that starts with '{LABELS.input}:', which is where replies are cut"
    if not find_scorer(scorer).accepts(gold):
        return (
            f"is not an answer that scorer={scorer} can parse, "
            f"in at most {MAX_ANSWER_CHARACTERS} characters"
        )
    return None
