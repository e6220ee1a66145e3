"""GeoQuery's SQL as five clauses."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from mc2_tasks.experiments.seqzero.layout import Slot, SlotLayout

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
    """Split SQL into clauses. Subqueries, HAVING and LIMIT stay with the clause before them."""
    plain, depth, keywords = to_plain(sql), 0, []
    for mark in re.finditer(rf'"[^"]*"|[()]|\b(?:{"|".join(_WRITING_ORDER)})\b', plain):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth == 0 and mark[0] in _WRITING_ORDER:
            keywords.append(mark)
    ends = [*(keyword.start() for keyword in keywords[1:]), None]
    found = {
        keyword[0]: plain[keyword.end() : end].strip()
        for keyword, end in zip(keywords, ends, strict=True)
    }
    return [found.get(keyword, MISSING) for keyword in _FILLING_ORDER]


def _join_clauses(clauses: Sequence[str]) -> str:
    found = dict(zip(_FILLING_ORDER, clauses, strict=True))
    present = (keyword for keyword in _WRITING_ORDER if found[keyword] != MISSING)
    return from_plain(" ".join(f"{keyword} {found[keyword]}" for keyword in present))


def _space_out(plain: str) -> str:
    """`city . name = " new york "`, so that each word has the tokens it has in the question."""
    dotted = _outside_quotes(lambda text: re.sub(r"(?<=\w)\.(?=[a-z])", " . ", text), plain)
    return re.sub(r'"([^"]*)"', r'" \1 "', dotted)


def _close_up(spaced: str) -> str:
    dotted = _outside_quotes(lambda text: text.replace(" . ", "."), spaced)
    return re.sub(r'" ?([^"]*?) ?"', r'"\1"', dotted)


CLAUSES = SlotLayout(
    (
        Slot("the sentence talks about", {"": TABLES}),
        *map(Slot, (", asks for", ", requires", ", groups by", ", sorts by")),
    ),
    _split_clauses,
    _join_clauses,
)
ONE_SLOT = SlotLayout(
    (Slot("", {".* from": TABLES}),),
    lambda sql: [to_plain(sql)],
    lambda texts: from_plain(texts[0]),
)
_CLOSED_FROM = (replace(CLAUSES.slots[0], closed=True), *CLAUSES.slots[1:])
SEQUENCED = replace(CLAUSES, slots=_CLOSED_FROM, question=str.lower).respelt(_space_out, _close_up)
WHOLE = replace(ONE_SLOT, question=str.lower).respelt(_space_out, _close_up)
