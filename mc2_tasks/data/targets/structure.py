"""The atoms and compounds of a data set's targets, with literals left out."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.examples import Example, order_key
from mc2_tasks.core.primitives import fold
from mc2_tasks.data.targets.readings import LITERAL, READINGS, TOKENS, Reading, own_reading
from mc2_tasks.data.targets.terms import MAX_DEPTH, Term

AUTO = "auto"
SAMPLE = 200  # targets on which the readings are tried
FITS = 0.9  # the share of them that a reading must parse to be chosen
COPIED = 0.9  # a leaf is a literal if this share of the targets that have it copy it from the input
COMMON = 0.05, 20  # unless it is vocabulary: in this share of all targets, and in this many
_PLAIN_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True, slots=True)
class Structure:
    """One target's parts. Targets that differ only in their literals have equal structures."""

    atoms: tuple[str, ...]  # each occurrence, like `compounds`
    compounds: tuple[str, ...]
    template: tuple[tuple[str, int], ...]  # each node's name and number of arguments


@dataclass(frozen=True)
class Analysis:
    """The structure of each of some examples' targets."""

    reading: str
    structures: list[Structure]
    unread: list[str]  # the targets that the reading cannot parse, which were read as tokens

    @property
    def has_structure(self) -> bool:
        """False for class labels and the like, which cannot be combined in new ways."""
        compounded = [structure.template for structure in self.structures if structure.compounds]
        return 2 * len(compounded) >= len(self.structures) and len(set(compounded)) > 5


def analyse(examples: Sequence[Example], reading: str | Callable[[str], Any] = AUTO) -> Analysis:
    """Read the targets in the way named, by a user's function, or in the first way that fits."""
    targets = dict.fromkeys(example.target for example in examples)
    chosen = _find_reading(reading, targets)
    parsed = {target: _parse(chosen, target) for target in targets}
    unread = sorted(target for target, term in parsed.items() if term is None)
    if 2 * len(unread) > len(targets):
        raise UserError(
            f"{len(unread)} of {len(targets)} distinct targets cannot be read as {chosen.name}, "
            f"such as {excerpt(unread[0])}. The readings are {', '.join(READINGS)}."
        )
    terms = {target: term or TOKENS.parse(target) for target, term in parsed.items()}
    literals = set() if chosen.knows_literals else _copied_leaves(examples, terms)
    known: dict[Term, Structure] = {}
    for target, term in terms.items():
        terms[target] = blanked = _blanked(term, literals) if literals else term
        if blanked not in known:
            known[blanked] = _structure(blanked, chosen if parsed[target] else TOKENS)
    by_target = {target: known[term] for target, term in terms.items()}
    return Analysis(chosen.name, [by_target[example.target] for example in examples], unread)


def unseen_compounds(train: Iterable[Structure], test: Iterable[Structure]) -> list[list[str]]:
    """For each test target, its compounds that no training target has."""
    seen = set().union(
        *(
            structure.compounds
            for structure in {id(structure): structure for structure in train}.values()
        )
    )
    return [sorted(set(example.compounds) - seen) for example in test]


def _find_reading(reading: str | Callable[[str], Any], targets: Collection[str]) -> Reading:
    if callable(reading):
        return own_reading(reading)
    if reading in READINGS:
        return READINGS[reading]
    if reading != AUTO:
        raise UserError(f"{reading!r} is not a reading. Use one of: {', '.join(READINGS)}.")
    sample = sorted(targets, key=order_key)[:SAMPLE]
    for candidate in READINGS.values():
        terms = list(filter(None, (_parse(candidate, target) for target in sample)))
        trees = sum(bool(term.arguments) for term in terms)
        if len(terms) >= FITS * len(sample) and 2 * trees >= len(terms):
            return candidate
    return TOKENS


def _parse(reading: Reading, target: str) -> Term | None:
    try:
        level: Sequence[Term] = [term := reading.parse(target)]
    except (ValueError, RecursionError):
        return None
    for _ in range(MAX_DEPTH):
        level = [argument for node in level for argument in node.arguments]
        if not level:
            return term
    return None


def _copied_leaves(examples: Sequence[Example], terms: dict[str, Term]) -> set[str]:
    """Names and the like. `city` is none, though it is often copied: `cities` gives it too."""
    leaves = {
        target: {node.name for node in term.walk() if not node.arguments}
        for target, term in terms.items()
    }
    words = {leaf: set(_PLAIN_WORD.findall(fold(leaf))) for leaf in set().union(*leaves.values())}
    uses, copies = Counter[str](), Counter[str]()
    for example in examples:
        said, own = set(_PLAIN_WORD.findall(fold(example.input))), leaves[example.target]
        uses.update(own)
        copies.update([leaf for leaf in own if words[leaf] and words[leaf] <= said])
    common = max(COMMON[0] * len(examples), COMMON[1])
    return {leaf for leaf, count in copies.items() if COPIED * uses[leaf] <= count < common}


def _blanked(term: Term, literals: Collection[str]) -> Term:
    if not term.arguments:
        return LITERAL if term.name in literals else term
    kept = (
        _blanked(argument, literals)
        if argument.arguments or argument.name in literals
        else argument
        for argument in term.arguments
    )
    return Term(term.name, tuple(kept))


def _structure(term: Term, reading: Reading) -> Structure:
    nodes = term.walk()
    return Structure(
        tuple(node.name for node in nodes if node.name not in ("", LITERAL.name)),
        tuple(map(sys.intern, reading.compounds(term))),
        tuple((node.name, len(node.arguments)) for node in nodes),
    )
