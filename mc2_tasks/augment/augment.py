"""A split's training set with its new rows."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mc2_tasks.augment.swaps import Swaps, direction_swaps, subtree_swaps
from mc2_tasks.augment.tree_file import read_trees
from mc2_tasks.benchmarks import custom, geoquery
from mc2_tasks.benchmarks.split import InMemory, Split
from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.options import MAX_NEW_ROWS, DataOptions
from mc2_tasks.core.pool import Example
from mc2_tasks.core.primitives import fold
from mc2_tasks.pipeline.engine import DEFAULT_SEED

FAULTS_LOGGED = 10


@dataclass(frozen=True)
class Augmented:
    train: Sequence[Example]
    new: Sequence[Example]
    is_sample: bool  # whether the cap left rows out
    faults: Sequence[str]  # one for each row whose tree could not be used


def augment(
    split: Split, options: DataOptions, cap: int = MAX_NEW_ROWS, seed: int = DEFAULT_SEED
) -> Augmented:
    swaps, faults = _swaps_of(split, options)
    train = split.pool().examples
    seen = {(row.input, row.target) for row in train}
    new: list[Example] = []
    for row in map(swaps.make, _shuffled(swaps.count, seed)):
        if (row.input, row.target) not in seen:
            if len(new) == cap:
                return Augmented(train, new, True, faults)
            seen.add((row.input, row.target))
            new.append(row)
    return Augmented(train, new, False, faults)


def without_test_inputs(rows: Sequence[Example], split: Split) -> list[Example]:
    """By primitives, and against every test row, so that the pool does not depend on a limit."""

    def primitives(row: Example) -> tuple[str, ...]:
        return tuple(map(fold, split.primitives(row.input)))

    tested = set(map(primitives, split.items()))
    return [row for row in rows if primitives(row) not in tested]


def augmented_split(split: Split, options: DataOptions) -> Split:
    """The split with the pool that `augment=subs` gives it."""
    made = augment(split, options)
    kept = without_test_inputs(made.new, split)
    warn_once(
        f"{split.name}: SUBS adds {len(kept)} rows to the pool's {len(made.train)}, leaving out "
        f"{len(made.new) - len(kept)} with the primitives of a test item"
        + f", from a sample capped at {MAX_NEW_ROWS}"
        * made.is_sample
    )
    if made.faults:
        warn_once(
            f"{split.name}: {len(made.faults)} rows have a faulty tree, and take no part in swaps. "
            "`mc2 augment` names them all.\n" + "\n".join(made.faults[:FAULTS_LOGGED])
        )
    return replace(split, train=InMemory((*made.train, *kept)))


def _swaps_of(split: Split, options: DataOptions) -> tuple[Swaps, list[str]]:
    if split.name.startswith("scan_"):
        return direction_swaps(split.pool().examples), []
    if split.name == "geoquery_funql":
        trees = read_trees(geoquery.span_trees_file(), ("question", "program"))
    elif split.name == "custom":
        trees = read_trees(Path(str(options.train)).expanduser(), custom.columns(options))
    else:
        raise UserError(
            f"augment=subs needs span trees, and {split.name} has none. It works on "
            "geoquery_funql, on SCAN's splits and on your own file with trees."
        )
    return subtree_swaps(trees.subtrees), trees.faults


def _shuffled(count: int, seed: int) -> Iterator[int]:
    """Fisher-Yates, storing only what has moved: `count` can be in the billions."""
    generator, moved = random.Random(seed), dict[int, int]()
    for place in range(count):
        drawn = generator.randrange(place, count)
        yield moved.get(drawn, drawn)
        moved[drawn] = moved.pop(place, place)
