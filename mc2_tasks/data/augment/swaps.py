"""One round of swaps, each in the sentence and in the program together."""

import bisect
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from mc2_tasks.core.examples import Example
from mc2_tasks.data.augment.subtrees import Argument, Subtree


@dataclass(frozen=True)
class Swaps:
    """Numbered examples, made on demand because their count is quadratic in the data's size."""

    count: int
    make: Callable[[int], Example | None]


def subtree_swaps(subtrees: Sequence[Subtree]) -> Swaps:
    """Each subtree with each argument that its predicate takes anywhere."""
    arguments: dict[str, set[Argument]] = defaultdict(set)
    for subtree in subtrees:
        arguments[subtree.words.label].add(subtree.argument)

    @functools.cache
    def donors(category: str, has_left: bool, has_right: bool) -> list[Argument]:
        """List a host's replacements, which have words only on sides where it has some."""
        fitting = (argument for argument in arguments[category] if has_left or not argument.left)
        return sorted(subtree for subtree in fitting if has_right or not subtree.right)

    # Subtrees that differ only in the argument that is replaced would make the same examples.
    blank = Argument(("\0",), ("\0",), "\0")
    hosts = list({(host.taking(blank), _fit(host)): host for host in subtrees}.values())
    firsts = [0, *itertools.accumulate(len(donors(*_fit(host))) for host in hosts)]

    def make(number: int) -> Example:
        at = bisect.bisect_right(firsts, number) - 1
        return hosts[at].taking(donors(*_fit(hosts[at]))[number - firsts[at]])

    return Swaps(firsts[-1], make)


def _fit(host: Subtree) -> tuple[str, bool, bool]:
    return host.words.label, host.words.start < host.head.start, host.head.stop < host.words.stop


def listed_swaps(examples: Iterable[Example]) -> Swaps:
    """Wrap a list of swaps that were few enough to be made all at once."""
    made = list(examples)
    return Swaps(len(made), made.__getitem__)
