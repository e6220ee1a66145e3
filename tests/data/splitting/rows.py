"""A small language of calls, with enough combinations to hold some out."""

import itertools

from mc2_tasks import Example

OUTER, INNER = ["count", "first", "last", "sum"], ["big", "new", "old", "red", "far"]
ROWS = [
    Example(
        f"{outer} {' '.join(inner)} {noun}s",
        f"{outer}({''.join(f'{one}(' for one in inner)}{noun}{')' * len(inner)})",
    )
    for outer in OUTER
    for depth in (1, 2)
    for inner in itertools.permutations(INNER, depth)
    for noun in ("car", "dog")
]
