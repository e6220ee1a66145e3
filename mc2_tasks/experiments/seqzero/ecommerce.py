"""EcommerceQuery's SQL as the text to match and the condition."""

import re
from collections.abc import Sequence
from dataclasses import replace

from mc2_tasks.experiments.seqzero.layout import Slot, SlotLayout

# The authors' nine conditions. Train never has `price >`, `size =` or `subscribe`.
CONDITIONS = {
    "price": ("<", ">", "="),
    "size": ("=", ">"),
    "delivery": ("= 'same-day'", "= 'prime'", "= 'next-day'"),
    "subscribe": ("= true",),
}
HEAD = "select * from asins where matchingalgorithm("
BEFORE_CONDITION = r".*\) ?and"


def cut(sql: str) -> tuple[str, str]:
    """Cut a query into its match text and all that follows it."""
    ((match_text, rest),) = re.findall(r"^(.*?)\)((?: and | order by ).*)?$", sql[len(HEAD) :])
    return match_text, rest.strip()


def _split(sql: str) -> list[str]:
    match_text, rest = cut(sql)
    return [match_text, rest.removeprefix("and ")]


def _join(slots: Sequence[str]) -> str:
    match_text, rest = slots
    joint = "and " if rest and not rest.startswith("order by") else ""
    return f"{HEAD}{match_text}) {joint}{rest}".rstrip()


def _question(text: str) -> str:
    """Add a leading space, so that the first word has the same tokens as it has in a slot."""
    return f" {text.lower()}"


def _space_out(text: str) -> str:
    """Add spaces, so that a match text inside a slot has the tokens that it has in the question."""
    return text.replace("matchingalgorithm(", "matchingalgorithm ( ")


def _close_up(text: str) -> str:
    return re.sub(r"matchingalgorithm \( ?", "matchingalgorithm(", text)


SEQUENCED = SlotLayout(
    (Slot("matching algorithm ("), Slot("the condition is :", CONDITIONS, alone=True)),
    _split,
    _join,
    question=_question,
).respelt(_space_out, _close_up)
# One sentence, in which the condition follows the text to match. With BART-base, the untuned
# model helps much more after these cues than after the authors'.
IN_PROSE = replace(
    SEQUENCED, slots=(Slot("the sentence searches for"), Slot(", and requires that", CONDITIONS))
)
WHOLE = SlotLayout(
    (Slot("", {f"{BEFORE_CONDITION} {name}": rest for name, rest in CONDITIONS.items()}),),
    lambda sql: [sql],
    "".join,
    question=_question,
).respelt(_space_out, _close_up)
