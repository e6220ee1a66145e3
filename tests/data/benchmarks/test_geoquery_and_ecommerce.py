import re

import pytest

from mc2_tasks import is_correct
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.tasks.grading import score_reply

SEARCH = "select * from asins where matchingalgorithm"


@pytest.mark.parametrize(
    ("name", "train", "test", "uncovered"),
    [
        ("geoquery_funql", 544, 276, 29),
        ("geoquery_sql", 536, 182, 13),
        ("ecommerce", 1050, 355, 196),
    ],
)
def test_sizes_and_items_with_a_word_that_no_row_has(name, train, test, uncovered, real_data):
    split = all_splits()[name]
    assert (len(list(split.parts.train())), len(split.test_examples())) == (train, test)
    known = {word for words in split.pool().primitives for word in words}
    words = (set(split.pool().primitives_of(item.input)) for item in split.test_examples())
    assert sum(not found <= known for found in words) == uncovered


def test_development_sets(real_data):
    assert [
        len(list(all_splits()[name].parts.dev())) for name in ("geoquery_sql", "ecommerce")
    ] == [159, 353]


def test_entity_values_are_filled_in(real_data):
    rows = [
        row
        for part in ("train", "dev", "test")
        for row in getattr(all_splits()["geoquery_sql"].parts, part)()
    ]
    assert not any(re.search(r"[a-z]_[a-z]+\d", row.input + row.target) for row in rows)
    assert "arizona" in rows[0].input
    assert rows[0].target.count('"arizona"') == 2


def test_sql_golds_stay_right_under_other_aliases_and_layout(real_data):
    for gold in {
        row.target
        for part in ("train", "test")
        for row in getattr(all_splits()["geoquery_sql"].parts, part)()
    }:
        reply = re.sub(r"\w+alias\d+", lambda alias: "t_" + alias[0][::-1], gold.removesuffix(";"))
        reply = re.sub(r" (FROM|WHERE|AND|GROUP BY) ", lambda word: f"\n{word[1].lower()} ", reply)
        assert is_correct("geoquery_sql", reply.replace("( ", "(").replace(" )", ")"), gold), gold


@pytest.mark.parametrize(
    ("reply", "correct"),
    [
        ("select CITY.AREA from CITY as CITY, LAKE as AREA where AREA.NAME='x'", True),
        ("SELECT b . AREA FROM CITY AS b , LAKE AS a WHERE a . NAME = 'x' ; It is.", True),
        ("SELECT a.AREA FROM CITY AS a , LAKE AS b WHERE a.NAME = 'x'", False),
        ("SELECT a.AREA FROM LAKE AS a , CITY AS b WHERE b.NAME = 'x'", False),
        ("SELECT a.area FROM CITY AS a , LAKE AS b WHERE b.NAME = 'x'", False),
        ("SELECT a.AREA FROM CITY AS a , LAKE AS b WHERE b.NAME = 'X'", False),
        ("SELECT a.AREA FROM CITY AS a , LAKE AS b WHERE b.NAME = 'x'\nLIMIT 1", False),
        ("SELECT z.AREA FROM CITY AS a , LAKE AS b WHERE b.NAME = 'x'", False),
    ],
)
def test_only_aliases_are_renamed(reply, correct):
    gold = "SELECT a.AREA FROM CITY AS a , LAKE AS b WHERE b.NAME = 'x' ;"
    scores = score_reply("geoquery_sql", reply, gold)
    assert (scores["exact_match"], scores["well_formed"]) == (correct, 1)


@pytest.mark.parametrize(
    ("reply", "correct"),
    [
        ("ANSWER(Size(stateid('new york')))", True),
        ("answer ( size ( stateid ( 'New York' ) ) )", False),
        ("answer ( size ( stateid ( 'newyork' ) ) )", False),
        ("answer ( size ( stateid ( new york ) ) )", False),
        ("answer ( size ( stateid ( 'new york' ) )", False),
    ],
)
def test_funql(reply, correct):
    gold = "answer ( size ( stateid ( 'new york' ) ) )"
    assert is_correct("geoquery_funql", reply, gold) is correct


@pytest.mark.parametrize(
    ("reply", "gold", "correct"),
    [
        (
            "SELECT * FROM asins WHERE MatchingAlgorithm ( a b ) AND price<5;",
            "(a b) and price < 5",
            True,
        ),
        (f"{SEARCH} (a b) and price < 5\n{SEARCH}(c)", "(a b) and price < 5", False),
        (f"{SEARCH}(6s (gold) and price < 5.", "(6s (gold) and price < 5", True),
        (f"{SEARCH}() and size = 8 gb", "() and size = 8 gb", True),
        (f"{SEARCH}(a) and size = 13", '(a) and size = 13"', False),
        (f"{SEARCH}(a) and price > 5", "(a) and price < 5", False),
        (f"{SEARCH}(a) and price < 5.5", "(a) and price < 5", False),
        (f"{SEARCH}(a) and price < 5\norder by review-rank", "(a) and price < 5", False),
        (f"{SEARCH}(black AND white)", "(black and white)", False),
        (f"{SEARCH}(a) and", "(a)", False),
    ],
)
def test_ecommerce(reply, gold, correct):
    assert is_correct("ecommerce", reply, SEARCH + gold) is correct
