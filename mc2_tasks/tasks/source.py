"""All of a task but its selection method: data, how that is shown, and how replies are scored."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example, Item, annotated
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.spec import ItemSpec, PromptSpec, RunSpec
from mc2_tasks.data.benchmarks import TIERS, custom, fresh, titles_where
from mc2_tasks.data.benchmarks.benchmark import Benchmark, Steps
from mc2_tasks.data.relabelling import ROOM_FACTOR, Relabelling
from mc2_tasks.prompts import format as formats
from mc2_tasks.tasks.data import Data, SplitData, find_split
from mc2_tasks.tasks.fresh_data import FreshData
from mc2_tasks.tasks.grading import Grader, ScorerGrader
from mc2_tasks.tasks.versions import versions_of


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
    form: formats.PromptFormat = field(default_factory=lambda: formats.PromptFormat(""))
    # Only where items bring their own demonstrations: how those lead to an item's answer.
    explain: Callable[[Item], Iterable[str]] | None = None

    @property
    def brings_demonstrations(self) -> bool:
        return self.explain is not None

    def room(self, *, chat: bool) -> int:
        """Give the number of tokens that a model may generate."""
        return self.answer_tokens + (self.prose_tokens if chat else 0)

    def describe(self, budget: Budget) -> dict[str, str | None]:
        """Its fields in the `how` half of the signature. None is a default, and is left out."""
        return {"instruction": None, **self.data.describe(budget), **self.wording}


def split_source(spec: RunSpec) -> Source:
    """Make the source of one of this package's splits, or of the user's files."""
    test, name = spec.test, spec.test.split
    if name in TIERS:
        return _fresh_source(spec)
    split = find_split(spec)
    split, benchmark = (
        split.on_development_set(test) if test.part == "dev" else split,
        split.benchmark,
    )
    room, relabelling, steps = benchmark.answer_tokens, None, None
    read = ["part", "test_size", "instruction", "augment", "relabel"]
    if test.relabel != "none":
        relabelling = Relabelling(split, test.relabel, test.relabel_seed)
        room, read = room * ROOM_FACTOR, [*read, "relabel_seed"]
    if spec.prompt.prompt == "steps":
        steps = require_steps("prompt=steps", benchmark, spec)
        room *= formats.STEPS_ROOM_FACTOR
    layout, tested = formats.prompt_format(spec.prompt), _tested(test, benchmark)
    if split.databases:
        names = {annotated(example).database for example in split.test_examples()}
        tested["database"] = split.databases.identity(names)
        has_context = spec.files.context_column or (split.origin and split.origin.context_column)
        # The pool's too, which `best.json` may be asked about.
        names |= {annotated(e).database for e in split.parts.train()} & split.databases.files.keys()
        layout = layout if has_context else replace(layout, schemas=split.databases.schemas(names))
    return Source(
        SplitData(split, test, spec.pool),
        layout,
        ScorerGrader(replace(benchmark.scorer, has_steps=bool(steps)), relabelling),
        tested=tested | (relabelling.describe() if relabelling else {}),
        answer_tokens=room,
        prose_tokens=formats.CHAT_EXTRA_TOKENS,
        relabelling=relabelling,
        steps=steps,
        wording=_wording(spec.prompt),
        options_read=[*read, *custom.OPTIONS] if name == custom.NAME else read,
        form=layout,
    )


def _fresh_source(spec: RunSpec) -> Source:
    tier = TIERS[spec.test.split]
    if spec.prompt.prompt == "steps":
        require_steps("prompt=steps", tier.benchmark, spec)
    data, layout = FreshData(tier, spec.test), formats.prompt_format(spec.prompt, tier.instruction)
    return Source(
        data,
        layout,
        ScorerGrader(tier.benchmark.scorer),
        tested=_tested(spec.test, tier.benchmark)
        | {"fresh_seed": fresh.seed_name(spec.test.fresh_seed)},
        answer_tokens=tier.answer_tokens,
        prose_tokens=formats.CHAT_EXTRA_TOKENS,
        wording=_wording(spec.prompt),
        options_read=["part", "test_size", "instruction", "fresh_seed"],
        form=layout,
        explain=data.explain,
    )


def _tested(test: ItemSpec, benchmark: Benchmark) -> dict[str, str]:
    version = versions_of(replace(test, scorer=benchmark.name)).current
    part = {"part": "dev"} if test.part == "dev" else {}
    return {"version": str(version), "split": test.split, "scorer": benchmark.name, **part}


def _wording(prompt: PromptSpec) -> dict[str, str | None]:
    is_reworded = prompt.instruction not in (None, formats.INSTRUCTION)
    return {"instruction": digest(prompt.instruction)[:8] if is_reworded else None}


def require_steps(feature: str, benchmark: Benchmark | None, spec: RunSpec) -> Steps:
    """Give the benchmark's way to break an input into parts, for a `feature` that needs one."""
    if spec.pool.augment == "geca":
        raise UserError(f"{feature} cannot go with augment=geca, whose examples may be wrong.")
    if benchmark is None or benchmark.steps is None:
        raise UserError(
            f"{feature} needs a grammar that gives an input's parts, which {spec.test.split} "
            f"lacks. It works on {titles_where(lambda benchmark: benchmark.steps)}."
        )
    if spec.test.mode == "likelihood":
        raise UserError(f"{feature} needs the model to write its steps: leave mode out.")
    return benchmark.steps
