"""Tool calls, written as JSON, as `<tool_call>` blocks or as Python. Their order is ignored."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from mc2_tasks.scoring import json_values, python_calls
from mc2_tasks.scoring.nesting import ANY_TEXT, Nesting
from mc2_tasks.scoring.python_calls import STRING
from mc2_tasks.scoring.syntax import MalformedError

OPEN, CLOSE = "<tool_call>", "</tool_call>"
NO_CALL = "[]"

_NAMES_OF_ARGUMENTS = ("arguments", "parameters")  # the second is Llama's
_BOOKKEEPING = ("id", "call_id", "index", "type")
_NAME = r"[^\W\d][\w.]{0,99}"
_MARKS = re.compile(rf"{STRING}|[(){{}}\[\]]")
_TAGS = re.compile(rf"{STRING}|</?tool_call>")
_NESTING = Nesting(
    re.compile(
        rf"""\{{(?=\s{{0,99}}["'])|\[(?=\s{{0,99}}(?:[{{\]]|{_NAME}\())|(?<![\w.]){_NAME}\((?!e?s\))"""
    ),
    lambda _first: _MARKS,
    re.compile(rf"{_NAME}\([^()=]*\)|\[\]"),  # such as a tool that prose mentions
    joins_remarks=True,
)
_SEPARATOR = re.compile(r"\s*[,;]?\s*")


class Call(NamedTuple):
    """A tool's name, and its arguments as `json_values.decode` gives them."""

    name: str
    arguments: dict[str, Any]


def parse_calls(text: str) -> list[Call]:
    """Read all of a text as calls, in the order written. Raises MalformedError."""
    if text.startswith(OPEN):
        return [call for start, end in _blocks(text) for call in _in_a_row(text[start:end].strip())]
    return _in_a_row(text)


def _in_a_row(text: str) -> list[Call]:
    calls, start = [], 0
    while start < len(text) or not start:
        if not _NESTING.opening.match(text, start):
            raise MalformedError
        end = _NESTING.end_of(text, start)
        try:
            value = json_values.decode(text[start:end])
        except MalformedError:
            value = python_calls.decode(text[start:end])
        calls += _calls_in(value)
        gap = _SEPARATOR.match(text, end)
        start = gap.end() if gap else end
    return calls


def _calls_in(value: Any) -> list[Call]:
    match value:
        case {"tool_calls": list(calls), **rest} if rest.keys() <= {"role", "content", "refusal"}:
            return list(map(_call, calls))
        case list():
            return list(map(_call, value))
    return [_call(value)]


def _call(value: Any) -> Call:
    if not isinstance(value, dict):
        raise MalformedError
    fields = {key: field for key, field in value.items() if key not in _BOOKKEEPING}
    if fields.keys() == {"function"}:
        return _call(fields["function"])
    name = fields.pop("name", None)
    if not (isinstance(name, str) and len(fields) == 1 and min(fields) in _NAMES_OF_ARGUMENTS):
        raise MalformedError
    (arguments,) = fields.values()
    if isinstance(arguments, str):
        arguments = json_values.decode(arguments.strip() or "{}")
    if not isinstance(arguments, dict):
        raise MalformedError
    return Call(name, arguments)


def _blocks(text: str) -> Iterator[tuple[int, int]]:
    """Find where the content of each block starts and ends. The last need not be closed."""
    start = text.find(OPEN)
    while start >= 0:
        tags = (tag for tag in _TAGS.finditer(text, start + len(OPEN)) if tag[0] in (OPEN, CLOSE))
        end = next((tag.start() for tag in tags), len(text))
        yield start + len(OPEN), end
        start = text.find(OPEN, end)


def _spans(text: str) -> Iterator[re.Match[str]]:
    """Find the spans of a reply that may be calls. All `<tool_call>` blocks form one span."""
    loose, first = list(_NESTING.spans(text)), text.find(OPEN)
    if first < 0 or any(span.start() < first < span.end() for span in loose):  # as in a string
        return iter(loose)
    *_, (_, end) = _blocks(text)
    return filter(None, [ANY_TEXT.match(text, first, end + len(CLOSE))])


def _canonical(span: str) -> list[str]:
    calls = sorted([name, *json_values.tokens_of(given)] for name, given in parse_calls(span))
    return [token for call in calls for token in (";", *call)][1:] or [NO_CALL]


SYNTAX = replace(
    json_values.SYNTAX,
    spans=_spans,
    canonical=_canonical,
    string=re.compile(STRING),
    separators=(";",),
    silence=NO_CALL,
)
