"""An input that demonstrations are wanted for."""

from dataclasses import dataclass

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.primitives import PrimitiveRule, collapse_whitespace

MAX_PRIMITIVES = 200
MAX_CHARACTERS = 4000


@dataclass(frozen=True)
class Query:
    """All that a method is told about a test item. It has no target."""

    text: str
    primitives: tuple[str, ...]  # in their own case


def make_query(text: str, rule: PrimitiveRule, item: str = "the input") -> Query:
    """Find an input's primitives. Refuses one that would take hours to chunk."""
    text = collapse_whitespace(text)
    primitives = tuple(rule(text)) if len(text) <= MAX_CHARACTERS else ()
    for size, limit, unit in (
        (len(text), MAX_CHARACTERS, "characters"),
        (len(primitives), MAX_PRIMITIVES, "primitives"),
    ):
        if size > limit:
            raise UserError(f"{item} {excerpt(text)} has {size} {unit}; the limit is {limit}.")
    return Query(text, primitives)
