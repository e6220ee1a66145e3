"""The scorers for applications' programs: `exact`, `brackets` and `json`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mc2_tasks import is_correct
from mc2_tasks.tasks.grading import score_reply
from tests.lm import ScriptedModel, evaluate, metric, signature
from tests.support import write_jsonl

TOP = "[IN:GET_EVENT [SL:DATE in 2018 ] [SL:TEXT hi :) ] ]"
SEXP = '(count (named "a  (b"))'
CALL = r'{"name": "f", "arguments": {"n": 1, "path": "a\\b }", "on": [true, null]}}'
GOLDS = [
    ("exact", r"find . -name '*.py' -exec rm {} \;"),
    ("brackets", TOP),
    ("brackets", SEXP),
    ("json", CALL),
]
CHAT_FORMS = [
    " @\n\n",
    "```\n@\n```",
    "Here it is:\n\n```text\n@\n```\nHope this helps (really) [1].",
    '<think>Maybe (a (b)) or {"a": 1}.</think>\n@',
    "Output: @\n\nInput: another\nOutput: (x (y))",
    "Let me see (step by step).\nFinal answer: @",
]


@pytest.mark.parametrize("form", CHAT_FORMS)
@pytest.mark.parametrize(("scorer", "gold"), GOLDS)
def test_the_answer_is_found_in_a_chat_reply(scorer, gold, form):
    assert is_correct(scorer, form.replace("@", gold), gold)
    assert not is_correct(scorer, form.replace("@", gold.replace("n", "m").replace("hi", "")), gold)


@pytest.mark.parametrize(
    ("scorer", "reply", "gold", "is_right"),
    [
        ("exact", "git add .", "git add", False),
        ("exact", "git add", "git add .", False),
        ("exact", "`pwd`", "pwd", False),
        ("exact", "echo 'a b'", "echo 'a  b'", False),
        ("exact", "if x:\r\n  y", "if x:\n  y", True),
        ("exact", "if x:\n y", "if x:\n  y", False),
        ("exact", "echo Answer: yes", "echo Answer: yes", True),
        ("brackets", "[SL:DATE in 2018]", "[SL:DATE in 2018 ]", True),
        ("brackets", "[SL:DATE in2018 ]", "[SL:DATE in 2018 ]", False),
        ("brackets", "( f\n  (g x) )", "(f (g x))", True),
        ("brackets", '(count (named "a (b"))', SEXP, False),
        ("brackets", f"It is {TOP} (I think).", TOP, True),
        ("brackets", f"{TOP} ]", TOP, False),
        ("brackets", TOP[:-1], TOP, False),
        ("brackets", f"{TOP} [IN:STOP ]", TOP, False),
        ("brackets", "(f x)\nNot (g (x)).", "(f x)", True),
        ("json", '{"b":[1.0, 2e1],\n "a":"\\u00e9"}', '{"a": "é", "b": [1, 20]}', True),
        ("json", '{"a": "1"}', '{"a": 1}', False),
        ("json", '{"a": true}', '{"a": 1}', False),
        ("json", '{"a": 10}', '{"a": 1}', False),
        ("json", "[2, 1]", "[1, 2]", False),
        ("json", '{"a": 1, "a": 2}', '{"a": 2}', False),
        ("json", "{'a': 1}", '{"a": 1}', False),
        ("json", f"[{10**40 + 1}]", f"[{10**40}]", False),
        ("json", "[1e999999999999999999999, NaN]", "[1]", False),
        ("json", f"<tool_call>\n{CALL}\n</tool_call>", CALL, True),
        ("json", f"<tool_call>{CALL}</tool_call>\n<tool_call>{CALL}</tool_call>", CALL, False),
        ("json", f'{{"calls": {CALL}', CALL, False),
    ],
)
def test_what_counts(scorer, reply, gold, is_right):
    assert is_correct(scorer, reply, gold) == is_right


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('ab "\\{[]}\né'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("xy{"), inner, max_size=3),
)


@given(VALUES, VALUES)
def test_json_is_right_when_its_value_is_the_same(one, other):
    reply = json.dumps({"v": one, "a": 0}, indent=2, ensure_ascii=False)
    assert is_correct("json", f"Sure: {reply}", json.dumps({"a": 0, "v": one}))
    is_same = json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
    assert is_correct("json", reply, json.dumps({"a": 0, "v": other})) == is_same


@pytest.mark.parametrize("scorer", ["brackets", "json"])
def test_nesting_has_a_limit(scorer):
    for depth, is_read in [(100, 1), (101, 0), (4000, 0), (200_000, 0)]:
        assert score_reply(scorer, "[" * depth + "]" * depth, "[[1]]")["well_formed"] == is_read


@pytest.mark.parametrize(
    ("targets", "chosen"),
    [
        ([CALL, "[]", "f(a=1)"], "calls"),
        (['{"name": "Ann"}'], "json"),
        ([TOP], "brackets"),
        (["SELECT a FROM b"], "sql"),
        ([*(f"SELECT a{n} FROM b" for n in range(9)), "SHOW TABLES"], "sql"),
        (["git add", "git status", "make"], "exact"),
        (["ls -l ."], "exact"),
        (["count(city(all))"], "exact"),
        (["Oui.", "Il est 5 h (environ), ou 6 h ?"], "text"),
        (["alarm_set", "play_music"], "text"),
    ],
)
def test_the_scorer_is_chosen_from_the_training_targets(targets, chosen, tmp_path):
    rows = [{"input": f"q{number}", "target": target} for number, target in enumerate(targets)]
    options = {"train": write_jsonl(tmp_path / "a.jsonl", rows)}
    options["test"] = write_jsonl(tmp_path / "b.jsonl", [{"input": "b", "target": targets[0]}])
    tested = signature(evaluate("mc2_custom_random", options), "mc2_custom_random")["tested"]
    assert f"|scorer:{chosen}|" in tested


def test_a_target_may_be_a_json_object(tmp_path):
    rows = [{"input": text, "target": json.loads(CALL)} for text in "ab"]
    options = dict.fromkeys(["train", "test"], write_jsonl(tmp_path / "a.jsonl", rows))
    reordered = json.dumps(json.loads(CALL), sort_keys=True, indent=1)
    results = evaluate("mc2_custom_random", options, ScriptedModel(lambda _: reordered))
    assert metric(results, "mc2_custom_random") == 1
