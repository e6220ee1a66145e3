"""The scorer `calls`."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mc2_tasks import is_correct
from mc2_tasks.core.examples import AnnotatedExample, Item
from mc2_tasks.tasks.grading import ScorerGrader, find_scorer, score_reply
from tests.scoring.test_applications import CHAT_FORMS
from tests.support import reference

A = '{"name": "lock", "arguments": {"door": "front"}}'
B = '{"name": "dim", "arguments": {"by": 1, "rooms": ["a", "b"]}}'


def rows(name):
    with gzip.open(reference(f"applications/{name}.jsonl.gz"), "rt") as file:
        return list(map(json.loads, file))


def blocks(*calls, between="\n"):
    return between.join(f"<tool_call>\n{call}\n</tool_call>" for call in calls)


def forms(calls):
    """Each way to write these (name, arguments)."""
    plain = [{"name": name, "arguments": given} for name, given in calls]
    wrapped = [
        {"id": "c", "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for name, given in calls
    ]
    python = [f"{n}({', '.join(f'{k}={v!r}' for k, v in given.items())})" for n, given in calls]
    return [
        json.dumps(plain, indent=2),
        json.dumps({"role": "assistant", "content": None, "tool_calls": wrapped}),
        "\n".join(map(json.dumps, plain)),
        blocks(*map(json.dumps, plain)),
        repr(plain),
        f"[{', '.join(python)}]",
        "\n".join(python),
    ]


@pytest.mark.parametrize(
    ("reply", "gold", "is_right"),
    [
        (f"[{B}, {A}]", f"[{A}, {B}]", True),
        (blocks(B, A), f"[{A}, {B}]", True),
        (f"[{B}, {A}]", blocks(A, B), True),
        ("I'll lock it. " + blocks(A, B, between="\nThen it's the lights.\n"), f"[{A}, {B}]", True),
        (f"<tool_call>{A}", A, True),
        (f"[TOOL_CALLS][{A}]", A, True),
        (f"[{A}]", A, True),
        (f"{A}; {B}", A, False),
        (f"{A} or {B}", f"[{A}, {B}]", False),
        (blocks(A, B, between=" and also "), A, False),
        (blocks(A, "{oops"), A, False),
        (f"[{A}, {A}]", A, False),
        (A, f"[{A}, {B}]", False),
        (r'{"name": "lock", "arguments": "{\"door\": \"front\"}"}', A, True),
        (A.replace("arguments", "parameters"), A, True),
        (A.replace("front", "Front"), A, False),
        (A[:-1], A, False),
        ("f(b='x', a=1)", 'f(a=1, b="x")', True),
        ("Call `lock(door='front')`, as `lock()` needs a door.", A, True),
        ("dim(by=1.0, rooms=('a', 'b'))", B, True),
        ("dim(by=1, rooms=['b', 'a'])", B, False),
        ("dim(by='1', rooms=['a', 'b'])", B, False),
        ("dim(by=True, rooms=['a', 'b'])", B, False),
        ("dim(by=1)", B, False),
        ("f(a=1, b=None)", "f(a=1)", False),
        ("f(a=1, a=1)", "f(a=1)", False),
        ("f(1)", "f(a=1)", False),
        ("f(a=1); g(2)", "f(a=1)", False),
        ("f(a=1)\ng()", "f(a=1)", False),
        ("f(a=1)\ng()", "[g(), f(a=1)]", True),
        ("f(a=2-1)", "f(a=1)", False),
        ("f(a=-0.10, b=true)", '{"name": "f", "arguments": {"a": -1e-1, "b": true}}', True),
        ("go(from='x=1')", '{"name": "go", "arguments": {"from": "x=1"}}', True),
        ("a.b.f(x='1.5')", "a.b.f(x='15')", False),
        ("f(x='<tool_call>Answer: ```')", '[f(x="<tool_call>Answer: ```")]', True),
        (blocks("f(x='</tool_call>')"), 'f(x="</tool_call>")', True),
        ("There is nothing to do: []", "[]", True),
        ("I cannot do that.", "[]", False),
        (A, "[]", False),
        ("[]", A, False),
    ],
)
def test_what_counts(reply, gold, is_right):
    assert is_correct("calls", reply, gold) == is_right


@pytest.mark.parametrize("chat", CHAT_FORMS)
def test_every_form_is_found_in_a_chat_reply(chat):
    calls = [("lock", {"door": "it's (front)"}), ("dim", {})]
    for form in forms(calls):
        assert is_correct("calls", chat.replace("@", form), forms(calls[::-1])[0]), form
        assert not is_correct("calls", chat.replace("@", form), forms(calls[:1])[0]), form


def test_python_is_never_run(tmp_path):
    reply = f"f(a=open({str(tmp_path / 'made')!r}, 'w'))"
    assert score_reply("calls", reply, "f(a=1)")["well_formed"] == 0
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("bomb", ["f(a=" + "[" * 9000, "f(a=" + "-" * 9000 + "1)", "f(a=1e999)"])
def test_a_hostile_reply_is_malformed(bomb):
    assert score_reply("calls", bomb, "f(a=1)")["well_formed"] == 0


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("ab '\"\\{[(é\n"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("x{"), inner, max_size=2),
    max_leaves=4,
)
CALLS = st.lists(
    st.tuples(st.sampled_from("fg"), st.dictionaries(st.sampled_from("xy"), VALUES)),
    min_size=1,
    max_size=3,
)


@given(CALLS, CALLS)
def test_calls_match_when_they_pair_off(calls, others):
    def bag(some):
        return sorted(json.dumps(call, sort_keys=True) for call in some)

    for form in forms(calls):
        assert is_correct("calls", form, forms(calls[::-1])[0]), form
        assert is_correct("calls", form, forms(others)[0]) == (bag(calls) == bag(others))


@pytest.mark.parametrize(
    ("reply", "gold", "is_right"),
    [
        ("Which door do you mean?", "[]", True),
        ("Which door do you mean?", "Sorry, I cannot do that.", True),
        ("[]", "Sorry, I cannot do that.", True),
        (A, "Sorry, I cannot do that.", False),
        (A[:-1], "[]", False),
        ("", "[]", False),
        ("<think>Let me see", "[]", False),
        ("Which door do you mean?", A, False),
    ],
)
def test_prose_calls_nothing_where_tools_are_on_offer(reply, gold, is_right):
    item = Item("", AnnotatedExample("Lock it.", gold, tools='[{"name": "lock"}]'))
    assert ScorerGrader(find_scorer("calls")).score(item, reply).metrics["exact_match"] == is_right


def test_workbenchs_verdicts():
    golds, replies = rows("workbench"), rows("workbench_replies")
    ours = [is_correct("calls", r["reply"], golds[r["row"]]["target"]) for r in replies]
    assert ours == [reply["correct"] for reply in replies]


def test_bfcls_golds_match_in_every_form_and_not_without_a_call():
    for row in rows("bfcl_calls"):
        made = row["messages"][-1]["tool_calls"]
        calls = [(c["function"]["name"], json.loads(c["function"]["arguments"])) for c in made]
        for form in forms(calls[::-1]):
            assert is_correct("calls", f"```\n{form}\n```", json.dumps(made)), form
            assert not is_correct("calls", form, json.dumps(made[1:])), form
