"""One round of swaps, each in the sentence and in the program together."""

import bisect
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from mc2_tasks.augment.subtrees import Argument, Subtree
from mc2_tasks.benchmarks import scan
from mc2_tasks.core.pool import Example

_OTHER_WAY = {"left": "right", "right": "left"}


@dataclass(frozen=True)
class Swaps:
    """Numbered rows that are made on demand: their count grows with the square of the data's."""

    count: int
    make: Callable[[int], Example]


def subtree_swaps(subtrees: Sequence[Subtree]) -> Swaps:
    """Each subtree with each argument that its predicate takes anywhere."""
    arguments: dict[str, set[Argument]] = defaultdict(set)
    for subtree in subtrees:
        arguments[subtree.words.label].add(subtree.argument)

    @functools.cache
    def donors(category: str, has_left: bool, has_right: bool) -> list[Argument]:
        """A donor may have words only on a side where the host has some."""
        fitting = (one for one in arguments[category] if has_left or not one.left)
        return sorted(one for one in fitting if has_right or not one.right)

    # Hosts that differ only in what they give up would make the same rows.
    blank = Argument(("\0",), ("\0",), "\0")
    hosts = list({(host.taking(blank), _fit(host)): host for host in subtrees}.values())
    firsts = [0, *itertools.accumulate(len(donors(*_fit(host))) for host in hosts)]

    def make(number: int) -> Example:
        at = bisect.bisect_right(firsts, number) - 1
        return hosts[at].taking(donors(*_fit(hosts[at]))[number - firsts[at]])

    return Swaps(firsts[-1], make)


def _fit(host: Subtree) -> tuple[str, bool, bool]:
    return host.words.label, host.words.start < host.head.start, host.head.stop < host.words.stop


def direction_swaps(rows: Iterable[Example]) -> Swaps:
    """SCAN's rows with one `left` or `right` turned the other way."""
    swapped = [new for row in rows for new in _turn_each_clause(row)]
    return Swaps(len(swapped), swapped.__getitem__)


def _turn_each_clause(row: Example) -> Iterable[Example]:
    """The grammar tells which actions are a clause's own, as a span tree would."""
    link = " after " if " after " in row.input else " and "
    clauses = row.input.split(link)
    for at, clause in enumerate(clauses):
        for old, new in _OTHER_WAY.items():
            if old in clause:
                words, actions = list(clauses), [scan.targets()[each] for each in clauses]
                words[at] = clause.replace(old, new)
                actions[at] = actions[at].replace(old.upper(), new.upper())
                yield Example(link.join(words), " ".join(actions[:: -1 if "after" in link else 1]))
