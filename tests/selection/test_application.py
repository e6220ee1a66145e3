"""What an application needs of `Selector`: a pool that changes, filters and budgets."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date

import pytest

from mc2_tasks import Example, Selector
from mc2_tasks.cli import main
from mc2_tasks.selection.engine import Engine
from mc2_tasks.selection.matchers.encoder import Encoder
from mc2_tasks.selection.methods import METHODS
from tests.lm import evaluate, prompts, signature
from tests.support import SMALL_ENCODER, SMALL_LM, TOKEN_MODEL, flags, scan_rows, write_jsonl

PETS = [Example("list the dogs", "DOGS"), Example("list the cats", "CATS"), Example("hi", "HI")]
QUERIES = ["walk left twice", "jump and run thrice"]


@dataclass(frozen=True)
class Owned(Example):
    tenant: int
    added: date = date(2020, 1, 1)


def first_ones(pool, queries, budgets):
    return [
        [at for at, x in enumerate(pool) if x != q][:k]
        for q, k in zip(queries, budgets, strict=True)
    ]


def make(examples, method, **more):
    return Selector(examples, method, matcher="bm25", token_model=TOKEN_MODEL, **more)


def targets(selection):
    return [one.target for one in selection.examples]


def test_the_same_input_is_withheld_or_shown_last():
    assert targets(Selector(PETS, "cover", k=1).select("list the dogs")) == ["CATS"]
    for k, expected in [(1, ["DOGS"]), (2, ["CATS", "DOGS"])]:
        selector = pickle.loads(pickle.dumps(Selector(PETS, "cover", k=k, allow_same_input=True)))
        assert targets(selector.select(" list the  dogs")) == expected
    assert targets(selector.select("list the dogs", where=lambda e: e.target == "HI")) == ["HI"]


@pytest.mark.parametrize("method", [*METHODS, first_ones])
def test_changes_and_filters(method, halving):
    rows = [Owned(one.input, one.target, number % 4) for number, one in enumerate(scan_rows(48))]
    selector = make(rows[:40], method)
    selector.select(QUERIES[0])
    selector.add(rows[30:])
    selector.remove(rows[:10])
    assert selector.select_many(QUERIES) == make(rows[10:], method).select_many(QUERIES)

    for query in QUERIES:
        chosen = selector.select(query, where=lambda one: one.tenant == 1).examples
        assert [one.tenant for one in chosen] == [1] * len(query.split())
    assert selector.select(QUERIES[0], where=lambda one: False).examples == []
    assert selector.select(QUERIES[0], where=lambda one: True) == selector.select(QUERIES[0])


def test_tenants_may_own_the_same_example():
    twins = [Owned("list the dogs", "DOGS", tenant) for tenant in range(3)]
    selector = Selector(twins, "forecast", k=2)
    selector.remove([twins[1]])
    found = [selector.select("dogs", where=lambda e, t=t: e.tenant == t).examples for t in range(3)]
    assert found == [[twins[0]], [], [twins[2]]]


def test_a_removal_is_whole_or_not_at_all():
    selector = Selector(PETS, "cover", k=3)
    with pytest.raises(ValueError, match="no example 'hi' with the target 'HELLO'"):
        selector.remove([PETS[0], Example("hi", "HELLO")])
    with pytest.raises(ValueError, match="give a list"):
        selector.add(PETS[0])
    assert len(selector.select("owls").examples) == 3
    selector.remove(PETS)
    assert selector.select("owls").examples == []


def test_many_changes_cost_one_rebuild_and_encode_only_what_is_new(monkeypatch):
    selector = Selector(PETS, "topk", k=1, embedding_model=SMALL_ENCODER)
    selector.select("show the owls")
    encoded, rebuilt, encode, use = [], [], Encoder.encode, Engine.use
    monkeypatch.setattr(Encoder, "__init__", None)  # the model must not be loaded again
    monkeypatch.setattr(
        Encoder, "encode", lambda e, texts: encoded.extend(texts) or encode(e, texts)
    )
    monkeypatch.setattr(Engine, "use", lambda e, pool: rebuilt.append(len(pool)) or use(e, pool))
    selector.add([Example("list the owls", "OWLS")])
    selector.add([Example("bye", "BYE")])
    selector.remove(PETS[2:])
    assert targets(selector.select("show the owls")) == ["OWLS"]
    assert (sorted(encoded), rebuilt) == (["bye", "list the owls"], [4])


def test_threads_may_select_while_the_pool_changes():
    rows = scan_rows(90)
    selector = Selector(rows[:30], "forecast", k=3)

    def work(number):
        selector.add([rows[60 + number]])
        selector.remove([rows[number]])
        return len(selector.select(QUERIES[number % 2]).examples)

    with ThreadPoolExecutor(6) as threads:
        assert set(threads.map(work, range(30))) == {3}
    assert selector.select_many(QUERIES) == Selector(rows[60:], "forecast", k=3).select_many(
        QUERIES
    )


@pytest.mark.parametrize(("tokenizer", "limit"), [(str.split, 12), (len, 65), (SMALL_LM, 23)])
def test_a_limit_on_tokens_keeps_the_best(tokenizer, limit):
    selector = Selector(PETS, "cover", k=3, max_prompt_tokens=limit, tokenizer=tokenizer)
    assert targets(selector.select("show dogs")) == ["DOGS"]
    with pytest.raises(ValueError, match="too low"):
        selector.select("dogs " * 100)


def test_a_fixed_k_takes_longer_inputs():
    long = " ".join(f"word{number}" for number in range(1999)) + " dogs"
    assert targets(Selector(PETS, "forecast", k=1).select(long)) == ["DOGS"]
    with pytest.raises(ValueError, match="2001 primitives; the limit is 2000"):
        Selector(PETS, "forecast", k=1).select(f"{long} more")
    with pytest.raises(ValueError, match="201 primitives; the limit is 200"):
        Selector(PETS, "forecast").select("dogs " * 201)


def test_a_pickle_of_a_later_release_is_refused():
    with pytest.raises(ValueError, match="upgrade mc2-tasks"):
        Selector.__new__(Selector).__setstate__({"format": 4})


@pytest.mark.parametrize("task", ["mc2_custom_forecast", "mc2_custom"])
def test_same_context_in_a_task_and_its_replay(task, tmp_path, halving):
    rows = [{**vars(one), "db": f"db{n % 3}"} for n, one in enumerate(scan_rows(66))]
    copies = [{**row, "db": "db1"} for row in rows[:60:3]]
    options = {
        "train": write_jsonl(tmp_path / "train.jsonl", rows[:60] + copies),
        "test": write_jsonl(tmp_path / "test.jsonl", rows[60:]),
        **{"context_column": "db", "matcher": "bm25", "same_context": True},
    }
    results = evaluate(task, options)
    for prompt in prompts(results, task).values():
        contexts = [line for line in prompt.splitlines() if line.startswith("Context:")]
        assert len(contexts) > 3
        assert len(set(contexts)) == 1
    assert "same_context:true" in signature(results, task)["how"]
    assert main(["select", task, f"-o={tmp_path}", *flags(options)]) == 0
    assert prompts(evaluate(task, options | {"selections": tmp_path}), task) == prompts(
        results, task
    )
    del options["context_column"]
    assert main(["select", task, f"-o={tmp_path}", *flags(options)]) == 2


async def is_awaited(example):
    return False


def is_yielded(example):
    yield False


@pytest.mark.parametrize(
    "where", [is_awaited, is_yielded, lambda e: e.input.isupper, lambda e: "no", lambda e: None]
)
def test_where_must_give_a_truth_value(where):
    with pytest.raises(ValueError, match="where must return True or False"):
        Selector([Example("list dogs", "DOGS")], "cover", k=1).select("list cats", where=where)


def test_a_where_that_is_itself_false_still_applies():
    class Tenants(set):
        def __call__(self, example):
            return example.target in self

    selector = Selector([Example("list dogs", "DOGS")], "cover", k=1)
    assert selector.select("list cats", where=Tenants()).examples == []


def test_a_twin_is_the_same_input():
    assert "DOGS" not in targets(Selector(PETS, "cover", k=3).select("List dogs!"))
    allowing = Selector(PETS, "cover", k=3, allow_same_input=True)
    assert targets(allowing.select("List dogs!"))[-1] == "DOGS"
