"""Examples, test items, and the order and digests that make them the same on every machine."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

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


@dataclass(frozen=True)
class Item:
    """A test example with its id. The id is given on loading, so no later change can move it."""

    id: str
    example: Example
    demonstrations: tuple[Example, ...] | None = None  # if it brings its own, in prompt order


AnyExample = TypeVar("AnyExample", bound=Example)


def make_items(examples: Iterable[Example]) -> list[Item]:
    """Give each example a digest of its text as id. Repeats get `-2`, `-3` and so on."""
    seen: Counter[str] = Counter()
    items = []
    for example in examples:
        stem = digest(shown_fields(example))[:16]
        seen[stem] += 1
        items.append(Item(stem if seen[stem] == 1 else f"{stem}-{seen[stem]}", example))
    return items


def first_id(item_id: str) -> str:
    """Give the id that an item shares with its repeats."""
    return item_id.partition("-")[0]


def effective_items(repeats: Collection[float]) -> float:
    """How many independent items a mean is worth, if they come these many times (Kish, 1965)."""
    return sum(repeats) ** 2 / sum(count**2 for count in repeats)


def filled_fields(example: Example) -> dict[str, str]:
    """Give an example's fields that are not empty, including any that a subclass adds."""
    return {name: value for name, value in vars(example).items() if value}


def shown_fields(example: Example) -> dict[str, str]:
    """Give the fields that a prompt shows: input, target and any context."""
    fields = {"input": example.input, "target": example.target}
    return fields | {"context": context} if (context := context_of(example)) else fields


def context_of(example: Example) -> str:
    return str(getattr(example, "context", ""))


def content(example: Example) -> list[str]:
    """List the texts of `filled_fields`, by which examples are sorted and fingerprinted."""
    return [str(value) for value in vars(example).values() if value]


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
