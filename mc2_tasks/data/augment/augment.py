"""A split's training set with the new examples made from it."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mc2_tasks.core.cache import Cache
from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Example, annotated, example_from, filled_fields, fingerprint
from mc2_tasks.core.hashing import file_digest
from mc2_tasks.core.primitives import fold
from mc2_tasks.core.spec import DEFAULT_SEED
from mc2_tasks.data.augment.geca import geca_swaps
from mc2_tasks.data.augment.swaps import Swaps, listed_swaps, subtree_swaps
from mc2_tasks.data.augment.tree_file import read_trees
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.data.benchmarks.benchmark import InMemory, Split, TreeFile

MAX_NEW_EXAMPLES = 100_000
AUGMENT_VERSION = 1  # raise it when other examples are made, to leave old caches behind
FAULTS_LOGGED = 10


@dataclass(frozen=True)
class Augmented:
    """A training set and the examples that were made from it."""

    train: Sequence[Example]
    new: Sequence[Example]
    is_sample: bool  # whether the cap left examples out
    faults: Sequence[str]  # one for each example whose tree could not be used
    is_users: bool  # a benchmark's faults are only counted, since the user cannot mend them


def augment(
    split: Split, kind: str, cap: int = MAX_NEW_EXAMPLES, seed: int = DEFAULT_SEED
) -> Augmented:
    """Make the new examples of `subs` or `geca`, or a seeded sample of `cap` of them."""
    swaps, faults = _swaps_of(split, kind)
    train, is_users = split.pool().examples, split.name not in all_splits()
    seen = {(example.input, example.target) for example in train}
    new: list[Example] = []
    for example in filter(None, map(swaps.make, _shuffled(swaps.count, seed))):
        if (example.input, example.target) not in seen:
            if len(new) == cap:
                return Augmented(train, new, True, faults, is_users)
            seen.add((example.input, example.target))
            is_one_of_several = annotated(example).alternatives  # which answer the old input
            new.append(
                replace(annotated(example), alternatives=()) if is_one_of_several else example
            )
    return Augmented(train, new, False, faults, is_users)


def without_test_inputs(examples: Sequence[Example], split: Split) -> list[Example]:
    """Drop examples with the primitives of any test row, so `--limit` cannot change the pool."""

    def primitives(example: Example) -> tuple[str, ...]:
        return tuple(map(fold, split.benchmark.primitives(example.input)))

    tested = set(map(primitives, split.test_examples()))
    return [example for example in examples if primitives(example) not in tested]


def augmented_split(split: Split, kind: str) -> Split:
    """Give the split a pool with made-up examples. It is made once for all sibling tasks."""
    trees = _trees_of(split) if kind == "subs" and not split.benchmark.swaps else None
    sources = (
        *(split.pool().identity, split.pool().rule.__name__, fingerprint(split.test_examples())),
        trees and (file_digest(trees.fetch()), repr(trees.layout)),
    )
    cache = Cache("augmented", AUGMENT_VERSION, MAX_NEW_EXAMPLES, split.benchmark.name, sources)
    stored = cache.fetch([kind], lambda _: [{kind: json.dumps(_grow(split, kind)).encode()}])
    added, messages = json.loads(stored[kind])
    for message in messages:
        warn_once(f"{split.name}: {message}")
    train = (*split.pool().examples, *map(example_from, added))
    return replace(split, parts=replace(split.parts, train=InMemory(train)))


def _grow(split: Split, kind: str) -> tuple[list[dict[str, str]], list[str]]:
    """Make the examples to add, and the notes that the user should see about them."""
    made = augment(split, kind)
    kept = without_test_inputs(made.new, split)
    messages = [
        f"{kind.upper()} adds {len(kept)} rows to the pool's {len(made.train)}, leaving out "
        f"{len(made.new) - len(kept)} with the primitives of a test item"
        + (f", from a sample capped at {MAX_NEW_EXAMPLES}" if made.is_sample else "")
    ]
    if made.faults:
        named = " `mc2 augment` names them all.\n" + "\n".join(made.faults[:FAULTS_LOGGED])
        count = f"{len(made.faults)} rows have a faulty tree, and take no part in swaps."
        messages.append(count + named if made.is_users else count)
    return list(map(filled_fields, kept)), messages


def _swaps_of(split: Split, kind: str) -> tuple[Swaps, list[str]]:
    if kind == "geca":
        return geca_swaps(split.pool().examples, split.benchmark.fragment_tokens), []
    if swap := split.benchmark.swaps:
        return listed_swaps(new for old in split.pool().examples for new in swap(old)), []
    file = _trees_of(split)
    subtrees, faults = read_trees(file.fetch(), file.layout)
    return subtree_swaps(subtrees), faults


def _trees_of(split: Split) -> TreeFile:
    if split.parts.trees is None:
        able = (
            split.name
            for split in all_splits().values()
            if split.parts.trees or split.benchmark.swaps
        )
        raise UserError(
            f"augment=subs needs span trees, and {split.name} has none. It works on "
            f"{', '.join(able)} and your own file with trees. augment=geca needs none."
        )
    return split.parts.trees


def _shuffled(count: int, seed: int) -> Iterator[int]:
    """Fisher-Yates, storing only what has moved: `count` can be in the billions."""
    generator, moved = random.Random(seed), dict[int, int]()
    for place in range(count):
        drawn = generator.randrange(place, count)
        yield moved.get(drawn, drawn)
        moved[drawn] = moved.pop(place, place)
