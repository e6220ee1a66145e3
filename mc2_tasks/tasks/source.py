"""All of a task but its selection method: data, how that is shown, and how replies are scored."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example, Item
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.options import Options
from mc2_tasks.core.signature import task_version
from mc2_tasks.data.benchmarks import custom, fresh, titles_where
from mc2_tasks.data.benchmarks.benchmark import Benchmark, Steps
from mc2_tasks.data.relabelling import ROOM_FACTOR, Relabelling
from mc2_tasks.prompts import format as formats
from mc2_tasks.tasks.data import Data, SplitData, find_split
from mc2_tasks.tasks.fresh_data import FreshData
from mc2_tasks.tasks.grading import Grader, ScorerGrader, find_scorer


class Layout(Protocol):
    """Joins demonstrations and a query: our `PromptFormat`, or the templates of a task's YAML."""

    def text(self, demonstrations: Sequence[Example], query: Example) -> str: ...

    def messages(self, demonstrations: Sequence[Example], query: Example) -> formats.Messages: ...


@dataclass(frozen=True)
class Source:
    """The parts that sibling tasks share, whichever method chooses their demonstrations."""

    data: Data
    layout: Layout
    grader: Grader
    tested: Mapping[str, str]  # its fields in that half of the signature
    answer_tokens: int
    prose_tokens: int = 0  # further room for a chat model
    relabelling: Relabelling | None = None
    steps: Steps | None = None  # if demonstrations are to show them
    wording: Mapping[str, str | None] = field(default_factory=dict)  # digests, for the signature
    options_read: Collection[str] = ()
    heading: str = ""  # the instruction as it starts a prompt
    # Only where items bring their own demonstrations: how those lead to an item's answer.
    explain: Callable[[Item], Iterable[str]] | None = None

    @property
    def brings_demonstrations(self) -> bool:
        return self.explain is not None

    def room(self, *, chat: bool) -> int:
        """The number of tokens that a model may generate."""
        return self.answer_tokens + (self.prose_tokens if chat else 0)

    def describe(self, budget: Budget) -> dict[str, str | None]:
        """Its fields in the `how` half of the signature. None is a default, and is left out."""
        return {"instruction": None, **self.data.describe(budget), **self.wording}


def split_source(name: str, options: Options) -> Source:
    """One of this package's splits, or the user's files, under these options."""
    if name in fresh.SPLITS:
        return _fresh_source(name, options)
    split, is_dev = find_split(name, options), options.part == "dev"
    split, benchmark = (
        split.on_development_set(options.test_size) if is_dev else split,
        split.benchmark,
    )
    room, relabelling, steps = benchmark.answer_tokens, None, None
    read = ["part", "test_size", "instruction", "augment", "relabel"]
    if options.relabel != "none":
        relabelling = Relabelling(split, options.relabel, options.relabel_seed)
        room, read = room * ROOM_FACTOR, [*read, "relabel_seed"]
    if options.prompt == "steps":
        steps = require_steps("prompt=steps", name, benchmark, options)
        room *= formats.STEPS_ROOM_FACTOR
    is_reworded = options.instruction != Options.instruction
    return Source(
        SplitData(split, options),
        prompt_format(options),
        ScorerGrader(replace(find_scorer(benchmark.name), has_steps=bool(steps)), relabelling),
        tested={
            "version": task_version(
                benchmark.syntax.version,
                is_custom=name == custom.NAME,
                is_likelihood=options.mode == "likelihood",
            ),
            "split": name,
            "scorer": benchmark.name,
            **({"part": options.part} if is_dev else {}),
            **(relabelling.describe() if relabelling else {}),
        },
        answer_tokens=room,
        prose_tokens=formats.CHAT_EXTRA_TOKENS,
        relabelling=relabelling,
        steps=steps,
        wording={"instruction": digest(options.instruction)[:8] if is_reworded else None},
        options_read=[*read, *custom.OPTIONS] if name == custom.NAME else read,
        heading=prompt_format(options).heading,
    )


def _fresh_source(name: str, options: Options) -> Source:
    if options.prompt == "steps":
        require_steps("prompt=steps", name, fresh.FRESH, options)
    level, is_reworded = fresh.SPLITS[name], options.instruction != Options.instruction
    data = FreshData(level, options)
    layout = formats.PromptFormat(options.instruction if is_reworded else fresh.INSTRUCTION)
    return Source(
        data,
        layout,
        ScorerGrader(find_scorer(fresh.NAME)),
        tested={
            "version": task_version(
                fresh.FRESH.syntax.version,
                is_custom=False,
                is_likelihood=options.mode == "likelihood",
            ),
            "split": name,
            "scorer": fresh.NAME,
            **({"part": options.part} if options.part == "dev" else {}),
            "fresh_seed": fresh.seed_name(options.fresh_seed),
        },
        answer_tokens=fresh.TOKENS_A_SYMBOL * level.longest + custom.SPARE_TOKENS,
        prose_tokens=formats.CHAT_EXTRA_TOKENS,
        wording={"instruction": digest(options.instruction)[:8] if is_reworded else None},
        options_read=["part", "test_size", "instruction", "fresh_seed"],
        heading=layout.heading,
        explain=data.explain,
    )


def prompt_format(options: Options) -> formats.PromptFormat:
    """The standard format. Worked steps have their own instruction, unless the user gave one."""
    asks_for_steps = options.prompt == "steps" and options.instruction == Options.instruction
    return formats.PromptFormat(
        formats.STEPS_INSTRUCTION if asks_for_steps else options.instruction
    )


def require_steps(feature: str, split: str, benchmark: Benchmark | None, options: Options) -> Steps:
    """The benchmark's way to break an input into parts, for a `feature` that needs one."""
    if options.augment == "geca":
        raise UserError(f"{feature} cannot go with augment=geca, whose examples may be wrong.")
    if benchmark is None or benchmark.steps is None:
        raise UserError(
            f"{feature} needs a grammar that gives an input's parts, which {split} lacks. "
            f"It works on {titles_where(lambda one: one.steps)}."
        )
    if options.mode == "likelihood":
        raise UserError(f"{feature} needs the model to write its steps: leave mode out.")
    return benchmark.steps
