"""Draws a language with its demonstrations and query, until those determine the answer."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from mc2_tasks.data.fresh.changes import answers_nearby
from mc2_tasks.data.fresh.grammar import JOINER_RULES, SUFFIX_SHAPES, Grammar, Pair
from mc2_tasks.data.fresh.search import answers

Thing = TypeVar("Thing")

LETTERS = "ABCDEFGHIJ"
WORDS = """
    bap biv bok bux daf dax dep dov fap fep fiv fon gak gep giv gop hab hez hif huv jad jek jop juv
    kav keb kiz kuf laj lep lom luz mav mek mib moz nal nef nid nuv pab pem piv poz raf rez rin ruk
    sav seb sij sov taf tez tiv tob vab vek vum wif wug zad zib zup
""".split()  # noqa: SIM905
TRIES = 30  # for a sentence that is short enough, before the language is given up


@dataclass(frozen=True)
class Level:
    """An operator is a suffix or a joiner."""

    number: int
    words: int
    operators: tuple[int, int]  # the fewest and the most in a demonstration
    symbols: int | None  # how many all words share. None gives each use its own
    longest: int  # output, in symbols
    is_proved: bool  # by the full search, and not only by the two-change check


LEVELS = (
    Level(1, 4, (1, 1), None, 8, is_proved=True),
    Level(2, 8, (2, 3), None, 40, is_proved=True),
    Level(3, 13, (3, 4), None, 60, is_proved=True),
    Level(4, 13, (4, 5), 3, 50, is_proved=True),
    Level(5, 22, (10, 12), 2, 70, is_proved=False),
    Level(6, 37, (18, 22), 2, 130, is_proved=False),
)


@dataclass(frozen=True)
class Puzzle:
    """One item: the query uses every word once, and there is a demonstration for each word."""

    grammar: Grammar
    shown: Sequence[Pair]  # from short to long
    query: Pair

    def is_determined(self, *, by_search: bool) -> bool:
        """Whether no other answer fits the demonstrations, as far as the check can see."""
        sentence, gold = self.query
        nearby = answers_nearby(self.grammar, self.shown, sentence)
        return all(
            answer == gold for answer in (answers(self.shown, sentence) if by_search else nearby)
        )


class Chance:
    """Uses only `random()`, whose sequence for a seed Python promises never to change."""

    def __init__(self, seed: str) -> None:
        self._next = random.Random(seed).random

    def below(self, count: int) -> int:
        return int(self._next() * count)

    def choice(self, things: Sequence[Thing]) -> Thing:
        return things[self.below(len(things))]

    def shuffled(self, things: Sequence[Thing]) -> list[Thing]:
        return sorted(things, key=lambda _: self._next())


def first_good_attempt(level: Level, key: str) -> int:
    """Find the first attempt whose puzzle passes the level's check. This is the slow part."""
    for attempt in itertools.count():
        puzzle = draw(level, key, attempt)
        if puzzle and puzzle.is_determined(by_search=level.is_proved):
            break
    return attempt


def draw(level: Level, key: str, attempt: int) -> Puzzle | None:
    """Draw an unchecked puzzle, or None if this attempt breaks a rule that is quick to see."""
    chance = Chance(f"{level.number} {key} {attempt}")
    grammar = _grammar(level, chance)
    names, operators = grammar.words("name"), [*grammar.words("suffix"), *grammar.strengths]

    def pair(count: int) -> Pair | None:
        for _ in range(TRIES):
            terms, used = chance.shuffled(names), chance.shuffled(operators)[:count]
            joiners = [word for word in used if word in grammar.strengths]
            phrases = [[joiner, name] for joiner, name in zip(["", *joiners], terms, strict=False)]
            for suffix in (word for word in used if word not in grammar.strengths):
                chance.choice(phrases).append(suffix)
            sentence = tuple(itertools.chain.from_iterable(phrases))[1:]
            output = grammar.output(sentence)
            if len(output) <= level.longest:
                return Pair(sentence, output)
        return None

    (fewest, most), shown = level.operators, dict[Pair, None]()
    query = pair(len(operators))
    if query is None or len(set(query.output)) == 1:
        return None
    while len(shown) < level.words:
        drawn = pair(fewest + chance.below(most - fewest + 1))
        if drawn is None:
            return None
        shown[drawn] = None
    taught = {word for demonstration in shown for word in demonstration.sentence}
    if len(taught) < level.words or any(
        demonstration.output == query.output for demonstration in shown
    ):
        return None
    return Puzzle(grammar, sorted(shown, key=lambda p: (len(p.sentence), len(p.output))), query)


def _grammar(level: Level, chance: Chance) -> Grammar:
    words, joiners = chance.shuffled(WORDS)[: level.words], (level.words - 1) // 3
    letters = chance.shuffled(LETTERS)

    def symbol() -> str:
        return chance.choice(letters[: level.symbols]) if level.symbols else letters.pop()

    rules = [chance.choice(JOINER_RULES) for _ in range(joiners)]
    rules += [symbol() for _ in range(joiners + 1)]
    rules += [chance.choice(SUFFIX_SHAPES).replace("_", symbol()) for _ in words[len(rules) :]]
    strengths = {word: place for place, word in enumerate(words[:joiners])}
    return Grammar(dict(zip(words, rules, strict=True)), strengths)
