"""GeoQuery's SQL: exact apart from spacing, keyword case, quotes, aliases and a final `;`."""

import re

from mc2_tasks.scoring.statements import COMMENT, Statements
from mc2_tasks.scoring.syntax import MalformedError, Syntax

_OPERATOR_WORDS = {"AND", "OR", "IN", "LIKE", "IS", "BETWEEN"}
_STRUCTURE_WORDS = {
    *("SELECT", "DISTINCT", "FROM", "AS", "WHERE", "GROUP", "ORDER", "BY", "HAVING", "LIMIT"),
    *("ASC", "DESC", "NOT", "ALL", "JOIN", "LEFT", "INNER", "OUTER", "ON"),
}
_KEYWORDS = {*_OPERATOR_WORDS, *_STRUCTURE_WORDS, "COUNT", "MAX", "MIN", "SUM", "AVG"}
_OPENING = r"select(?![^\W_])\s*(?:distinct\b|[*(]|\w+(?:\.\w|\s\.|\s?[(,]|\s+from\b))"
_STRING = re.compile(r""""[^"]{0,200}"|'[^']{0,200}'""")
_TOKEN = re.compile(rf"({_STRING.pattern})|{COMMENT}|(\d+\.\d+|\w+|\S)")

# The grammar, over shapes: `v` is a name or value, `o` an operator and `B` a checked bracket.
_OPERAND = r"(?:NOT |ALL )?(?:v \. v |v B |v |B )"
_EXPRESSION = rf"{_OPERAND}(?:(?:NOT )?(?:o |\* ){{1,2}}{_OPERAND})*"
_COLUMN = rf"(?:\* |{_EXPRESSION}(?:AS v )?)"
_TABLE = r"[vB] (?:(?:AS )?v )?"
_JOIN = rf"(?:LEFT |INNER )?(?:OUTER )?JOIN {_TABLE}ON {_EXPRESSION}"
_KEY = rf"{_EXPRESSION}(?:ASC |DESC )?"
_QUERY = (
    rf"SELECT (?:DISTINCT )?{_COLUMN}(?:, {_COLUMN})*FROM {_TABLE}(?:, {_TABLE}|{_JOIN})*"
    rf"(?:WHERE {_EXPRESSION})?(?:GROUP BY {_KEY}(?:, {_KEY})*)?(?:HAVING {_EXPRESSION})?"
    rf"(?:ORDER BY {_KEY}(?:, {_KEY})*)?(?:LIMIT v )?"
)
_IN_BRACKETS = re.compile(rf"{_QUERY}|\* |(?:DISTINCT )?{_EXPRESSION}(?:, {_EXPRESSION})*")


def _tokens(answer: str) -> list[str]:
    tokens = [" ".join(text.split()) for text in map("".join, _TOKEN.findall(answer)) if text]
    tokens = tokens[:-1] if tokens[-1:] == [";"] else tokens
    return [token.upper() if token.upper() in _KEYWORDS else _requoted(token) for token in tokens]


def _requoted(token: str) -> str:
    """Put values in double quotes, as the golds have them. SQLite reads both kinds alike."""
    return f'"{token[1:-1]}"' if len(token) > 1 and token[0] == "'" else token


def _shape(token: str) -> str:
    if token in _OPERATOR_WORDS or token in "<>=!+-/":
        return "o "
    is_value = token not in _STRUCTURE_WORDS and (len(token) > 1 or token.isalnum())
    return "v " if is_value else f"{token} "


def _check_grammar(tokens: list[str]) -> None:
    levels = [""]  # the shape so far of the query, and of each bracket that is open
    for token in tokens:
        if token == "(":
            levels.append("")
        elif token != ")":
            levels[-1] += _shape(token)
        elif len(levels) > 1 and _IN_BRACKETS.fullmatch(levels.pop()):
            levels[-1] += "B "
        else:
            raise MalformedError
    if len(levels) > 1 or not re.fullmatch(_QUERY, levels[0]):
        raise MalformedError


def _rename_aliases(tokens: list[str]) -> list[str]:
    """Renumber aliases by first appearance. A table or column of the same name is left alone."""
    padded = ["", "", *tokens, ""]
    windows = list(zip(padded, padded[1:], padded[2:], padded[3:], strict=False))
    aliased = {token: source for source, before, token, _ in windows if before == "AS"}
    numbers: dict[str, int] = {}
    renamed = []
    for qualifier, before, token, after in windows:
        is_table = before in ("FROM", "JOIN", ",") and after == "AS"
        is_stored_column = before == "." and aliased.get(qualifier) != ")"
        if token in aliased and not (is_table or is_stored_column):
            token = f"#{numbers.setdefault(token, len(numbers))}"
        renamed.append(token)
    return renamed


def _canonical(answer: str) -> list[str]:
    _check_grammar(tokens := _tokens(answer))
    return _rename_aliases(tokens)


SYNTAX = Syntax(
    Statements(_OPENING, must_hold="from"),
    _canonical,
    lambda answer: _rename_aliases(_tokens(answer)),
    _STRING,
    version=4,
)
