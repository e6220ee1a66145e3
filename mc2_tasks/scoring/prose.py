"""Tells a line of English from a line of code, where either may follow an answer."""

import re

_COMMON_WORDS = (
    "the|this|that|these|those|it|its|you|your|we|our|my|me|which|would|will|should|can|could|"
    "here|there|are|was|however|though|because|assuming|hope|please"
)
_SQL_WORDS = (
    "select|distinct|all|from|where|group|order|by|having|limit|offset|union|intersect|except|"
    "join|left|right|inner|outer|cross|full|natural|on|using|and|or|not|in|is|null|nulls|like|"
    "between|exists|as|asc|desc|case|when|then|else|end|insert|into|values|update|set|delete|drop|"
    "create|alter|table|view|index|if|add|column|with|fetch|rows|collate|for"
)
_WORD = rf"(?!(?i:{_SQL_WORDS})\b)[A-Za-z]+"

# Matches at the start of text that reads as prose before its line, bracket or first string ends.
PROSE = (
    r"(?:[^\n'\"()]{0,60}?(?<![\w.@$/-])"
    rf"(?:(?i:{_COMMON_WORDS})(?![\w(=/-]|\.\w)|I(?: [a-z]|'[a-z])|{_WORD} {_WORD} {_WORD}\b)"
    r"|[^\n]{0,200}:[*_ ]{0,3}(?:\n|\Z)"
    r"|[A-Z][a-z]+[, ][^\n=<>]{0,200}[.!?][*_ ]{0,3}(?:\n|\Z))"
)
_PROSE = re.compile(PROSE)


def is_prose(text: str, start: int = 0) -> bool:
    """Tell whether the text from `start` on reads as English."""
    return bool(_PROSE.match(text, start))
