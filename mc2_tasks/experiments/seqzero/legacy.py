"""Only for folders of format 1, in which the untuned model also chooses the attribute."""

import itertools
import re
from collections.abc import Sequence

from mc2_tasks.experiments.seqzero import geoquery
from mc2_tasks.experiments.seqzero.ecommerce import BEFORE_CONDITION, CONDITIONS, HEAD, cut
from mc2_tasks.experiments.seqzero.layout import Slot, SlotLayout

_PAIRS = tuple(
    " ".join(pair) for pair in itertools.product(("brand", *CONDITIONS), ("=", "<", ">", "in"))
)


def _split(sql: str) -> list[str]:
    """Split a query into slots, with `that` in place of `and` so that the cue reads as English."""
    match_text, rest = cut(sql)
    return [match_text, re.sub(r"^and\b", "that", rest)]


def _join(slots: Sequence[str]) -> str:
    rest = re.sub(r"^that\b", "and", slots[1])
    return f"{HEAD}{slots[0]}) {rest}".rstrip()


_SLOTS = (Slot("the sentence searches for"), Slot(", and requires", {"that": _PAIRS}))
_WHOLE = SlotLayout((Slot("", {BEFORE_CONDITION: _PAIRS}),), lambda sql: [sql], "".join)
SEQUENCED = {"geoquery_sql": geoquery.CLAUSES, "ecommerce": SlotLayout(_SLOTS, _split, _join)}
WHOLE = {"geoquery_sql": geoquery.ONE_SLOT, "ecommerce": _WHOLE}
