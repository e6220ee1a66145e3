"""The full search against brute force, and the two-change check against the search."""

import itertools
from dataclasses import replace

import pytest

from mc2_tasks.data.benchmarks import fresh
from mc2_tasks.data.fresh.changes import answers_nearby, changed, single_changes
from mc2_tasks.data.fresh.grammar import Grammar, Pair, role_of
from mc2_tasks.data.fresh.puzzles import LEVELS, Level, draw, first_good_attempt
from mc2_tasks.data.fresh.search import answers
from tests.reference.grammars import all_answers, interpret

pytestmark = pytest.mark.slow


def unchecked(level, count):
    drawn = (draw(level, "dev", attempt) for attempt in itertools.count())
    return list(itertools.islice(filter(None, drawn), count))


def test_a_worked_example():
    rules = {"dax": "A", "wif": "B", "lug": "C", "fep": "xDx", "kiki": "yx", "blik": "xxy"}
    sentence = ("dax", "blik", "wif", "fep", "kiki", "lug")
    assert Grammar(rules, {"kiki": 0, "blik": 1}).output(sentence) == "C" + "AA" + "BDB"
    assert Grammar(rules, {"kiki": 1, "blik": 0}).output(sentence) == "AA" + "C" + "BDB"


@pytest.mark.parametrize("level", LEVELS, ids=lambda level: str(level.number))
def test_puzzles_follow_the_method(level):
    joiners = (level.words - 1) // 3
    for puzzle in unchecked(level, 10):
        grammar, (query, gold) = puzzle.grammar, puzzle.query
        assert sorted(query) == sorted(grammar.rules)
        assert [len(grammar.words(role)) for role in ("joiner", "name")] == [joiners, joiners + 1]
        assert len(set(puzzle.shown)) == len(query) == level.words
        assert len(set(gold)) > 1
        lengths = [len(one.sentence) for one in puzzle.shown]
        assert lengths == sorted(lengths)
        for sentence, output in [*puzzle.shown, puzzle.query]:
            assert output == interpret(sentence, grammar.rules, grammar.strengths)
            assert len(output) <= level.longest
            assert len(set(sentence)) == len(sentence)
        for sentence, output in puzzle.shown:
            operators = sum(role_of(grammar.rules[word]) != "name" for word in sentence)
            assert level.operators[0] <= operators <= level.operators[1]
            assert output != gold


@pytest.mark.parametrize(
    ("level", "kept", "count"),
    [(Level(0, 5, (1, 2), 2, 20, True), 2, 40), (Level(0, 7, (2, 3), 2, 30, True), 3, 12)],
)
def test_the_search_finds_what_brute_force_finds(level, kept, count):
    """With some demonstrations left out, so that many items have several answers."""
    sizes = []
    for puzzle in unchecked(level, 4 * count):
        shown, query = puzzle.shown[-kept:], puzzle.query.sentence
        if {word for one in shown for word in one.sentence} == set(query) and len(sizes) < count:
            found = set(answers(shown, query))
            assert found == all_answers(shown, query)
            sizes.append(len(found))
    assert min(sizes) == 1 < max(sizes)


def test_the_search_does_not_take_the_roles_for_granted():
    """`b` may be a joiner between two names, or `b` and `c` may both be suffixes."""
    shown = [Pair(("a", "b", "c"), "AAB")]
    assert "BBA" in set(answers(shown, ("c", "b", "a")))
    assert "ABAB" in set(answers(shown, ("a", "c", "b")))


def test_the_two_change_check_agrees_with_the_search():
    puzzles = [one for level in LEVELS[1:4] for one in unchecked(level, 60)]
    proved = [one.is_determined(by_search=True) for one in puzzles]
    assert [one.is_determined(by_search=False) for one in puzzles] == proved
    assert 10 < proved.count(False) < 90


def test_its_shortcut_skips_no_grammar_that_fits():
    for puzzle in unchecked(Level(0, 10, (3, 5), 2, 40, False), 8):
        puzzle = replace(puzzle, shown=puzzle.shown[-3:])
        grammar, query = puzzle.grammar, puzzle.query.sentence
        symbols = "".join(sorted(set("".join(one.output for one in puzzle.shown))))
        rivals = []
        for first in single_changes(grammar, symbols):
            once = changed(grammar, [first])
            order = sorted(once.strengths, key=once.strengths.get)
            once = Grammar(once.rules, {word: place for place, word in enumerate(order)})
            rivals += [once, *(changed(once, [one]) for one in single_changes(once, symbols))]
        fitting = (one for one in rivals if all(one.output(s) == out for s, out in puzzle.shown))
        expected = {one.output(query) for one in fitting}
        assert {*answers_nearby(grammar, puzzle.shown, query), puzzle.query.output} == expected


@pytest.mark.parametrize("level", LEVELS[4:], ids=lambda level: str(level.number))
def test_every_shipped_item_passes_its_check(level):
    attempts = {number: first_good_attempt(level, f"0 test {number}") for number in range(200)}
    assert {number: one for number, one in attempts.items() if one} == fresh.CHECKED[level.number]
