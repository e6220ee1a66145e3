import pytest
from hypothesis import given
from hypothesis import strategies as st

from mc2_tasks import is_correct
from mc2_tasks.data.benchmarks import all_syntaxes
from mc2_tasks.tasks.grading import score_reply
from tests.reference.hostile import PIECES, hostile_replies
from tests.support import REPLY_CASES

GOLDS = {
    "exact": "ls .",
    "brackets": "(f (g x))",
    "chains": "B C A D E F G H",
    "calls": "f(a=[1])",
    "json": '{"a": [1]}',
    "fresh": "RED BLUE",
    "scan": "WALK (LEFT RUN) * 3",
    "cogs": "hope (ava, none, none) ccomp eat (dog, on (cake, in (box, car)), none)",
    "cfq": "SELECT count(*) WHERE { ?x0 influenced_by M1 . ?x0 a actor }",
    "geoquery_funql": "answer ( exclude ( city ( all ) , cityid ( 'new york', _ ) ) )",
    "geoquery_sql": "SELECT c.CITY_NAME FROM CITY AS c , STATE AS s WHERE s.AREA IN "
    '( SELECT MAX( t.AREA ) FROM STATE AS t ) AND c.CITY_NAME <> "st. paul"',
    "ecommerce": "select * from asins where matchingalgorithm(men's bag, red) and size = 13\"",
    "slog": "eat ( agent = * dog , theme = cake ( nmod . on = * box ) , recipient = ? )",
    "text": 'size = 13"',
    "sql": "SELECT name FROM city WHERE state = 'New York'",
}
DECOYS = {
    "scan": "LOOK LOOK",
    "cogs": "run (cat, none, none)",
    "cfq": "SELECT DISTINCT ?x0 WHERE { ?x0 a film }",
    "slog": "run ( agent = cat )",
    "geoquery_funql": "answer ( state ( all ) )",
    "geoquery_sql": "SELECT s.AREA FROM STATE AS s",
    "ecommerce": "select * from asins where matchingalgorithm(hat) order by review-rank",
}
ANY_SYNTAX = [
    "Output: @",
    "**Answer:** @\r\n",
    "```\n@\n```",
    "Sure:\n~~~SQL\r\n@\r\n~~~\nDone.",
    "```@```",
    "```text\n@",
    "<think>\nInput: no\n</think>\n@",
    "@\n<think>but wait",
    "**Input:** x\n**Output:** @",
    " @\n\nInput: more\nOutput: other",
]
WITH_SPANS = [
    *(f"{mark}@{mark}" for mark in ("`", '"', "'", "*", "**", "_", "__", "***", "$")),
    "“@”.",
    "**Final answer: @**",
    "OUTPUT: @",
    '{"output": "@"}',
    "@, however, is only my guess.",
    "@ (if I read it right)",
    "@\n\n* one part\n* another",
    "@\n\n1. first",
    "@\n\n**Explanation:** not %",
    "Logical form:\n```\n@\n```\nAnd not %",
    "At first sight %.\nBut no, it is @. I hope (really, truly) that SCAN is OK.",
]


@pytest.mark.parametrize("case", REPLY_CASES, ids=lambda case: f"{case['benchmark']}:{case['why']}")
def test_reply_cases(case):
    assert is_correct(case["benchmark"], case["reply"], case["gold"]) is case["correct"]


@pytest.mark.parametrize("wrapping", ANY_SYNTAX)
@pytest.mark.parametrize("scorer", GOLDS)
def test_thinking_labels_and_fences_do_not_matter(scorer, wrapping):
    assert is_correct(scorer, wrapping.replace("@", GOLDS[scorer]), GOLDS[scorer])


@pytest.mark.parametrize("wrapping", WITH_SPANS)
@pytest.mark.parametrize("scorer", DECOYS)
def test_marks_and_prose_do_not_matter(scorer, wrapping):
    reply = wrapping.replace("%", DECOYS[scorer]).replace("@", GOLDS[scorer])
    assert is_correct(scorer, reply, GOLDS[scorer])
    assert not is_correct(scorer, reply, DECOYS[scorer])


@pytest.mark.parametrize("scorer", [name for name in GOLDS if name != "exact"])
def test_line_breaks_inside_do_not_matter(scorer):
    gold = GOLDS[scorer].replace("New York", "Ohio")
    assert is_correct(scorer, gold.replace(" ", "\n  "), gold)


@pytest.mark.parametrize(
    ("scorer", "damage"),
    [
        *(("scan", damage) for damage in ("HOP @", "@ (", "@)", "@ *", "@ * -1", "@.5", "@ x 2")),
        *(
            ("scan", f"@{mark}JUMP")
            for mark in (", ", " + ", "; ", " -> ", " and then ", "\n- ", ". ")
        ),
        *(
            ("scan", damage)
            for damage in ("So: JUMP, @", "So 'JUMP', '@'", "1. RUN\n2. @", "@ twice")
        ),
        *(("cogs", damage) for damage in ("hope ccomp @", "@; run (cat, none, none)", "So @\n\n@")),
        *(("cfq", damage) for damage in ("@ . M0 edited M1", "@ ?x0 a film", "@ @")),
        *(("slog", damage) for damage in ("@ )", "@ , agent = Zed", "ccomp = @", "@ and @")),
        *(("geoquery_funql", damage) for damage in ("@ @", "@ and city ( all )")),
        *(("geoquery_sql", damage) for damage in ("@; @", "@ ; LIMIT 1")),
        *(("scan", damage) for damage in ("[@] * 2", "2 * (@)", "@ I_HOP", "@ ()", "@ * 0")),
        *(("cogs", damage) for damage in ("@ ccomp", "@)", "say (@)", "say (bob, none) ccomp @")),
        *(("cogs", damage) for damage in ("@ on (cake, table)", "@ and run (cat, none, none)")),
        *(("cfq", damage) for damage in ("@ LIMIT 1", "@ }", "@ UNION { M0 a film }")),
        *(("geoquery_funql", damage) for damage in ("@ )", "@ , city ( all )")),
        *(("geoquery_sql", damage) for damage in ("@ )", "@ AND", "@\nORDER BY", "@ LIMIT ;")),
    ],
)
def test_a_malformed_answer_is_not_trimmed_to_what_parses(scorer, damage):
    scores = score_reply(scorer, damage.replace("@", GOLDS[scorer]), GOLDS[scorer])
    assert (scores["exact_match"], scores["well_formed"]) == (0, 0)
    assert 0 < scores["edit_similarity"] < 1


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("LEFT (WALK) * 3", (1, 1, 1)),
        ("LEFT WALK WALK RUN", (0, 0.75, 1)),
        ("LEFT WALK HOP", (0, 0.5, 0)),
        ("no idea", (0, 0, 0)),
        (None, (0, 0, 0)),
    ],
)
def test_metrics(reply, expected):
    assert tuple(score_reply("scan", reply, "LEFT WALK WALK WALK").values()) == expected


@pytest.mark.parametrize(
    ("scorer", "reply", "gold", "correct"),
    [
        ("text", "paris", "Paris", False),
        ("text", "Paris.", "Paris", True),
        ("text", "Paris", "Paris.", False),
        ("text", "**Paris.**", "Paris.", True),
        ("text", "a", '"a"', False),
        ("text", "Output: a\nb", "a", False),
        ("text", "b ~~~ x", "x", False),
        ("sql", "SELECT a FROM t x WHERE b != 1", "select A from T as X where B <> 1", True),
        ("sql", "SELECT a, FROM t", "SELECT a FROM t", False),
        ("sql", "So: SELECT a WHERE b = 'x  y'", "SELECT a WHERE b = 'x y'", False),
        ("sql", "So: SELECT a WHERE b = '-- x'", "SELECT a WHERE b = '-- y'", False),
        ("sql", "So: SELECT `A b` FROM t.", "SELECT `A b` FROM t", True),
        ("sql", 'SELECT lower("A") FROM t', 'SELECT lower("a") FROM t', False),
        ("sql", 'Output: SELECT * FROM a WHERE f(13") )', 'select * from a where f(13"))', True),
        ("sql", "```\nshow me  all\n```", "SHOW me ALL", True),
        ("text", "It is Paris", "Paris", False),
        ("text", "cafe\u0301", "café", True),
        ("text", "Output: * 3", "* 3", True),
        ("text", "```\na\n```\nnot\n```\nb\n```", "a", True),
        ("text", "not\n```\na\n```\nbut\n```\nb\n```", "b", True),
        (
            "sql",
            "select COUNT ( * )from t where a>=-1 ;",
            "SELECT count(*) FROM t WHERE a >= - 1",
            True,
        ),
        ("sql", "select t . year from t order  by 1.5", "SELECT t.year FROM t ORDER BY 1.5;", True),
        (
            "sql",
            "select a where b not like 'x' limit 1",
            "SELECT a WHERE b NOT LIKE 'x' LIMIT 1",
            True,
        ),
        ("sql", "SELECT a WHERE b = 'select'", "SELECT a WHERE b = 'SELECT'", False),
        ("sql", 'SELECT a WHERE b = "texas"', 'SELECT a WHERE b = "Texas"', False),
        ("sql", "SELECT a WHERE b = 'x y'", "SELECT a WHERE b = 'xy'", False),
        ("sql", "SELECT a WHERE b = 'x;'", "SELECT a WHERE b = 'x'", False),
        ("sql", "SELECT a; DROP TABLE t", "SELECT a", False),
    ],
)
def test_text_and_sql(scorer, reply, gold, correct):
    assert is_correct(scorer, reply, gold) is correct


@pytest.mark.parametrize("scorer", sorted(all_syntaxes().keys() - {"execution"}))
def test_hostile_replies_are_simply_wrong(scorer):
    assert not any(is_correct(scorer, reply, GOLDS[scorer]) for reply in hostile_replies(600))


@pytest.mark.parametrize("scorer", DECOYS)
def test_an_answer_is_found_in_a_megabyte(scorer):
    prose = "let me think (again). " * 23_000
    assert is_correct(scorer, f"{prose}{GOLDS[scorer]}. {prose}", GOLDS[scorer])
    assert not is_correct(scorer, "(" * 10**6 + "JUMP * " + "9" * 5000, GOLDS[scorer])


@given(st.sampled_from(list(GOLDS)), st.lists(st.sampled_from(PIECES) | st.text(), max_size=12))
def test_scores_are_shares_for_any_reply(scorer, pieces):
    scores = score_reply(scorer, "".join(pieces), GOLDS[scorer])
    assert all(0 <= value <= 1 for value in scores.values())
