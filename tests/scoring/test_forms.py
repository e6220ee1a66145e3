"""Real golds and their near misses, in each form that a model may give its answer in."""

import gzip
import itertools
import json
import random
import re

import pytest
import sqlglot

from mc2_tasks import Example, is_correct
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.scoring.thinking import Thinking, opens_thinking
from mc2_tasks.tasks.grading import find_scorer
from tests.support import reference

SPLITS = {
    **{name: name for name in ("cogs", "geoquery_funql", "geoquery_sql", "ecommerce")},
    **{"scan": "scan_length", "cfq": "cfq_mcd1", "text": "geoquery_funql", "sql": "geoquery_sql"},
}
THINKING = [
    ("<think>", "</think>\n\n"),
    ("[THINK]", "[/THINK]"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
    ("<|channel>thought\n", "<channel|>"),
]
# In each, § is the answer that counts and ¶ another.
FORMS = [
    *(f"{opens}Perhaps `¶`. Final answer: ¶\nInput: no{closes}§" for opens, closes in THINKING),
    *(f"§{end}¶" for end in ("<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<|return|>", "</s>")),
    *(f"{mark}§{mark}" for mark in ("`", "**", "$")),
    "§.",
    "Output: ¶\n\nWait, that is wrong.\n\nFinal answer: §",
    "¶\n\nNo.\n\n**Final Answer:** `§`",
    "Not ¶.\n\n**Answer: §**",
    "Not ¶.\n\n### Final answer\n§",
    "I first had ¶. But the answer is §.",
    "The answer is:\n\n```\n§\n```\n\nNote that `¶` would mean something else.",
    "Not ¶ but $\\boxed{§}$, I think.",
    "Answer: ¶\n\n**Final Answer**\n\\[\n\\boxed{\\text{§}}\n\\]",
    "<answer>¶</answer> or rather <answer>\nOutput: §\n</answer> Done.",
    "Not\n```\n¶\n```\nbut\n```text\n§\n```\nHope that helps!",
    "```\n§\n```\nand not\n```\n¶\n```",
    "Sure! Here is the result:\n\nInput: the query\nOutput: §\n\nInput: more\nOutput: ¶",
    "```\nInput: the query\nOutput: §\n```",
    "I recall:\nInput: a\nOutput: ¶\nInput: b\nOutput: ¶\nFinal answer: §",
    " §\n\nInput: more\nFinal answer: ¶",
]


def near_misses(scorer):
    """Golds that stand side by side when sorted, and so differ only near their ends."""
    golds = sorted({one.target for one in all_splits()[SPLITS[scorer]].test_examples()})
    pairs = random.Random(0).sample(list(itertools.pairwise(golds)), 25)
    return [(gold, miss) for gold, miss in pairs if not is_correct(scorer, miss, gold)]


@pytest.mark.parametrize("scorer", SPLITS)
def test_the_answer_that_is_meant_counts_and_no_other(scorer, real_data):
    pairs = near_misses(scorer)
    assert len(pairs) > 15
    for gold, miss in pairs:
        escaped = re.sub("[_{}&%#$ ]", r"\\\g<0>", gold)
        replies = [form.replace("§", gold).replace("¶", miss) for form in FORMS]
        for reply in (*replies, f"So $\\boxed{{\\texttt{{{escaped}}}}}$"):
            assert is_correct(scorer, reply, gold), reply
            assert not is_correct(scorer, reply, miss), reply


@pytest.mark.parametrize("scorer", SPLITS)
def test_thinking_that_never_closes_is_no_answer(scorer, real_data):
    reader, (gold, _) = find_scorer(scorer), near_misses(scorer)[0]
    answers = [reader.read(f"{opens}Final answer: {gold}") for opens, _ in THINKING]
    for answer in (*answers, reader.read(gold, Thinking(is_open=True))):
        assert answer.found.rule == "ends in thinking"
        assert not any(
            reader.grade(answer.reply, Example("", gold), answer.thinking).metrics.values()
        )


@pytest.mark.parametrize(
    ("ending", "is_open"),
    [
        ("<think>\n", True),
        ("[THINK]", True),
        ("<think>\n\n</think>\n\n", False),
        ("<think> x", False),
    ],
)
def test_a_prompt_that_opens_thinking(ending, is_open):
    assert opens_thinking(f"Input: x\nOutput:<|assistant|>{ending}") is is_open


@pytest.mark.parametrize(
    "gold",
    [
        "```a``` b",
        "x\n```py\ny\n```",
        "Answer: 42",
        "so the answer is no",
        "a\n\nb",
        "<think>",
        "a\\_b",
    ],
)
def test_a_text_gold_is_not_searched(gold):
    assert is_correct("text", gold, gold)
    assert is_correct("text", f"<think>Hm.</think>\nOutput: {gold}", gold) or gold == "<think>"
    assert not is_correct("text", find_scorer("text").read(gold).found.span + " .x", gold)


def test_sql_over_many_lines_with_comments(real_data):
    statements = [
        "WITH Big AS (SELECT Name, Age years FROM Pets) SELECT Name, Age FROM Big ORDER BY Age",
        "SELECT Name n, Age a FROM Pets p LEFT JOIN Men o ON p.id = o.id WHERE Name = 'a. The b'",
        "UPDATE pets SET age = 3 WHERE name = 'it''s; fine'",
        *(gold for gold, _ in near_misses("sql")),
    ]
    for gold in statements:
        (pretty,) = sqlglot.transpile(gold, "sqlite", pretty=True)
        for written in (gold, pretty.replace("\n", " -- it's so. Select a, b\n", 1)):
            for form in ("Here:\n```sql\n§\n```", "Here it is:\n§\nThis gives the rows."):
                assert is_correct("sql", form.replace("§", written), written), written


def test_scans_published_names():
    assert is_correct("scan", "I_TURN_LEFT I_JUMP I_TURN_LEFT I_JUMP", "(LEFT JUMP) * 2")
    assert not is_correct("scan", "I_TURN_RIGHT I_JUMP", "LEFT JUMP")


@pytest.mark.parametrize(
    ("reply", "span", "rule"),
    [
        ("JUMP. The answer is WALK", "WALK", "declared"),
        ("JUMP\n\nFinal answer: I give up", "", "no answer"),
        ("JUMP, not WALK", "JUMP", "start"),
        ("So\n```\nJUMP\n```\nnot WALK", "JUMP", "fence"),
        ("Not JUMP but WALK", "WALK", "last"),
    ],
)
def test_the_rule_that_found_the_span(reply, span, rule):
    found = find_scorer("scan").read(reply).found
    assert (found.span, found.rule) == (span, rule)


QUERY = "SELECT count(*) WHERE { M0 edited M1 }"
PETS = "SELECT a FROM pets WHERE "


@pytest.mark.parametrize(
    ("scorer", "reply", "gold", "is_right"),
    [
        *(
            ("cfq", f"{QUERY} {more}", QUERY, False)
            for more in (
                "limit 1",
                "Order By ?x0",
                "order by desc(?x0)",
                "union { M0 a film }",
                "minus {",
            )
        ),
        ("cfq", f"{QUERY}\nHaving read the examples, I would limit it to this.", QUERY, True),
        ("sql", "REPLACE INTO t VALUES ('rex')", "REPLACE INTO t VALUES ('Rex')", False),
        ("sql", "replace into T values('Rex')", "REPLACE INTO t VALUES ('Rex')", True),
        (
            "sql",
            "SELECT 1; REPLACE INTO t VALUES ('a')",
            "SELECT 1; REPLACE INTO t VALUES ('A')",
            False,
        ),
        ("sql", PETS + "name = 'ohio'", PETS + 'name = "ohio"', True),
        ("sql", PETS + "name = 'Ohio'", PETS + 'name = "ohio"', False),
        (
            "sql",
            PETS + "b IN ('it''s') OR c LIKE '%x'",
            PETS + 'b IN ("it\'s") OR c LIKE "%x"',
            True,
        ),
        ("sql", "INSERT INTO t VALUES ('a')", 'INSERT INTO t VALUES ("a")', True),
        ("sql", "SELECT 'name' FROM pets", 'SELECT "name" FROM pets', False),
        ("sql", PETS + "b = 'a'", PETS + 'b = "a"', False),  # the statement has a column a
        ("sql", PETS + "'b' = 1", PETS + '"b" = 1', False),
        ("geoquery_sql", PETS + "name = 'new york'", PETS + 'name = "new york"', True),
        ("geoquery_sql", PETS + "name = 'New York'", PETS + 'name = "new york"', False),
    ],
)
def test_modifiers_and_quotes(scorer, reply, gold, is_right):
    assert is_correct(scorer, reply, gold) is is_right


def test_spiders_golds_match_with_single_quotes(real_data):
    with gzip.open(reference("applications/spider_dev.jsonl.gz"), "rt") as file:
        golds = [gold for line in file if '"' in (gold := json.loads(line)["query"])]
    assert len(golds) == 213
    assert [gold for gold in golds if not is_correct("sql", gold.replace('"', "'"), gold)] == []
