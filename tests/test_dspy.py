"""Real DSPy, against a loopback server that records its prompts."""

import asyncio
import datetime
import json
import re

import dspy
import pydantic
import pytest

from mc2_tasks.dspy import FewShot
from tests.support import serving

TRAINSET = [
    dspy.Example(question=f"list the {animal}s", sql=f"SELECT {{{animal}}}").with_inputs("question")
    for animal in ("dog", "cat", "owl")
]


@pytest.fixture
def sent():
    """The contents of each request's messages."""
    requests = []

    def respond(handler):
        body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        requests.append("\n".join(one["content"] for one in body["messages"]))
        fields = dict.fromkeys(re.findall(r"<(\w+)>", body["messages"][0]["content"]))
        content = "".join(f"<{name}>SELECT 1</{name}>" for name in fields)
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": content},
        }
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        handler.reply(
            json.dumps({"id": "1", "model": "m", "choices": [choice], "usage": usage}).encode()
        )

    with serving(respond) as address:
        model = dspy.LM(
            "openai/m", api_base=f"{address}/v1", api_key="none", cache=False, model_type="chat"
        )
        with dspy.context(lm=model):
            yield requests


def shown(prompt):
    return [animal for animal in ("dog", "cat", "owl") if f"SELECT {{{animal}}}" in prompt]


@pytest.mark.parametrize("module", [dspy.Predict, dspy.ChainOfThought])
def test_each_call_gets_its_own_examples(module, sent):
    student = module("question -> sql")
    program = FewShot(1, TRAINSET).compile(student)
    assert program(question="count the cats").sql == "SELECT 1"
    program(question="list the owls")
    asyncio.run(program.acall(question="old dogs"))
    assert list(map(shown, sent)) == [["cat"], ["owl"], ["dog"]]
    assert student.predictors()[0].demos == []


def test_threads_do_not_share_demonstrations(sent):
    program = FewShot(1, TRAINSET).compile(dspy.Predict("question -> sql"))
    program.batch([one.inputs() for one in TRAINSET] * 6, num_threads=6)
    assert len(sent) == 18
    assert all(prompt.count(f"list the {shown(prompt)[0]}s") == 2 for prompt in sent)


class Outer(dspy.Module):
    def __init__(self, inner):
        self.inner = inner

    def forward(self, question):
        return self.inner(question=question)


@pytest.mark.parametrize("wrap", [lambda program: program, Outer])
def test_it_survives_saving_and_loading(wrap, sent, tmp_path):
    program = wrap(FewShot(2, TRAINSET, "cover").compile(dspy.Predict("question -> sql")))
    program.save(tmp_path / "state.json")
    program.save(tmp_path / "whole", save_program=True)
    empty = wrap(FewShot().compile(dspy.Predict("question -> sql")))
    with pytest.raises(ValueError, match="has no examples"):
        empty(question="cats")
    empty.load(tmp_path / "state.json")
    for one in (program, empty, dspy.load(tmp_path / "whole", allow_pickle=True)):
        one(question="cats and owls")
    assert sent == [sent[0]] * 3
    assert shown(sent[0]) == ["cat", "owl"]


def test_examples_need_their_inputs_marked():
    with pytest.raises(ValueError, match="with_inputs"):
        FewShot(1, [dspy.Example(question="a", sql="b")])


def test_compile_takes_a_trainset_and_a_teacher(sent):
    def teacher(question):
        return dspy.Prediction(reasoning=f"Think of {question}.", sql="SELECT {cat}")

    student = dspy.ChainOfThought("question -> sql")
    FewShot(3).compile(student, trainset=TRAINSET, teacher=teacher)(question="cats")
    assert sorted(shown(sent[0])) == ["cat", "dog", "owl"]
    assert (sent[0].count("Think of"), "Think of list the cats" in sent[0]) == (1, True)


class Order(pydantic.BaseModel):
    day: datetime.date


def test_fields_need_not_be_text(sent, tmp_path):
    days = [datetime.date(2026, month, 1) for month in (1, 5, 9)]
    trainset = [
        dspy.Example(order=Order(day=day), tags={f"m{day.month}"}, sql=example.sql).with_inputs(
            "order", "tags"
        )
        for day, example in zip(days, TRAINSET, strict=True)
    ]
    student = dspy.Predict("order, tags -> sql")
    FewShot(1, trainset).compile(student).save(tmp_path / "state.json")
    loaded = FewShot().compile(student)
    loaded.load(tmp_path / "state.json")
    for program in (FewShot(1, trainset).compile(student), loaded):
        program(order=Order(day=days[1]), tags={"m5"})
    assert list(map(shown, sent)) == [["cat"], ["cat"]]
