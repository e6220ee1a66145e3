"""The scorers for users' own data, and the choice among them that `scorer=auto` makes."""

import re
from collections.abc import Iterable

from mc2_tasks.core.examples import order_key
from mc2_tasks.scoring import brackets, json_values, sql, text
from mc2_tasks.scoring.syntax import Syntax

AUTO = "auto"
GENERAL: dict[str, Syntax] = {
    "text": text.SYNTAX,
    "exact": text.EXACT,
    "sql": sql.SYNTAX,
    "brackets": brackets.SYNTAX,
    "json": json_values.SYNTAX,
}
SAMPLE = 500  # distinct targets
PARSED = 0.9  # the share of them that a scorer must parse to be chosen
CODE = 0.3  # the share that must have a sign of code, since many commands are only words

_SIGN_OF_CODE = re.compile(
    r"\s--?[A-Za-z]|\s\.{1,2}/|\s[~*]?/\w|[=|\\{}^]|\$[A-Za-z({]|\w[(\[]|\*\.|&&|\n[ \t]+\S"
    r"|\A(?:git|ls|cd|rm|cp|mv|mkdir|grep|sed|awk|tar|ssh|curl|sudo|chmod|docker|kubectl|npm|pip)\b"
)


def choose_scorer(given: str, targets: Iterable[str]) -> str:
    """Resolve `auto` to the first scorer that parses nine in ten targets, or `exact` or `text`."""
    if given != AUTO:
        return given
    sample = sorted(set(targets), key=order_key)[:SAMPLE]
    for name in ("json", "sql", "brackets"):
        if sum(bool(GENERAL[name].parse(target)) for target in sample) >= PARSED * len(sample):
            return name
    signs = (_SIGN_OF_CODE.search(target) for target in sample)
    return "exact" if sum(map(bool, signs)) >= CODE * len(sample) else "text"
