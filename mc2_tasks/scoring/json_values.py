"""JSON objects and arrays. Spacing and the order of keys are ignored.

Types are not: 1, "1" and true all differ. JSON has one type of number, so 1 equals 1.0.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NoReturn

from mc2_tasks.scoring.nesting import MAX_DEPTH, STRING, Nesting
from mc2_tasks.scoring.syntax import MalformedError, Syntax

_MARKS = re.compile(rf"{STRING}|[{{}}\[\]]")
_TOKEN = re.compile(rf"{STRING}|[\w.+-]+|\S")
_NESTING = Nesting(
    re.compile(
        r"""\{(?=\s{0,99}(?:["'}]|\w{1,99}:))|\[(?=\s{0,99}(?:[-\d"'{\[\]]|true|false|null))"""
    ),
    lambda _first: _MARKS,
    re.compile(r"\[\d{0,3}\]"),
)


def _refuse(_constant: str) -> NoReturn:
    raise MalformedError


def distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Make an object, unless a key is repeated."""
    fields = dict(pairs)
    if len(fields) < len(pairs):  # readers disagree on which value counts
        raise MalformedError
    return fields


_DECODER = json.JSONDecoder(
    parse_float=Decimal, parse_int=Decimal, parse_constant=_refuse, object_pairs_hook=distinct_keys
)


def decode(text: str) -> Any:
    """Read strict JSON, with each number as a Decimal. Raises MalformedError."""
    try:
        return _DECODER.decode(text)
    except (ValueError, ArithmeticError, RecursionError):
        raise MalformedError from None


def tokens_of(value: Any) -> list[str]:
    """Give the canonical tokens of a decoded object or array."""
    if not isinstance(value, dict | list):
        raise MalformedError
    return list(_written(value, MAX_DEPTH))


def _written(value: Any, depth_left: int) -> Iterator[str]:
    if isinstance(value, Decimal):
        yield _number(value)
    elif not isinstance(value, dict | list):
        yield json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
    elif not depth_left:
        raise MalformedError
    else:
        yield "{" if isinstance(value, dict) else "["
        for place, member in enumerate(sorted(value) if isinstance(value, dict) else value):
            yield from [","] if place else []
            yield from _written(member, depth_left - 1)
            if isinstance(value, dict):
                yield from (":", *_written(value[member], depth_left - 1))
        yield "}" if isinstance(value, dict) else "]"


def _number(value: Decimal) -> str:
    """One spelling for equal numbers, with every digit kept."""
    if not value:
        return "0"
    is_plain = abs(value.adjusted()) < 30
    digits, e, exponent = format(value, "f" if is_plain else "e").partition("e")
    return (digits.rstrip("0").rstrip(".") if "." in digits else digits) + e + exponent


SYNTAX = Syntax(
    _NESTING.spans,
    lambda span: tokens_of(decode(span)),
    _TOKEN.findall,
    re.compile(STRING),
    keeps_spaces=True,
    is_literal=True,
    version=4,
)
