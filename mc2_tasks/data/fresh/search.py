"""The full search: every answer that some grammar gives which fits the demonstrations.

It assumes nothing that a prompt does not say: not the words' roles, how many have each, or that
symbols differ. It matches each output from the left, and chooses a rule, or which joiner is
weakest, only when that is first needed.
"""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mc2_tasks.data.fresh.grammar import Pair, Role, Sentence, rewrite, rules_for, symbols_of

Trie = dict[str, Any]  # rules by their parts, one at a time. The key "" has a whole rule
Stronger = Mapping[str, frozenset[str]]  # for a joiner, all that are known to bind more tightly


class Known(NamedTuple):
    """The part of a grammar that has been chosen."""

    rules: Mapping[str, str]
    stronger: Stronger


def answers(shown: Sequence[Pair], query: Sentence) -> Iterator[str]:
    """With repeats. Every word of the query must be in some demonstration."""
    symbols = symbols_of(shown)
    in_order = _fewest_new_words_first(shown)
    for roles in possible_roles([query, *(pair.sentence for pair in shown)]):
        search = _Search(roles, symbols)
        for known in search.fits(in_order, Known({}, {})):
            yield from (output for output, _ in search.outputs(query, known.rules, known.stronger))


def possible_roles(sentences: Sequence[Sentence]) -> Iterator[dict[str, Role]]:
    """Each way to give the words roles under which all the sentences are well formed."""
    words = list(dict.fromkeys(itertools.chain.from_iterable(sentences)))
    # A name comes first or after a joiner, and nothing else does. No joiner comes last.
    pairs = {pair for sentence in sentences for pair in itertools.pairwise(("<", *sentence, ">"))}

    def extend(roles: dict[str, Role]) -> Iterator[dict[str, Role]]:
        decided = (pair for pair in pairs if pair[0] in roles and pair[1] in roles)
        for first, second in decided:
            if (roles[first] == "joiner") != (roles[second] == "name"):
                return
        if len(roles) == len(words) + 2:
            yield {word: roles[word] for word in words}
            return
        for role in ("name", "suffix", "joiner"):
            yield from extend({**roles, words[len(roles) - 2]: role})

    return extend({"<": "joiner", ">": "suffix"})


def _fewest_new_words_first(shown: Sequence[Pair]) -> list[Pair]:
    left, ordered, seen = list(shown), [], set[str]()
    while left:
        ordered.append(
            min(left, key=lambda pair: (len(set(pair.sentence) - seen), len(pair.output)))
        )
        left.remove(ordered[-1])
        seen.update(ordered[-1].sentence)
    return ordered


@functools.cache
def _trie(rules: tuple[str, ...]) -> Trie:
    root: Trie = {}
    for rule in rules:
        functools.reduce(lambda node, part: node.setdefault(part, {}), rule, root)[""] = rule
    return root


@dataclass(frozen=True)
class _Search:
    """The search under one choice of roles."""

    roles: Mapping[str, Role]
    symbols: str

    def fits(self, shown: Sequence[Pair], known: Known) -> Iterator[Known]:
        """Each way to extend what is known so that it gives all these outputs."""
        if not shown:
            yield known
            return
        sentence, output = shown[0]
        for rest, extended in self._match(sentence, output, known):
            if not rest:
                yield from self.fits(shown[1:], extended)

    def outputs(
        self, phrase: Sentence, rules: Mapping[str, str], stronger: Stronger
    ) -> Iterator[tuple[str, Stronger]]:
        """Give the phrase's output under each order of the joiners that is still possible."""
        if not phrase:
            yield "", stronger
            return
        for at, order in self._heads(phrase, stronger):
            for x, after_x in self.outputs(phrase[:at], rules, order):
                for y, after_y in self.outputs(phrase[at + 1 :], rules, after_x):
                    yield rewrite(rules[phrase[at]], x, y), after_y

    def _heads(self, phrase: Sentence, stronger: Stronger) -> Iterator[tuple[int, Stronger]]:
        """Where the word may be whose rule applies last, and the order that this implies."""
        joiners = [word for word in phrase if self.roles[word] == "joiner"]
        if len(joiners) < 2:
            yield phrase.index(joiners[0]) if joiners else len(phrase) - 1, stronger
            return
        for head in joiners:
            others = [word for word in joiners if word != head]
            above = frozenset(others).union(*(stronger.get(word, ()) for word in others))
            if head not in above:
                weaker = [head, *(word for word, own in stronger.items() if head in own)]
                implied = {word: above.union(stronger.get(word, ())) for word in weaker}
                yield phrase.index(head), {**stronger, **implied}

    def _match(self, phrase: Sentence, output: str, known: Known) -> Iterator[tuple[str, Known]]:
        """Each way for the phrase to give a start of `output`, with what is left of that."""
        if len(output) < len(phrase) // 2 + 1:  # every name and suffix adds a symbol at least
            return
        for at, order in self._heads(phrase, known.stronger):
            head, sides = phrase[at], {"x": phrase[:at], "y": phrase[at + 1 :]}
            rule = known.rules.get(head)
            trie = _trie((rule,) if rule else rules_for(self.roles[head], self.symbols))
            yield from self._parts(head, trie, sides, output, Known(known.rules, order))

    def _parts(
        self, head: str, trie: Trie, sides: Mapping[str, Sentence | str], output: str, known: Known
    ) -> Iterator[tuple[str, Known]]:
        """Match the rest of a rule. A side that has been matched once stands as its output."""
        for part, following in trie.items():
            value = sides.get(part, part)
            if not part:
                yield output, Known({**known.rules, head: following}, known.stronger)
            elif isinstance(value, tuple):
                for rest, extended in self._match(value, output, known):
                    matched = {**sides, part: output[: len(output) - len(rest)]}
                    yield from self._parts(head, following, matched, rest, extended)
            elif output.startswith(value):
                yield from self._parts(head, following, sides, output[len(value) :], known)
