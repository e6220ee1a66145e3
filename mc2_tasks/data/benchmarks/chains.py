"""Chains as a benchmark: short prompts, whose answer costs several times more at each depth."""

import functools
import itertools
import re
from collections.abc import Iterator

from mc2_tasks.core.examples import AnnotatedExample, Example
from mc2_tasks.data.benchmarks.benchmark import DRAWN_ITEMS, Benchmark, Drawn, Tier
from mc2_tasks.data.fresh.chains import DEPTHS, START, Chain, after, draw
from mc2_tasks.data.fresh.grammar import Pair
from mc2_tasks.scoring.syntax import MalformedError, Syntax

NAME = "chains"
INSTRUCTION = (
    "Each word rearranges eight letters by one of the moves below, and no two words make the same "
    "move. A move is written as what it makes of A B C D E F G H, and it acts on places: "
    "B C A D E F G H would take whatever is first to the third place. An input starts from "
    "A B C D E F G H and applies its words from the left. Work out the words from the examples, "
    "and convert the last input. Reply with the output only."
)
ANSWER_TOKENS = 32

# Eight letters or fewer, and then any more, which spoil the answer. But `A move` starts a sentence.
_ORDER = re.compile(
    r"(?<!\w)[A-H](?:,?\s{0,3}[A-H]){3,7}(?:(?:[ ,;\n]{1,3}| and )?(?!A [a-z])[A-H])*+(?!\w)"
)
_LETTER = re.compile(r"[^\s,]")


def _canonical(span: str) -> list[str]:
    letters = _LETTER.findall(span)
    if sorted(letters) != list(START):
        raise MalformedError
    return letters


SYNTAX = Syntax(_ORDER.finditer, _canonical, _LETTER.findall, version=4)
CHAINS = Benchmark(NAME, "Chains", SYNTAX, {}, ANSWER_TOKENS, prompts_version=4)


@functools.cache
def chain(depth: int, seed: int, part: str, number: int) -> Chain:
    """Draw one chain, which depends on nothing but the arguments."""
    # For the default items, the first chain that is drawn is known to pass the proof.
    is_known = (seed, part) == (0, "test") and number < DRAWN_ITEMS
    attempts = (draw(depth, f"{seed} {part} {number}", attempt) for attempt in itertools.count())
    return next(drawn for drawn in attempts if drawn and (is_known or drawn.is_determined()))


def _drawn(depth: int, seed: int, part: str, number: int) -> Drawn:
    solved = chain(depth, seed, part, number)
    moves = "\n".join(["The moves:", *(" ".join(move) for move in solved.listed)])
    query = AnnotatedExample(**vars(_example(solved.query)), case="proved", system=moves)
    return Drawn(query, tuple(map(_example, solved.shown)), functools.partial(_describe, solved))


def _describe(solved: Chain) -> Iterator[str]:
    yield "The answer, word by word"
    order = START
    for word in solved.query.sentence:
        order = after(order, solved.moves[word])
        yield f"  {word} is the move {' '.join(solved.moves[word])}, and gives {' '.join(order)}"


def _example(pair: Pair) -> Example:
    return Example(" ".join(pair.sentence), " ".join(pair.output))


SPLITS = {
    f"{NAME}_{depth}": Tier(
        CHAINS, depth, INSTRUCTION, ANSWER_TOKENS, functools.partial(_drawn, depth)
    )
    for depth in DEPTHS
}
