"""Fresh languages as a benchmark. It has no training set: each item brings its demonstrations."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from mc2_tasks.core.examples import AnnotatedExample, Example
from mc2_tasks.core.hashing import SLOW_DIGEST, slow_digest
from mc2_tasks.data.benchmarks.benchmark import DRAWN_ITEMS, SPARE_TOKENS, Benchmark, Drawn, Tier
from mc2_tasks.data.fresh.grammar import Pair
from mc2_tasks.data.fresh.puzzles import LETTERS, LEVELS, Level, Puzzle, draw, first_good_attempt
from mc2_tasks.scoring.sequences import Sequences

NAME = "fresh"
SYMBOLS = ("RED", "BLUE", "GREEN", "PINK", "GOLD", "BLACK", "WHITE", "GRAY", "TAN", "ROSE")
TOKENS_A_SYMBOL = 3  # GPT-2's and SmolLM2's tokenizers need at most 2
INSTRUCTION = (
    "Work out this made-up language from the examples, and convert the last input. Each word is a "
    "name, a suffix or a joiner. A name stands for one symbol. A term is a name followed by any "
    "suffixes. A suffix rewrites all that precedes it in its term, x, as two or three parts: x at "
    "least once, and at most one fixed symbol. An input is terms with a joiner between each two. A "
    "joiner rewrites its sides, x and y, as two or three parts, each x or y, using both. Suffixes "
    "bind most tightly, from the left, and the joiners have a strict order of precedence. "
    "Different words may have the same symbol or rule. Reply with the output only."
)
FRESH = Benchmark(
    NAME, "Fresh languages", replace(Sequences(SYMBOLS).syntax, version=3), {}, 0, prompts_version=3
)

# What the slow checks find for the default items: the first attempt passes, except for these.
CHECKED: dict[int, dict[int, int]] = {
    5: {69: 2, 107: 1, 122: 2, 197: 1},
    6: {22: 1, 108: 1, 147: 1, 172: 1, 178: 1, 192: 1},
}


def seed_name(seed: int | str) -> str:
    """Name a seed for results and reports. Whoever knows a seed can make its items."""
    is_public = str(seed) == "0" or str(seed).startswith(SLOW_DIGEST)
    return str(seed) if is_public else slow_digest(str(seed))


@functools.cache
def puzzle(level: Level, seed: int, part: str, number: int) -> Puzzle:
    """Draw one puzzle, which depends on nothing but the arguments."""
    key = f"{seed} {part} {number}"
    if (seed, part) == (0, "test") and number < DRAWN_ITEMS and level.number in CHECKED:
        attempt = CHECKED[level.number].get(number, 0)
    else:
        attempt = first_good_attempt(level, key)
    drawn = draw(level, key, attempt)
    assert drawn
    return drawn


def _drawn(level: Level, seed: int, part: str, number: int) -> Drawn:
    """Draw an item, whose `case` says how its answer was checked."""
    solved, check = (
        puzzle(level, seed, part, number),
        "proved" if level.is_proved else "two-change check",
    )
    query = AnnotatedExample(**vars(_example(solved.query)), case=check)
    return Drawn(query, tuple(map(_example, solved.shown)), functools.partial(describe, solved))


def describe(solved: Puzzle) -> Iterator[str]:
    """Describe the grammar, and how the answer follows from it."""
    grammar = solved.grammar
    joiners = sorted(grammar.strengths, key=lambda word: -grammar.strengths[word])
    for heading, form, words in (
        ("Names", "{}", grammar.words("name")),
        ("Suffixes", "x {}", grammar.words("suffix")),
        ("Joiners, from the one that binds most tightly", "x {} y", joiners),
    ):
        yield heading
        yield from (f"  {form.format(word)} = {_spelt(grammar.rules[word])}" for word in words)
    yield "The answer, phrase by phrase"
    for head, phrase in grammar.derivation(solved.query.sentence):
        if len(phrase.sentence) > 1:
            yield f"  {' '.join(phrase.sentence)} = {_spelt(phrase.output)}  (by {head})"


def _example(pair: Pair) -> Example:
    return Example(" ".join(pair.sentence), _spelt(pair.output))


def _spelt(letters: str) -> str:
    return " ".join(
        SYMBOLS[LETTERS.index(letter)] if letter in LETTERS else letter for letter in letters
    )


SPLITS = {
    f"{NAME}_{level.number}": Tier(
        FRESH,
        level.number,
        INSTRUCTION,
        TOKENS_A_SYMBOL * level.longest + SPARE_TOKENS,
        functools.partial(_drawn, level),
    )
    for level in LEVELS
}
