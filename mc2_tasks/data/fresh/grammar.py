"""A language of names, suffixes and joiners, and what its sentences mean.

A symbol is one capital letter here, so an output is a string. A word's rule is a string too: `A`
for a name, `xAx` for a suffix that puts A between two copies of what precedes it, and `yx` for a
joiner that swaps its sides.
"""

import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

Sentence = tuple[str, ...]
Role = Literal["name", "suffix", "joiner"]

JOINER_RULES = ("xy", "yx", "xxy", "xyx", "yxx", "xyy", "yxy", "yyx")
SUFFIX_SHAPES = ("xx", "xxx", "x_", "_x", "xx_", "x_x", "_xx")  # _ is a symbol


class Pair(NamedTuple):
    """A sentence and its output."""

    sentence: Sentence
    output: str


def symbols_of(pairs: Iterable[Pair]) -> str:
    """Each symbol of these outputs, once and in order."""
    return "".join(sorted({symbol for pair in pairs for symbol in pair.output}))


def role_of(rule: str) -> Role:
    return "joiner" if "y" in rule else "suffix" if "x" in rule else "name"


@functools.cache
def rules_for(role: Role, symbols: str) -> tuple[str, ...]:
    """Every rule that a word in this role can have."""
    suffixes = (shape.replace("_", symbol) for shape in SUFFIX_SHAPES for symbol in symbols)
    return tuple({"name": symbols, "suffix": dict.fromkeys(suffixes), "joiner": JOINER_RULES}[role])


def rewrite(rule: str, x: str = "", y: str = "") -> str:
    return rule.replace("x", x).replace("y", y)


@dataclass(frozen=True)
class Grammar:
    """Each word's rule, and each joiner's strength: a higher one binds more tightly."""

    rules: Mapping[str, str]
    strengths: Mapping[str, float]

    def words(self, role: Role) -> list[str]:
        return [word for word, rule in self.rules.items() if role_of(rule) == role]

    def output(self, sentence: Sentence) -> str:
        """By operator precedence, in one pass, since the checks call it very often."""
        rules, strengths, value = self.rules, self.strengths, ""
        waiting: list[tuple[float, str, str]] = []  # joiners' strengths, rules and left sides
        for word in sentence:
            if word not in strengths:
                value = rules[word].replace("x", value)
                continue
            while waiting and waiting[-1][0] > strengths[word]:
                value = rewrite(*waiting.pop()[1:], value)
            waiting.append((strengths[word], rules[word], value))
        while waiting:
            value = rewrite(*waiting.pop()[1:], value)
        return value

    def derivation(self, sentence: Sentence) -> Iterator[tuple[str, Pair]]:
        """Each phrase after its parts, with the word whose rule makes it."""
        joiners = [word for word in sentence if word in self.strengths]
        head = min(joiners, key=self.strengths.__getitem__, default=sentence[-1])
        at = sentence.index(head)
        for part in filter(None, (sentence[:at], sentence[at + 1 :])):
            yield from self.derivation(part)
        yield head, Pair(sentence, self.output(sentence))
