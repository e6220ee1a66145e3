"""Chains: the rules of the draw, the proof, and who can answer them."""

import itertools
import random
import re

import pytest

from mc2_tasks import is_correct
from mc2_tasks.cli import main
from mc2_tasks.data.benchmarks.chains import chain
from mc2_tasks.data.fresh.chains import DEPTHS, START, assignments, outcome
from mc2_tasks.data.fresh.grammar import Pair
from tests.lm import ScriptedModel, evaluate, metric, prompts, signature
from tests.report.runs import record, report


@pytest.mark.parametrize("depth", DEPTHS)
def test_the_default_items_keep_the_rules_and_are_proved(depth):
    for number in range({2: 200, 3: 200, 4: 200, 5: 40, 6: 10, 7: 2}[depth]):
        drawn = chain(depth, 0, "test", number)
        words, runs = (
            sorted(drawn.moves),
            [r for p in drawn.shown for r in itertools.pairwise(p.sentence)],
        )
        assert len(drawn.shown) == len(set(drawn.listed)) == 2 * depth + 2
        assert {len(set(pair.sentence)) for pair in drawn.shown} == {depth}
        assert (
            sorted({w for pair in drawn.shown for w in pair.sentence})
            == words
            == sorted(drawn.query.sentence)
        )
        assert len(runs) == len(set(runs))
        assert not any(
            sum(a > b for a, b in itertools.combinations(m, 2)) % 2 for m in drawn.listed
        )
        assert drawn.is_determined()


@pytest.mark.parametrize(("depth", "items"), [(2, 8), (3, 1)])
def test_the_search_finds_what_brute_force_does(depth, items):
    """With some demonstrations left out too, so that many assignments fit."""
    for number, count in itertools.product(range(items), (1, 2, 99)):
        drawn = chain(depth, 0, "test", number)
        shown = drawn.shown[:count]
        words = sorted({word for pair in shown for word in pair.sentence})
        every = (
            dict(zip(words, m, strict=True))
            for m in itertools.permutations(drawn.listed, len(words))
        )
        fitting = [m for m in every if all(outcome(m, p.sentence) == p.output for p in shown)]
        found = assignments(drawn.listed, shown)
        assert sorted(sorted(m.items()) for m in found) == sorted(
            sorted(m.items()) for m in fitting
        )


def test_a_second_answer_is_found():
    """Moves that commute can be swapped between two words that are only shown together."""
    moves = ["BCADEFGH", "ABCEFDGH"]
    assert len(list(assignments(moves, [Pair(("a", "b"), "BCAEFDGH")]))) == 2


class Reader(ScriptedModel):
    """Answers from the prompt alone."""

    def __init__(self, answer):
        super().__init__()
        self.answer = answer

    def generate_until(self, requests):
        return [self.answer(request.args[0]) for request in requests]


def solve(prompt):
    moves = [
        line.replace(" ", "") for line in re.findall(r"^(?:[A-H] ){7}[A-H]$", prompt, re.MULTILINE)
    ]
    *shown, query = (
        Pair(tuple(words.split()), order.replace(" ", ""))
        for words, order in re.findall("Input: (.*)\nOutput:(.*)", prompt)
    )
    order = list(START)
    for move in map(next(assignments(moves, shown)).get, query.sentence):
        order = [order["ABCDEFGH".index(letter)] for letter in move]
    return f"The answer is {' '.join(order)}."


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        (solve, 1),
        (lambda prompt: re.findall("Output: (.+)", prompt)[-1], 0),
        (lambda prompt: " ".join(random.Random(prompt).sample(START, 8)), 0),
    ],
)
def test_only_solving_scores(answer, score):
    results = evaluate("mc2_chains", model=Reader(answer), limit=2)
    assert [metric(results, f"mc2_chains_{depth}") for depth in DEPTHS] == [score] * 6
    assert [metric(results, f"mc2_chains_{depth}", "well_formed") for depth in DEPTHS] == [1] * 6
    assert len(prompts(results, "mc2_chains_7")[0]) < 1800


@pytest.mark.parametrize(
    ("reply", "is_right"),
    [
        ("BCDEFGHA", True),
        ("So it is [B, C, D, E, F, G, H, A].", True),
        ("B C D E F G H A and no other.\n\nA move is even.", True),
        ("B C D E F G H A B", False),
        ("B C D E F G H", False),
    ],
)
def test_what_counts(reply, is_right):
    assert is_correct("chains", reply, "B C D E F G H A") == is_right


@pytest.mark.parametrize(
    ("task", "module", "maker"), [("chains_7", "chains", "chain"), ("fresh_6", "fresh", "puzzle")]
)
def test_only_the_items_asked_for_are_drawn(task, module, maker, monkeypatch):
    home, numbers = __import__(f"mc2_tasks.data.benchmarks.{module}", fromlist=[maker]), set()
    make = getattr(home, maker)
    monkeypatch.setattr(home, maker, lambda *key: numbers.add(key[-1]) or make(*key))
    results = evaluate(f"mc2_{task}", {"fresh_seed": 77}, limit=2)
    assert numbers == {0, 1}
    assert "fresh_seed:scrypt-" in signature(results, f"mc2_{task}")["tested"]


def test_explain_and_the_report(tmp_path, capsys):
    assert main(["explain", "mc2_chains_2", "0"]) == 0
    assert (
        f"gives {' '.join(chain(2, 0, 'test', 0).query.output)}\nThat no other"
        in capsys.readouterr().out
    )
    for task, right in {"chains_2": 3, "chains_3": 2, "chains_4": 0, "fresh_1": 3}.items():
        record(tmp_path, f"mc2_{task}", right, limit=3)
    found = report(tmp_path, f"--plots={tmp_path}")
    assert [(r["family"], r["level"]) for r in found["reaches"]] == [
        ("Chains", 3),
        ("Fresh languages", 1),
    ]
    assert "Chains" in (tmp_path / "exact_match_against_level.svg").read_text()
