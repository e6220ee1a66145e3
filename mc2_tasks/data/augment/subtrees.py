"""Finds an example's subtrees: stretches of words that say the same as a sub-program."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mc2_tasks.core.examples import Example
from mc2_tasks.data.targets.terms import FaultyTreeError, Term, parse_program

UNLABELLED = "span"
MAX_SPANS = 400


@dataclass(frozen=True)
class Span:
    """A stretch of an input's words, with its label in the span tree."""

    start: int
    stop: int  # one past its last word
    label: str  # a predicate, an entity such as `stateid#'texas'`, or UNLABELLED

    def holds(self, other: "Span") -> bool:
        return self.start <= other.start and other.stop <= self.stop


@dataclass(frozen=True, order=True)
class Argument:
    """A predicate's argument: its words on each side of the predicate, and its sub-program."""

    left: tuple[str, ...]
    right: tuple[str, ...]
    program: str


@dataclass(frozen=True)
class Subtree:
    """A span and the sub-program that it stands for: a place where a swap can be made."""

    example: Example
    words: Span  # labelled with its category, which is its outermost predicate
    head: Span  # that predicate's own words
    term: Term

    @property
    def argument(self) -> Argument:
        words = tuple(self.example.input.split())
        return Argument(
            left=words[self.words.start : self.head.start],
            right=words[self.head.stop : self.words.stop],
            program=self.example.target[self.term.arguments[0].start : self.term.arguments[-1].end],
        )

    def taking(self, donor: Argument) -> Example:
        """Make an example with this one's words for the predicate and the donor's for the rest."""
        words, target = self.example.input.split(), self.example.target
        head = words[self.head.start : self.head.stop]
        words[self.words.start : self.words.stop] = [*donor.left, *head, *donor.right]
        before = target[: self.term.arguments[0].start]
        after = target[self.term.arguments[-1].end :]
        return replace(self.example, input=" ".join(words), target=before + donor.program + after)


def find_subtrees(example: Example, spans: Sequence[Span]) -> list[Subtree]:
    """Find an example's subtrees. Raises FaultyTreeError where the spans do not fit it."""
    program = parse_program(example.target)
    _check(spans, len(example.input.split()), program)
    return list(_subtrees(example, spans, program))


def _subtrees(example: Example, spans: Sequence[Span], program: Term) -> Iterator[Subtree]:
    leaves = [span for span in spans if span.label != UNLABELLED]
    labels = {leaf.label for leaf in leaves}

    def said_in(span: Span) -> Counter[str]:
        return Counter(leaf.label for leaf in leaves if span.holds(leaf))

    def meant_by(term: Term) -> Counter[str]:
        """Every call needs words of its own. A constant such as `all` may have none."""
        aligned = ((part, labels & _labels(part)) for part in term.walk())
        return Counter(max(own, default="") for part, own in aligned if own or part.arguments)

    for leaf in leaves:
        round_it = sorted((s for s in spans if s.holds(leaf)), key=lambda s: s.stop - s.start)
        alone = [span for span in round_it if said_in(span).total() == 1]
        if not 0 < len(alone) < len(round_it):
            continue
        head, words = alone[-1], round_it[len(alone)]
        # The argument must be one constituent: words scattered round the head don't transplant.
        argument = said_in(words) - said_in(head)
        if any(words.holds(span) and said_in(span) == argument for span in spans):
            calls = (term for term in program.walk() if term.name == leaf.label and term.arguments)
            if term := next((call for call in calls if meant_by(call) == said_in(words)), None):
                yield Subtree(example, replace(words, label=leaf.label), head, term)


def _labels(term: Term) -> set[str]:
    """List the span labels that could stand for this term."""
    return {term.name, *(f"{term.name}#{first.name}" for first in term.arguments[:1])}


def _check(spans: Sequence[Span], length: int, program: Term) -> None:
    if len(spans) > MAX_SPANS:
        raise FaultyTreeError(f"it has {len(spans)} spans, and the limit is {MAX_SPANS}")
    known = {UNLABELLED}.union(*map(_labels, program.walk()))
    for span in spans:
        if not 0 <= span.start < span.stop <= length:
            raise FaultyTreeError(f"{_name(span)} is not a range within its {length} words")
        if span.label not in known:
            raise FaultyTreeError(
                f"{_name(span)} is labelled {span.label!r}, which its target lacks"
            )
    for one, other in itertools.permutations(spans, 2):
        if one.start < other.start < one.stop < other.stop:
            raise FaultyTreeError(f"{_name(one)} crosses {_name(other)}")


def _name(span: Span) -> str:
    return f"the span [{span.start}, {span.stop - 1}]"
