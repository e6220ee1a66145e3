"""What the rest of the package knows about a benchmark."""

import functools
import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Example, in_standard_order
from mc2_tasks.core.folders import data_dir
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.primitives import PrimitiveRule, find_primitives
from mc2_tasks.core.spec import ItemSpec
from mc2_tasks.data.files.columns import FileLayout
from mc2_tasks.data.splitting.folder import Origin
from mc2_tasks.prompts.format import LABELS
from mc2_tasks.scoring.execution.databases import Databases
from mc2_tasks.scoring.scorer import Judge, Scorer
from mc2_tasks.scoring.syntax import Syntax

TEST_SIZE = 1000  # the paper's
DRAWN_ITEMS = 200  # of each level that is drawn from a seed
SPARE_TOKENS = 16  # in a reply, for the stop sequence
DEV_SHARE = 0.2  # of the training inputs, where they must serve as the development set

Read = Callable[[], Iterable[Example]]
Steps = Callable[[str], Sequence[Example]]  # an input's parts, small to large, itself last


@dataclass(frozen=True)
class InMemory:
    """A `Read` of examples at hand. Equal examples make equal readers, which share one pool."""

    examples: tuple[Example, ...]

    def __call__(self) -> tuple[Example, ...]:
        return self.examples


@dataclass(frozen=True)
class TreeFile:
    """A training file with span trees, which align words with sub-programs for SUBS."""

    fetch: Callable[[], Path]
    layout: FileLayout  # with the columns of the input, the target and any context


@dataclass(frozen=True)
class Parts:
    """How to read one split's data. Nothing is read until it is needed."""

    train: Read
    test: Read
    dev: Read | None = None
    trees: TreeFile | None = None
    further: Sequence[Callable[[], Path]] = ()  # each fetches another file, such as a database
    # For `mc2 list`, which reads no data.
    sizes: tuple[int, int] | None = None  # rows of train and test
    files: Sequence[str] = ()  # under MC2_DATA_DIR


def words_except(*kept: str, followed_by: str = "") -> re.Pattern[str]:
    """For `Renamable.symbols`: any word, even with LaTeX's underscores, but not these patterns."""
    end = r"(?![^\W_]|\\?_[^\W_])"
    return re.compile(
        rf"(?<![^\W_])(?<![^\W_]_)(?<!\?)(?!(?i:{'|'.join(kept) or '(?!)'}){end})"
        rf"[^\W\d_][^\W_]*(?:\\?_[^\W_]+)*{end}(?={followed_by})"
    )


@dataclass(frozen=True)
class Renamable:
    """What relabelling may rename. `symbols` must also match a made-up word in a symbol's place."""

    symbols: re.Pattern[str]  # in a target or a reply: those that carry meaning
    ignores_case: bool  # as the scorer does
    synonyms: Collection[str] = ()  # symbols that the scorer accepts, though no gold may have them
    literals: re.Pattern[str] | None = None  # in a target: what it copies from its input


@dataclass(frozen=True)
class Benchmark:
    """A data set with its splits and the language of its targets."""

    name: str  # also the name of its scorer
    title: str
    syntax: Syntax
    splits: Mapping[str, Parts]
    answer_tokens: int  # enough to write the longest gold, and the stop after it
    primitives: PrimitiveRule = find_primitives
    # The cases of each category of generalisation, where test examples have a `case`.
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)  # splits that are averaged
    # For SUBS, where a grammar takes the place of trees: what one swap makes of an example.
    swaps: Callable[[Example], Iterable[Example]] | None = None
    fragment_tokens: int = 4  # for GECA, the longest span that it exchanges
    steps: Steps | None = None  # where a grammar gives them
    renamable: Renamable | None = None
    prompts_version: int = 1  # the task version at which its prompts last changed
    caution: str = ""  # for whoever writes its test items to a file
    judge: Judge | None = None

    @property
    def scorer(self) -> Scorer:
        return Scorer(self.syntax, LABELS, judge=self.judge)


class Drawn(NamedTuple):
    """An item that was drawn from a seed, with its own demonstrations."""

    query: Example
    shown: tuple[Example, ...]
    explanation: Callable[[], Iterable[str]]  # of how the answer follows


@dataclass(frozen=True)
class Tier:
    """One level of a benchmark that has no training set, since each item has its own language."""

    benchmark: Benchmark
    number: int
    instruction: str
    answer_tokens: int
    draw: Callable[[int, str, int], Drawn]  # from the seed, the part and the item's number


@dataclass(frozen=True)
class Split:
    """One training set and one test set of a benchmark."""

    name: str
    benchmark: Benchmark
    parts: Parts
    origin: Origin | None = None  # of a folder from `mc2 split`
    databases: Databases | None = None  # a user's

    def pool(self) -> Pool:
        """Load the training set, once for all sibling tasks."""
        return _load_pool(self.parts.train, self.benchmark.primitives, data_dir())

    def test_examples(self) -> list[Example]:
        """The whole test set, so ordered that its first k examples are an unbiased sample."""
        return list(_load_in_order(self.parts.test, data_dir()))

    def tested(self, spec: ItemSpec) -> list[Example]:
        """Take as many test examples as `test_size` asks for."""
        return self.test_examples()[
            : None if spec.test_size == "all" else spec.test_size or TEST_SIZE
        ]

    def fetch(self) -> None:
        """Download and check every file that any option may read."""
        for read in filter(None, (self.parts.train, self.parts.test, self.parts.dev)):
            list(read())
        if self.parts.trees:
            self.parts.trees.fetch()
        for fetch in self.parts.further:
            fetch()

    def on_development_set(self, spec: ItemSpec) -> "Split":
        """Give the split with a development set in place of its test set.

        That is its published one, or else the test rows beyond those that are tested, or else
        some training rows, which then leave the pool.
        """
        if self.parts.dev:
            return replace(self, parts=replace(self.parts, test=self.parts.dev))
        rows = self.test_examples()
        tested = max(len(self.tested(spec)), TEST_SIZE)
        inputs = {example.input for example in rows[:tested]}
        if spare := tuple(example for example in rows[tested:] if example.input not in inputs):
            return replace(self, parts=replace(self.parts, test=InMemory(spare)))
        return self._on_training_rows()

    def _on_training_rows(self) -> "Split":
        rows = in_standard_order(self.parts.train())
        inputs = list(dict.fromkeys(example.input for example in rows))
        if len(inputs) < 2:
            raise UserError(f"{self.name} has no development set, and no training row to spare.")
        by_input = itertools.groupby(rows, lambda example: example.input)
        usable = (text for text, alike in by_input if all(map(self._is_scorable, alike)))
        held = set(itertools.islice(usable, min(math.ceil(DEV_SHARE * len(inputs)), TEST_SIZE)))
        warn_once(f"{self.name} has no development set: {len(held)} training inputs serve as one")
        train = tuple(example for example in rows if example.input not in held)
        dev = tuple(example for example in rows if example.input in held)
        return replace(self, parts=replace(self.parts, train=InMemory(train), test=InMemory(dev)))

    def _is_scorable(self, example: Example) -> bool:
        try:
            self.benchmark.scorer.check(example)
        except UserError:
            return False
        return True


@functools.lru_cache(maxsize=32)
def _load_pool(read: Read, rule: PrimitiveRule, _source: Path) -> Pool:
    return Pool(read(), rule)


@functools.lru_cache(maxsize=32)
def _load_in_order(read: Read, _source: Path) -> list[Example]:
    return in_standard_order(read())
