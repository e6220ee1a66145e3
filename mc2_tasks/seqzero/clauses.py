"""How each benchmark's SQL becomes slots for a model to fill, and comes back.

A trained model depends on all of this. A change here needs a new format in `folder.py`.
"""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mc2_tasks.benchmarks import all_splits
from mc2_tasks.benchmarks.benchmark import Parts


@dataclass(frozen=True)
class Slot:
    """One part of a query, which the model writes after an English cue."""

    cue: str
    # The untuned model is mixed in once the slot's text so far matches this. None for never.
    mix_after: str | None = None


@dataclass(frozen=True)
class Layout:
    """The slots of a benchmark's queries, with the conversions in both directions."""

    slots: Sequence[Slot]
    split: Callable[[str], list[str]]
    join: Callable[[Sequence[str]], str]
    allowed: Sequence[str]  # what the untuned model chooses among: the schema's, not train's


# GeoQuery.

TABLES = ("border_info", "city", "highlow", "lake", "mountain", "river", "state")
MISSING = "none"
_FILLING_ORDER = ("from", "select", "where", "group by", "order by")
_WRITING_ORDER = ("select", "from", "where", "group by", "order by")
_TABLE = "|".join(TABLES)


def _outside_quotes(change: Callable[[str], str], sql: str) -> str:
    return '"'.join(part if at % 2 else change(part) for at, part in enumerate(sql.split('"')))


def to_plain(sql: str) -> str:
    """`CITYalias0.AREA FROM CITY AS CITYalias0` as `city.area from city`: words a model knows."""

    def shorten(text: str) -> str:
        text = re.sub(r"\b(\w+) AS (?=\1alias)", "", text)
        return re.sub(r"alias0?", "", text).lower()

    return _outside_quotes(shorten, sql.removesuffix(" ;"))


def from_plain(plain: str) -> str:
    def spell_out(name: re.Match[str]) -> str:
        alias = f"{name[1]}alias{name[2] or 0}"
        is_declaration = name[1].lower() in TABLES and not name[3]
        return f"{name[1]} AS {alias}" if is_declaration else alias + name[3]

    names = re.compile(rf"\b({_TABLE}|derived_table|derived_field)(\d*)\b(\.?)", re.IGNORECASE)
    return _outside_quotes(lambda text: names.sub(spell_out, text.upper()), plain) + " ;"


def _split_clauses(sql: str) -> list[str]:
    """A subquery stays inside its clause, HAVING with GROUP BY and LIMIT with ORDER BY."""
    plain, depth, keywords = to_plain(sql), 0, []
    for mark in re.finditer(rf'"[^"]*"|[()]|\b(?:{"|".join(_WRITING_ORDER)})\b', plain):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth == 0 and mark[0] in _WRITING_ORDER:
            keywords.append(mark)
    ends = [*(keyword.start() for keyword in keywords[1:]), None]
    found = {
        one[0]: plain[one.end() : end].strip() for one, end in zip(keywords, ends, strict=True)
    }
    return [found.get(keyword, MISSING) for keyword in _FILLING_ORDER]


def _join_clauses(clauses: Sequence[str]) -> str:
    found = dict(zip(_FILLING_ORDER, clauses, strict=True))
    present = (keyword for keyword in _WRITING_ORDER if found[keyword] != MISSING)
    return from_plain(" ".join(f"{keyword} {found[keyword]}" for keyword in present))


_GEOQUERY = Layout(
    (
        Slot("the sentence talks about", mix_after=""),
        *map(Slot, (", asks for", ", requires", ", groups by", ", sorts by")),
    ),
    _split_clauses,
    _join_clauses,
    TABLES,
)
_GEOQUERY_WHOLE = Layout(
    (Slot("", mix_after=r".* from"),),
    lambda sql: [to_plain(sql)],
    lambda slots: from_plain(slots[0]),
    TABLES,
)


# EcommerceQuery.

_ATTRIBUTES = ("brand", "delivery", "price", "size", "subscribe")
CONDITIONS = tuple(map(" ".join, itertools.product(_ATTRIBUTES, ("=", "<", ">", "in"))))
_HEAD = "select * from asins where matchingalgorithm("


def _split_search(sql: str) -> list[str]:
    """The match text and what follows it, where `that` for `and` makes English of the cue."""
    ((match_text, rest),) = re.findall(r"^(.*?)\)((?: and | order by ).*)?$", sql[len(_HEAD) :])
    return [match_text, re.sub(r"^and\b", "that", rest.strip())]


def _join_search(slots: Sequence[str]) -> str:
    rest = re.sub(r"^that\b", "and", slots[1])
    return f"{_HEAD}{slots[0]}) {rest}".rstrip()


_ECOMMERCE = Layout(
    (Slot("the sentence searches for"), Slot(", and requires", mix_after="that")),
    _split_search,
    _join_search,
    CONDITIONS,
)
_ECOMMERCE_WHOLE = Layout(
    (Slot("", mix_after=r".*\) ?and"),), lambda sql: [sql], "".join, CONDITIONS
)


@dataclass(frozen=True)
class Problem:
    """A benchmark that SeqZero can be trained on."""

    parts: Parts
    sequenced: Layout
    whole: Layout  # for the ablation without sequencing

    def layout(self, *, sequenced: bool) -> Layout:
        return self.sequenced if sequenced else self.whole


PROBLEMS = {
    "geoquery_sql": Problem(all_splits()["geoquery_sql"].parts, _GEOQUERY, _GEOQUERY_WHOLE),
    "ecommerce": Problem(all_splits()["ecommerce"].parts, _ECOMMERCE, _ECOMMERCE_WHOLE),
}
