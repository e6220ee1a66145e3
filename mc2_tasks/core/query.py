"""An input that demonstrations are wanted for."""

from dataclasses import dataclass, field

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.pool import Mask
from mc2_tasks.core.primitives import PrimitiveRule, collapse_whitespace

MAX_PRIMITIVES = 200
CHARACTERS_A_PRIMITIVE = 20  # which gives the limit on an input's characters


@dataclass(frozen=True)
class Query:
    """All that a method is told about a test item. It has no target."""

    text: str
    primitives: tuple[str, ...]  # in their own case
    allowed: Mask | None = field(default=None, compare=False)  # if not all of the pool is


def make_query(
    text: str, rule: PrimitiveRule, item: str = "the input", most: int = MAX_PRIMITIVES
) -> Query:
    """Find an input's primitives. Refuses one that would take hours to chunk."""
    text, longest = collapse_whitespace(text), most * CHARACTERS_A_PRIMITIVE
    primitives = tuple(rule(text)) if len(text) <= longest else ()
    for size, limit, unit in (
        (len(text), longest, "characters"),
        (len(primitives), most, "primitives"),
    ):
        if size > limit:
            raise UserError(f"{item} {excerpt(text)} has {size} {unit}; the limit is {limit}.")
    return Query(text, primitives)
