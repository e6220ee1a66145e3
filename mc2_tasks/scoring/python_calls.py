"""Reads calls in Python's syntax as the JSON that they stand for. Nothing is ever run."""

import ast
import keyword
import math
import re
import warnings
from decimal import Decimal
from typing import Any

from mc2_tasks.scoring.json_values import distinct_keys
from mc2_tasks.scoring.syntax import MalformedError

# A string that is not closed ends with its line, or in triple quotes with the text.
STRING = "|".join(
    [
        *(rf"{mark * 3}(?s:[^\\]|\\.)*?(?:{mark * 3}|\\?\Z)" for mark in "\"'"),
        r'"(?:[^"\\\n]|\\.)*"?',
        r"(?<![^\W_])'(?:[^'\\\n]|\\.)*'?",
    ]
)

_JSON_WORDS = {"true": True, "false": False, "null": None}
# A tool's argument may be called `from`, which Python would not parse.
_RESERVED = re.compile(rf"{STRING}|\b(?P<word>{'|'.join(keyword.kwlist)})(?=\s*=[^=])")
_ESCAPE = "mc2_reserved_"


def decode(text: str) -> Any:
    """Read a value, in which `f(a=1)` is `{"name": "f", "arguments": {"a": 1}}`."""
    source = _RESERVED.sub(lambda found: _ESCAPE * bool(found["word"]) + found[0], text)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of the text's own escapes
            whole = ast.parse(source, mode="eval").body
        return list(map(_call, whole.elts)) if isinstance(whole, ast.List) else _call(whole)
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        raise MalformedError from None


def _call(node: ast.expr) -> Any:
    if not isinstance(node, ast.Call):
        return _value(node)
    if node.args or not all(argument.arg for argument in node.keywords):
        raise MalformedError
    pairs = [(str(given.arg).removeprefix(_ESCAPE), _value(given.value)) for given in node.keywords]
    return {"name": _dotted(node.func), "arguments": distinct_keys(pairs)}


def _dotted(node: ast.expr) -> str:
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=owner, attr=name):
            return f"{_dotted(owner)}.{name}"
    raise MalformedError


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=str() | bool() | None as value):
            return value
        case ast.Constant(value=int(number)):
            return Decimal(number)
        case ast.Constant(value=float(number)) if math.isfinite(number):
            return Decimal(repr(number))
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=ast.Constant() as operand):
            if isinstance(size := _value(operand), Decimal):
                return size.copy_negate() if isinstance(sign, ast.USub) else size
        case ast.Name(id=word) if word in _JSON_WORDS:
            return _JSON_WORDS[word]
        case ast.List(elts=members) | ast.Tuple(elts=members):
            return list(map(_value, members))
        case ast.Dict(keys=keys, values=values):
            pairs = list(zip(map(_value, keys), map(_value, values), strict=True))
            if all(isinstance(key, str) for key, _ in pairs):
                return distinct_keys(pairs)
    raise MalformedError
