"""EcommerceQuery's SQL as the text to match and the condition."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from mc2_tasks.seqzero.layout import Layout, Slot

# The authors' nine conditions. Train never has `price >`, `size =` or `subscribe`.
CONDITIONS = {
    "price": ("<", ">", "="),
    "size": ("=", ">"),
    "delivery": ("= 'same-day'", "= 'prime'", "= 'next-day'"),
    "subscribe": ("= true",),
}
_HEAD = "select * from asins where matchingalgorithm("
_BEFORE_CONDITION = r".*\) ?and"


def _cut(sql: str) -> tuple[str, str]:
    """The match text, and all that follows it."""
    ((match_text, rest),) = re.findall(r"^(.*?)\)((?: and | order by ).*)?$", sql[len(_HEAD) :])
    return match_text, rest.strip()


def _split(sql: str) -> list[str]:
    match_text, rest = _cut(sql)
    return [match_text, rest.removeprefix("and ")]


def _join(slots: Sequence[str]) -> str:
    match_text, rest = slots
    joint = "and " if rest and not rest.startswith("order by") else ""
    return f"{_HEAD}{match_text}) {joint}{rest}".rstrip()


def _question(text: str) -> str:
    """Without the space, the first word has other tokens than in a slot, and is copied wrongly."""
    return f" {text.lower()}"


def _space_out(text: str) -> str:
    """So that a match text inside a slot has the tokens that it has in the question."""
    return text.replace("matchingalgorithm(", "matchingalgorithm ( ")


def _close_up(text: str) -> str:
    return re.sub(r"matchingalgorithm \( ?", "matchingalgorithm(", text)


SEQUENCED = Layout(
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
WHOLE = Layout(
    (Slot("", {f"{_BEFORE_CONDITION} {name}": rest for name, rest in CONDITIONS.items()}),),
    lambda sql: [sql],
    "".join,
    question=_question,
).respelt(_space_out, _close_up)


# Format 1, where the untuned model also chooses the attribute.

_PAIRS = tuple(
    " ".join(pair) for pair in itertools.product(("brand", *CONDITIONS), ("=", "<", ">", "in"))
)


def _split_1(sql: str) -> list[str]:
    """`that` in place of `and` makes English of the cue."""
    match_text, rest = _cut(sql)
    return [match_text, re.sub(r"^and\b", "that", rest)]


def _join_1(slots: Sequence[str]) -> str:
    rest = re.sub(r"^that\b", "and", slots[1])
    return f"{_HEAD}{slots[0]}) {rest}".rstrip()


SEQUENCED_1 = Layout(
    (Slot("the sentence searches for"), Slot(", and requires", {"that": _PAIRS})), _split_1, _join_1
)
WHOLE_1 = Layout((Slot("", {_BEFORE_CONDITION: _PAIRS}),), lambda sql: [sql], "".join)
