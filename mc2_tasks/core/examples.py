"""Examples, test items, and the order and digests that make them the same on every machine."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from mc2_tasks.core.hashing import digest
from mc2_tasks.core.primitives import collapse_whitespace


@dataclass(frozen=True)
class Example:
    """An input with the output that is wanted for it, such as `Example("jump", "JUMP")`.

    Args:
        input: The text that a model reads. Selection compares examples by it.
        target: The text that the model should write.
    """

    input: str
    target: str


@dataclass(frozen=True)
class AnnotatedExample(Example):
    """An example with the further columns that some data sets have."""

    context: str = ""  # shown in the prompt, but not used to select
    case: str = ""  # the kind of generalisation that a test item calls for
    alternatives: tuple[str, ...] = ()  # further right answers, which no prompt shows
    # A prompt shows these once, at its start, and only the query's.
    system: str = ""  # a chat log's system message
    tools: str = ""  # the definitions of the tools on offer, as JSON
    database: str = ""  # the name of the database that the target runs on
    cluster: str = ""  # shared by test items that are not independent


@dataclass(frozen=True)
class Item:
    """A test example with its id. The id is given on loading, so no later change can move it."""

    id: str
    example: Example
    demonstrations: tuple[Example, ...] | None = None  # if it brings its own, in prompt order


AnyExample = TypeVar("AnyExample", bound=Example)


def make_items(examples: Iterable[Example], seen: Counter[str] | None = None) -> list[Item]:
    """Give each example a digest of its text as id. Repeats get `-2`, `-3` and so on.

    `seen` counts the ids that earlier calls gave, and is kept up to date.
    """
    seen = Counter() if seen is None else seen
    items = []
    for example in examples:
        stem = digest(identifying_fields(example))[:16]
        seen[stem] += 1
        items.append(Item(stem if seen[stem] == 1 else f"{stem}-{seen[stem]}", example))
    return items


def first_id(item_id: str) -> str:
    """Give the id that an item shares with its repeats."""
    return item_id.partition("-")[0]


def cluster_of(item: Item) -> str:
    """Name what an item shares with those that it is not independent of, or with its repeats."""
    own = annotated(item.example).cluster
    return f"cluster {own}" if own else first_id(item.id)


def effective_items(repeats: ArrayLike) -> float:
    """How many independent items a mean is worth, if they come these many times (Kish, 1965)."""
    counts = np.asarray(repeats, float)
    return float(counts.sum() ** 2 / (counts @ counts))


def annotated(example: Example) -> AnnotatedExample:
    """Give any example the further fields, which are then empty."""
    if isinstance(example, AnnotatedExample):
        return example
    return AnnotatedExample(example.input, example.target, context_of(example))


def example_from(record: Mapping[str, Any]) -> AnnotatedExample:
    """Make an example of what `filled_fields` gave, after its way through JSON."""
    given: dict[str, Any] = {
        name: record.get(name) or "" for name in AnnotatedExample.__dataclass_fields__
    }
    given["alternatives"] = tuple(given["alternatives"])
    return AnnotatedExample(**given)


def golds_of(example: Example) -> tuple[str, ...]:
    """List an example's right answers. The first is the one that a prompt shows."""
    return (example.target, *annotated(example).alternatives)


def filled_fields(example: Example) -> dict[str, Any]:
    """Give an example's fields that are not empty, including any that a subclass adds."""
    return {name: value for name, value in vars(example).items() if value}


def shown_fields(example: Example) -> dict[str, str]:
    """Give the fields that a prompt shows: input, target and any context."""
    fields = {"input": example.input, "target": example.target}
    return fields | {"context": context} if (context := context_of(example)) else fields


def identifying_fields(example: Example) -> dict[str, Any]:
    """Give the fields that decide a test item's prompt and its score."""
    filled = filled_fields(annotated(example))
    return shown_fields(example) | {
        name: filled[name] for name in filled if name not in ("case", "cluster")
    }


def context_of(example: Example) -> str:
    return str(getattr(example, "context", None) or "")


def setting_of(example: Example) -> tuple[str, ...]:
    """Give what `same_context` compares: the database, or else system and tools, or the context."""
    own = annotated(example)
    if own.database:
        return (own.database,)
    return (own.system, own.tools) if own.system or own.tools else (own.context,)


def content(example: Example) -> list[str]:
    """List the texts of `filled_fields`, by which examples are sorted and fingerprinted.

    A cluster changes no prompt and no score, so runs with and without it can be paired.
    """
    return [str(value) for name, value in vars(example).items() if value and name != "cluster"]


def fingerprint(examples: Sequence[Example]) -> str:
    """Count and digest examples, as a signature shows them: `300@a942053f8e05761e`."""
    return f"{len(examples)}@{digest([content(example) for example in examples])[:16]}"


def in_standard_order(examples: Iterable[AnyExample]) -> list[AnyExample]:
    """Sort the examples by the hash of their input, after collapsing its whitespace."""
    return sorted(map(tidied, examples), key=lambda e: (order_key(e.input), content(e)))


def order_key(text: str) -> bytes:
    """Give the key by which the standard order sorts an input."""
    return hashlib.sha256(text.encode()).digest()


def tidied(example: AnyExample) -> AnyExample:
    """With the whitespace of its input collapsed."""
    text = collapse_whitespace(example.input)
    return example if text == example.input else replace(example, input=text)
