"""Trees in brackets, whose spacing is ignored: s-expressions, and TOP's `[IN:CALL [SL:WHO mum ] ]`.

The first bracket says which kind nests. The other kind is text, as in `[SL:TEXT hi :) ]`.
"""

import re
import unicodedata

from mc2_tasks.scoring.nesting import MAX_DEPTH, STRING, Nesting
from mc2_tasks.scoring.syntax import MalformedError, Syntax

_MARKS = {"(": re.compile(rf"(?<![^\s(]){STRING}|[()]"), "[": re.compile(r"[\[\]]")}
_TOKENS = {
    "(": re.compile(rf"(?<![^\s(]){STRING}|[()]|[^\s()]+"),
    "[": re.compile(r"[\[\]]|[^\s\[\]]+"),
}
_NESTING = Nesting(
    re.compile(r"[(\[]"), _MARKS.__getitem__, re.compile(r"\([^()]*\)|\[(?!\w+:)[^\[\]]*\]")
)


def _tokens(span: str) -> list[str]:
    return _TOKENS.get(span[:1], _TOKENS["("]).findall(unicodedata.normalize("NFC", span))


def _canonical(span: str) -> list[str]:
    tokens, depth = _tokens(span), 0
    opening, closing = ("[", "]") if span.startswith("[") else ("(", ")")
    for token in tokens:
        if not depth and token != opening:
            raise MalformedError
        depth += (token == opening) - (token == closing)
        if depth > MAX_DEPTH:
            raise MalformedError
    if depth:
        raise MalformedError
    return tokens


SYNTAX = Syntax(
    _NESTING.spans,
    _canonical,
    _tokens,
    re.compile(STRING),
    keeps_spaces=True,
    is_literal=True,
    version=4,
)
