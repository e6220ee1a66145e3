"""When two queries' results are the same, by the rule of Spider (Zhong et al., 2020)."""

import re
from collections import Counter
from collections.abc import Sequence

from mc2_tasks.scoring.execution.sandbox import Row
from mc2_tasks.scoring.statements import COMMENT

_LANDMARK = re.compile(
    rf"""{COMMENT}|'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|[()]|\b(?P<order>order)\b""", re.IGNORECASE
)


def is_ordered(query: str) -> bool:
    """Tell whether a query has an ORDER BY outside all brackets."""
    depth = 0
    for landmark in _LANDMARK.finditer(query):
        depth += (landmark[0] == "(") - (landmark[0] == ")")
        if landmark["order"] and not depth:
            return True
    return False


def same_rows(found: Sequence[Row], expected: Sequence[Row], *, in_order: bool) -> bool:
    """Compare two results as bags of rows, or as lists, with their columns in any order."""
    if not (found and expected):
        return not (found or expected)
    if (len(found), len(found[0])) != (len(expected), len(expected[0])):
        return False
    ours, theirs = (list(zip(*rows, strict=True)) for rows in (found, expected))
    if in_order:
        return Counter(ours) == Counter(theirs)
    # Each entry is an order of some of our columns that gives the first of theirs.
    pending = [(list[Row](), Counter(ours))]
    while pending:
        placed, left = pending.pop()
        if not left:
            return True
        wanted = _bag(theirs[: len(placed) + 1])
        fitting = (column for column in reversed(left) if _bag([*placed, column]) == wanted)
        pending += [([*placed, column], left - Counter([column])) for column in fitting]
    return False


def _bag(columns: Sequence[Row]) -> dict[Row, int]:
    return dict(Counter(zip(*columns, strict=True)))
