"""The scorers for users' own data, and the choice among them that `scorer=auto` makes."""

import re
from collections.abc import Iterable

from mc2_tasks.core.examples import Example, annotated, order_key
from mc2_tasks.scoring import brackets, calls, json_values, sql, text
from mc2_tasks.scoring.syntax import Syntax

AUTO, EXECUTION = "auto", "execution"
GENERAL: dict[str, Syntax] = {
    "text": text.SYNTAX,
    "exact": text.EXACT,
    "sql": sql.SYNTAX,
    EXECUTION: sql.SYNTAX,
    "calls": calls.SYNTAX,
    "brackets": brackets.SYNTAX,
    "json": json_values.SYNTAX,
}
SAMPLE = 500  # distinct targets
PARSED = 0.9  # the share of them that a scorer must parse to be chosen
CALLED = 0.3  # the share that must be calls, where all examples offer tools
CODE = 0.3  # the share that must have a sign of code, since many commands are only words

_SIGN_OF_CODE = re.compile(
    r"\s--?[A-Za-z]|\s\.{1,2}/|\s[~*]?/\w|[=|\\{}^]|\$[A-Za-z({]|\w[(\[]|\*\.|&&|\n[ \t]+\S"
    r"|\A(?:git|ls|cd|rm|cp|mv|mkdir|grep|sed|awk|tar|ssh|curl|sudo|chmod|docker|kubectl|npm|pip)\b"
)


def likeliest_scorer(examples: Iterable[Example]) -> str:
    """Name the first scorer that parses nine in ten targets, or else `exact` or `text`."""
    has_tools = {example.target: bool(annotated(example).tools) for example in examples}
    sample = sorted(has_tools, key=order_key)[:SAMPLE]
    # Where tools are on offer, a target in prose is the decision to call none.
    called = sum(bool(calls.SYNTAX.parse(target)) for target in sample)
    if all(has_tools.values()) and called >= CALLED * len(sample):
        return "calls"
    for name in ("calls", "json", "sql", "brackets"):
        if sum(bool(GENERAL[name].parse(target)) for target in sample) >= PARSED * len(sample):
            return name
    signs = (_SIGN_OF_CODE.search(target) for target in sample)
    return "exact" if sum(map(bool, signs)) >= CODE * len(sample) else "text"
