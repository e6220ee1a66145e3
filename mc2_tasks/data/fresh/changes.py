"""The two-change check, for languages that are too large to search. It is evidence, not proof.

It tries every grammar within two changes of the true one. A change gives a word another rule, or
moves a joiner in the order of precedence.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mc2_tasks.data.fresh.grammar import Grammar, Pair, Sentence, role_of, rules_for, symbols_of


class Change(NamedTuple):
    """A word's new rule, or a joiner's new strength."""

    word: str
    to: str | float


def answers_nearby(grammar: Grammar, shown: Sequence[Pair], query: Sentence) -> Iterator[str]:
    """Give the answer of each grammar within two changes that fits the demonstrations."""
    symbols = symbols_of(shown)
    changes = list(single_changes(grammar, symbols))
    lacking = [(pair, grammar.rules.keys() - pair.sentence) for pair in shown]
    menders = {change: _menders(grammar, change, lacking) for change in changes}
    pairs = (
        both
        for change, other in itertools.combinations(changes, 2)
        if other.word in menders[change] and change.word in menders[other]
        for both in _together(change, other)
    )
    for some in itertools.chain(([change] for change in changes), pairs):
        rival = changed(grammar, some)
        if all(rival.output(sentence) == output for sentence, output in shown):
            yield rival.output(query)


def single_changes(grammar: Grammar, symbols: str) -> Iterator[Change]:
    """List the grammars one change away. This one's strengths must be 0, 1, 2 and so on."""
    for word, rule in grammar.rules.items():
        yield from (Change(word, new) for new in rules_for(role_of(rule), symbols) if new != rule)
    gaps = [place - 0.5 for place in range(len(grammar.strengths) + 1)]
    for word, strength in grammar.strengths.items():
        yield from (Change(word, gap) for gap in gaps if abs(gap - strength) > 1)


def changed(grammar: Grammar, changes: Sequence[Change]) -> Grammar:
    rules = {word: to for word, to in changes if isinstance(to, str)}
    strengths = {word: to for word, to in changes if not isinstance(to, str)}
    return Grammar({**grammar.rules, **rules}, {**grammar.strengths, **strengths})


def _menders(
    grammar: Grammar, change: Change, lacking: Sequence[tuple[Pair, set[str]]]
) -> set[str]:
    """Find the second changes that could mend this one: their word is in all that it breaks."""
    rival, words = changed(grammar, [change]), set(grammar.rules)
    for (sentence, output), absent in lacking:
        if change.word not in absent and absent & words and rival.output(sentence) != output:
            words -= absent
    return words


def _together(one: Change, other: Change) -> Iterator[list[Change]]:
    if one.word == other.word and type(one.to) is type(other.to):
        return  # the second would only undo the first
    if one.to == other.to and not isinstance(one.to, str):  # into one gap, in either order
        yield from ([Change(one.word, one.to + step), other] for step in (-0.25, 0.25))
    else:
        yield [one, other]
