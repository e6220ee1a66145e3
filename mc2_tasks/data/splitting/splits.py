"""The four ways to split examples into training, development and test sets."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Generic

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import AnyExample, Example, in_standard_order, order_key
from mc2_tasks.core.pool import Positions
from mc2_tasks.core.primitives import fold, twin_key
from mc2_tasks.core.spec import DEFAULT_SEED
from mc2_tasks.data.splitting.control import replaced_rows
from mc2_tasks.data.splitting.measures import Measures, length_of, measure
from mc2_tasks.data.targets.structure import AUTO, Structure, analyse

KINDS = ("random", "template", "length", "compound")
CONTROL = "compound-control"
FOLDERS = (*KINDS, CONTROL)
MAX_ROWS = 250_000
NO_STRUCTURE = (
    "the targets have no structure to combine in new ways: they look like class labels or short "
    "answers. Only a random split can be made of them."
)

Groups = list[list[int]]  # rows that stay together, by their positions
Rows = tuple[list[int], list[int], list[int]]  # those of train, dev and test


class CannotSplitError(UserError):
    """The rows do not allow one kind of split."""


@dataclass(frozen=True)
class Recipe:
    """What decides a split, besides the rows."""

    test_share: float = 0.2
    dev_share: float = 0.1
    seed: int = DEFAULT_SEED
    divergence: float | None = None  # at which the search for a compound split stops

    def __post_init__(self) -> None:
        if not (
            self.test_share > 0 and self.dev_share >= 0 and self.test_share + self.dev_share < 1
        ):
            raise UserError(
                f"a test share of {self.test_share} and a development share of {self.dev_share} "
                "are not valid: the first must be above 0, and together they must be below 1."
            )
        if self.divergence is not None and not 0 < self.divergence <= 1:
            raise UserError(f"a divergence of {self.divergence} is not above 0 and at most 1.")


@dataclass(frozen=True)
class DataSplit(Generic[AnyExample]):
    """Three sets of examples, and how far the test set is from the training set."""

    train: list[AnyExample]
    dev: list[AnyExample]
    test: list[AnyExample]
    measures: Measures


class Splitter(Generic[AnyExample]):
    """Reads the structure of some examples once, for any number of splits of them."""

    def __init__(
        self, examples: Iterable[AnyExample], reading: str | Callable[[str], Any] = AUTO
    ) -> None:
        self.examples = list(dict.fromkeys(in_standard_order(examples)))
        if not 2 <= len(self.examples) <= MAX_ROWS:
            raise UserError(
                f"a split needs 2 to {MAX_ROWS:,} distinct examples, not {len(self.examples):,}."
            )
        self.analysis = analyse(self.examples, reading)
        self._known: dict[tuple[str, Recipe], Rows] = {}

    def split(self, by: str, recipe: Recipe) -> DataSplit[AnyExample]:
        """Make one of the splits in `FOLDERS`."""
        if by not in FOLDERS:
            raise UserError(f"{by!r} is not a kind of split. Use one of: {', '.join(FOLDERS)}.")
        if by != "random" and not self.analysis.has_structure:
            raise CannotSplitError(NO_STRUCTURE)
        train, dev, test = self._control(recipe) if by == CONTROL else self._rows(by, recipe)
        analysed = list(zip(self.examples, self.analysis.structures, strict=True))
        measures = measure([analysed[row] for row in train], [analysed[row] for row in test])
        parts = ([self.examples[row] for row in part] for part in (train, dev, test))
        return DataSplit(next(parts), next(parts), next(parts), measures)

    def _rows(self, by: str, recipe: Recipe) -> Rows:
        if (by, recipe) not in self._known:
            groups = self._groups(by, recipe.seed)
            test, dev = (
                sorted(row for number in part for row in groups[number])
                for part in self._held(by, groups, recipe)
            )
            train = sorted(set(range(len(self.examples))).difference(test, dev))
            self._known[by, recipe] = train, dev, test
        train, dev, test = self._known[by, recipe]
        if not (train and test):
            raise CannotSplitError(
                f"there is no {by} split of these rows: none can be held out without leaving one "
                "of its atoms out of training, or its input on two sides. It needs more rows."
            )
        return train, dev, test

    def _held(self, by: str, groups: Groups, recipe: Recipe) -> tuple[Positions, Positions]:
        """Choose the groups of the test set and of the development set."""
        from mc2_tasks.data.splitting.sides import Sides

        rows = len(self.examples)
        sizes = max(round(recipe.test_share * rows), 1), round(recipe.dev_share * rows)
        structures = self.analysis.structures
        # A random split need not keep any atom in training.
        kept = [Structure((), (), ())] * rows if by in ("random", "compound") else structures
        sides, order = Sides([[kept[row] for row in group] for group in groups]), range(len(groups))
        test, dev = (sides.hold(order, size) for size in sizes)
        if by != "compound" or not len(test):
            return test, dev
        from mc2_tasks.data.splitting.search import matched_sets

        lengths = [fmean(self._lengths[row] for row in group) for group in groups]
        grouped = [[structures[row] for row in group] for group in groups]
        return matched_sets(grouped, lengths, (test, dev), recipe.seed, recipe.divergence or 1)

    def _control(self, recipe: Recipe) -> Rows:
        train, dev, test = self._rows("compound", recipe)
        if not dev:
            raise CannotSplitError(
                "the compound split has no control, which needs development rows."
            )
        train = sorted(train, key=lambda row: order_key(f"{recipe.seed} control {row}"))
        structures = (
            [self.analysis.structures[row] for row in part] for part in (train, dev, test)
        )
        replaced = replaced_rows(*structures)
        kept = [row for place, row in enumerate(train) if place not in replaced]
        return sorted([*kept, *dev[: len(replaced)]]), [], test

    @functools.cached_property
    def _lengths(self) -> list[int]:
        return [length_of(example.target) for example in self.examples]

    def _groups(self, by: str, seed: int) -> Groups:
        """Group the rows that twin inputs link, or those and templates, in the order to try."""
        inputs = [fold(example.input) for example in self.examples]
        keys: list[Sequence[Hashable]] = [[twin_key(example.input) for example in self.examples]]
        if by == "template":
            keys.append([structure.template for structure in self.analysis.structures])

        def shuffled(group: list[int]) -> bytes:
            return hashlib.sha256(f"{seed} {inputs[group[0]]}".encode()).digest()

        groups = sorted(_linked(keys), key=shuffled)
        if by == "length":
            groups.sort(key=lambda group: -max(self._lengths[row] for row in group))
        return groups


def _linked(keys: Sequence[Sequence[Hashable]]) -> Groups:
    """Group the rows that share a key of any kind, directly or through other rows."""
    from scipy.cluster.hierarchy import DisjointSet

    sets, groups = DisjointSet(range(len(keys[0]))), defaultdict(list)
    for kind in keys:
        first: dict[Hashable, int] = {}
        for row, key in enumerate(kind):
            sets.merge(first.setdefault(key, row), row)
    for row in range(len(keys[0])):
        groups[sets[row]].append(row)
    return list(groups.values())


def split_examples(
    examples: Iterable[Example],
    by: str = "compound",
    *,
    reading: str | Callable[[str], Any] = AUTO,
    test_share: float = Recipe.test_share,
    dev_share: float = Recipe.dev_share,
    seed: int = DEFAULT_SEED,
    divergence: float | None = None,
) -> DataSplit[Example]:
    """Split examples as `mc2 split` does. The result has `train`, `dev`, `test` and `measures`.

    Args:
        examples: Their order makes no difference, and repeats count once.
        by: "random", "template", "length", "compound" or "compound-control".
        reading: How targets are parsed: "auto", a name such as "sql", or your own function from a
            target to nested lists, like `["count", ["city", "all"]]`. It raises ValueError for a
            target that it cannot parse.
        test_share: The share of the examples that the test set gets.
        dev_share: The same for the development set.
        seed: Another seed gives another split.
        divergence: The compound divergence to aim for, in place of the highest.
    """
    return Splitter(examples, reading).split(by, Recipe(test_share, dev_share, seed, divergence))
