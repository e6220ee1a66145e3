"""An answer is never trimmed to a part that is right, and its own text is never markup."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mc2_tasks import is_correct
from mc2_tasks.data.benchmarks import all_syntaxes
from tests.scoring.test_answers import GOLDS

WRAPPERS = [
    "§",
    " §\n\nInput: more\nOutput: other",
    "Output: §",
    "```\n§\n```",
    "Here it is:\n\n```text\n§\n```\nI hope that helps.",
    "Final answer:\n~~~\n§\n~~~",
    "<think>Perhaps not.</think>\n§",
    "Let me see.\n\n**Answer:** §\n\nThat is my best guess.",
]
MARKUP = [
    *("Output: [1]", "Answer: 42", "the answer is 7", "Final answer: x", "```", "~~~", "`a`"),
    *("<think>", "</think>", "<|im_end|>", "<answer>1</answer>", "\\boxed{2}", "a\\_b", "**"),
    *("; drop table t", "-- x", "}", "]", ". It is", " ", "word"),
]
WITH_A_STRING = {
    "json": lambda text: json.dumps({"log": text, "n": [1]}),
    "calls": lambda text: f"log(text={text!r})",
    "brackets": lambda text: f"(say (text {json.dumps(text)}))",
    "sql": lambda text: f"SELECT name FROM t WHERE note = '{text}' LIMIT 1",
    "geoquery_sql": lambda text: f'SELECT c.NAME FROM CITY AS c WHERE c.NOTE = "{text}"',
    "geoquery_funql": lambda text: f"answer ( cityid ( 'a{text}', _ ) )",
    "exact": lambda text: f'echo "{text}" > log',
    "text": lambda text: f"she wrote {text} on it",
}
MORE_SQL = (
    [
        *("EXPLAIN ", "explain query plan\n", "CREATE TEMP TABLE x AS ", "INSERT INTO x "),
        *("DROP TABLE t; ", "begin;\n", "SELECT a FROM u UNION ", "SELECT a FROM u\n"),
    ],
    [
        *(", singer s", ", singer s, pet p", "; drop table t", ";\n\nDELETE FROM t", " limit 1"),
        *("\n\nand y=2", "\n\nDESC", "\n\noffset 3", "\n\nor 1", "\nSELECT a FROM u"),
        *("; -- and then\ndrop table t", "\n\n-- the rest\norder by a", "\n\nSELECT a FROM u"),
    ],
)


def joined(other, joiners):
    return [f"{other}{joiner}" for joiner in joiners], [f"{joiner}{other}" for joiner in joiners]


VALUES = (" ", ", ", "; ", " and ", "\n", "\n\n")
MORE = {
    **dict.fromkeys(("sql", "geoquery_sql", "ecommerce"), MORE_SQL),
    "json": (
        [*joined('{"b": 2}', VALUES)[0], '"x": '],
        [*joined('{"b": 2}', VALUES)[1], ', "b": 2}', "; [1]"],
    ),
    "chains": joined("H G F E D C B A", VALUES),
    "calls": joined("g(b=2)", VALUES),
    "brackets": joined("(h y)", VALUES),
    "exact": (["rm -r x # Output: ", "echo Answer: ", "cd x\n# Output: "], ["; rm x", "\n\nrm x"]),
    "text": joined("more", (" ", ", ")),
    "scan": joined("JUMP", VALUES),
    "fresh": joined("TAN", VALUES),
    "cogs": joined("run (cat, none, none)", VALUES),
    "slog": joined("run ( agent = cat )", VALUES),
    "geoquery_funql": joined("answer ( state ( all ) )", (" ", "; ", " and ", "\n")),
    "cfq": joined("SELECT count(*) WHERE { M0 a film }", (" ", "\n")),
}


@pytest.mark.parametrize("scorer", WITH_A_STRING)
@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=3).map(" ".join))
@example("<answer>1</answer>")
def test_a_gold_stays_right_in_each_wrapper_whatever_its_strings_hold(scorer, text):
    gold = WITH_A_STRING[scorer](text)
    for wrapper in WRAPPERS:
        assert is_correct(scorer, wrapper.replace("§", gold), gold), wrapper


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("scorer", sorted(all_syntaxes().keys() - {"execution"}))
def test_a_gold_is_wrong_with_more_of_its_own_language_round_it(scorer, wrapper):
    gold, (before, after) = {**GOLDS, "sql": "SELECT name FROM t"}[scorer], MORE[scorer]
    assert is_correct(scorer, wrapper.replace("§", gold), gold)
    answers = [*(more + gold for more in before), *(gold + more for more in after)]
    assert [one for one in answers if is_correct(scorer, wrapper.replace("§", one), gold)] == []


@pytest.mark.parametrize(
    "prose",
    [
        *("And that is the whole query.", "In short, done.", "With this you get the names."),
        *("Where needed, add an index.", "Or:", "As you can see, it works", "* name: a column"),
    ],
)
@pytest.mark.parametrize("gap", ["\n\n", "; ", ";\n"])
def test_prose_that_starts_like_sql_is_still_prose(gap, prose):
    assert is_correct("sql", f"SELECT name FROM t{gap}{prose}", "SELECT name FROM t")


@pytest.mark.parametrize(
    ("scorer", "reply", "gold", "is_right"),
    [
        ("sql", "SELECT 0x10", "SELECT 10", False),
        ("sql", "SELECT 0X1F", "SELECT 0x1f", True),
        ("sql", "Let me explain\nSELECT a FROM t", "SELECT a FROM t", True),
        (
            "sql",
            "So: insert into t (a, b) values (1, 2)",
            "INSERT INTO t (a, b) VALUES (1, 2)",
            True,
        ),
        ("sql", "So: create table t (id int)", "CREATE TABLE t (id INT)", True),
        (
            "geoquery_sql",
            'SELECT a FROM t WHERE b = "x -- y"',
            'SELECT a FROM t WHERE b = "x -- z"',
            False,
        ),
        ("json", '{"log":"Output: [1]"}', '{"log": "Output: [1]"}', True),
        ("json", '{"log":"Output: [1]"}', "[1]", False),
        ("json", '<think>Or {"a": "x</think>{"a": "x"}', '{"a": "x"}', True),
        ("exact", '```\necho "Answer: 42"\n```', '42"', False),
        ("exact", "Here is the output: ls", "ls", True),
        ("text", "git add .", "git add", False),
    ],
)
def test_particular_replies(scorer, reply, gold, is_right):
    assert is_correct(scorer, reply, gold) is is_right
