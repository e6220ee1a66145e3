"""Draws a chain: words that shuffle eight letters, with demonstrations that determine the answer.

A move is written as what it makes of the letters in order. Each rule of the draw closes a shortcut:
regular moves fall to algebra, and shared moves or shared runs of words make the search small.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from mc2_tasks.data.fresh.grammar import Pair
from mc2_tasks.data.fresh.puzzles import TRIES, WORDS, Chance

START = "ABCDEFGH"
DEPTHS = range(2, 8)

Assignment = dict[str, str]  # each word's move
_Tables = Mapping[str, bytes]  # for `bytes.translate`, by move


@dataclass(frozen=True)
class Chain:
    """One item: the query uses every word once, and there is a demonstration for each word."""

    moves: Mapping[str, str]  # by word
    shown: Sequence[Pair]
    query: Pair

    @property
    def listed(self) -> list[str]:
        """The words' permutations, sorted so that their order in a prompt does not reveal whose."""
        return sorted(self.moves.values())

    def is_determined(self) -> bool:
        """Tell whether every assignment that fits the demonstrations gives the same answer."""
        fitting = assignments(self.listed, self.shown)
        return all(outcome(found, self.query.sentence) == self.query.output for found in fitting)


def after(order: str, move: str) -> str:
    """Apply a move to an order of the letters."""
    return "".join(order[START.index(letter)] for letter in move)


def outcome(moves: Mapping[str, str], words: Iterable[str]) -> str:
    """Apply the words' moves from the left."""
    order = START
    for word in words:
        order = after(order, moves[word])
    return order


def draw(depth: int, key: str, attempt: int) -> Chain | None:
    """Draw an unchecked chain, or None if this attempt breaks a rule that is quick to see."""
    chance = Chance(f"chains {depth} {key} {attempt}")
    words = chance.shuffled(WORDS)[: 2 * depth + 2]
    moves = {word: _even_move(chance) for word in words}
    sentences: list[tuple[str, ...]] = []
    runs: set[tuple[str, str]] = set()
    for _ in range(TRIES * TRIES):
        sentence = tuple(chance.shuffled(words)[:depth])
        if len(sentences) < len(words) and runs.isdisjoint(itertools.pairwise(sentence)):
            sentences.append(sentence)
            runs.update(itertools.pairwise(sentence))
        if len(sentences) == len(words):
            break
    *shown, query = (
        Pair(s, outcome(moves, s)) for s in (*sentences, tuple(chance.shuffled(words)))
    )
    is_covered = len(shown) == len(words) == len(set().union(*sentences))
    in_sight = {START, *moves.values()}
    is_new = query.output not in in_sight | {pair.output for pair in shown}
    return (
        Chain(moves, shown, query) if is_covered and is_new and len(in_sight) > len(words) else None
    )


def _even_move(chance: Chance) -> str:
    """Draw an even permutation, so that parity says nothing of which moves an input makes."""
    letters = chance.shuffled(START)
    if sum(first > second for first, second in itertools.combinations(letters, 2)) % 2:
        letters[:2] = letters[1::-1]
    return "".join(letters)


def assignments(moves: Sequence[str], shown: Sequence[Pair]) -> Iterator[Assignment]:
    """Find every way to give each word another of the moves that fits the demonstrations."""
    # The search tracks where each letter is, which a move changes by one `translate`.
    start = START.encode()
    forward = {move: bytes.maketrans(move.encode(), start) for move in moves}
    backward = {move: bytes.maketrans(start, move.encode()) for move in moves}

    def search(known: Assignment, left: Sequence[Pair]) -> Iterator[Assignment]:
        if not left:
            yield known
            return
        pair = min(left, key=lambda pair: sum(word not in known for word in pair.sentence))
        unknown = [word for word in pair.sentence if word not in known]
        free = [move for move in moves if move not in known.values()]
        # Meet in the middle: half of the unknown words from the start, and half from the output.
        middle = pair.sentence.index(unknown[len(unknown) // 2]) if unknown else 0
        reached = defaultdict(list)
        for places, first in _walk(start, pair.sentence[:middle], known, free, forward):
            reached[places].append(first)
        end = start.translate(bytes.maketrans(pair.output.encode(), start))
        for places, last in _walk(end, pair.sentence[middle:][::-1], known, free, backward):
            for first in reached.get(places, ()):
                if set(first).isdisjoint(last):
                    found = dict(zip(unknown, (*first, *last[::-1]), strict=True))
                    yield from search(known | found, [other for other in left if other != pair])

    return search({}, shown)


def _walk(
    places: bytes, words: Sequence[str], known: Assignment, free: Sequence[str], tables: _Tables
) -> list[tuple[bytes, tuple[str, ...]]]:
    """Take these words in every way. Gives where each way ends, and the free moves that it took."""
    ways: list[tuple[bytes, tuple[str, ...]]] = [(places, ())]
    for word in words:
        if word in known:
            ways = [(at.translate(tables[known[word]]), taken) for at, taken in ways]
        else:
            ways = [
                (at.translate(tables[move]), (*taken, move))
                for at, taken in ways
                for move in free
                if move not in taken
            ]
    return ways
