import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import mc2_tasks
from mc2_tasks import Example, Selector, is_correct
from mc2_tasks.cli import main
from mc2_tasks.selection.methods.cover import Covering
from mc2_tasks.selection.methods.features import FeatureIndex
from tests.support import scan_rows

POOL = scan_rows(40)


def test_exports_are_those_that_are_promised():
    assert mc2_tasks.__all__ == ["Example", "Selector", "is_correct", "split_examples"]


def test_python_and_help_load_no_heavy_library():
    script = """
import sys
from mc2_tasks import Example, Selector, cli, is_correct
assert Selector([Example("jump", "JUMP")], "random").select("jump twice").examples
assert is_correct("scan", "JUMP JUMP", "(JUMP) * 2")
assert not {"lm_eval", "torch", "transformers", "datasets", "scipy"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_tree_is_nested_tuples_also_from_the_cache(halving):
    for _ in ("cold", "warm"):
        selection = Selector(POOL, matcher="bm25").select("Jump twice and walk.")
        assert selection.tree == (("Jump", "twice"), ("and", "walk"))


def test_own_method_gets_inputs_queries_and_budgets():
    def last_rows(pool, queries, budgets):
        assert (len(pool), queries, budgets) == (40, ["walk twice"], [4])
        return [[39, 38]]

    selection = Selector(POOL, last_rows, num_fewshot=2).select(" walk  twice")
    assert selection.examples == [POOL[39], POOL[38]]


def test_own_primitives_set_the_budget_and_are_never_cached():
    for size in (2, 3):
        rule = lambda text, size=size: text.split()[:size]  # noqa: E731
        assert len(Selector(POOL, "random", primitives=rule).select("a b c d").examples) == size


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "best"}, "Use random, global, cm, mc2"),
        ({"matcher": "tfidf"}, "use vector or bm25"),
        ({"test_size": 5}, "test_size is not an option. The options are: chunker, "),
        ({"num_fewshot": -1}, "num_fewshot=-1"),
        ({"method": lambda *_: [[1, 1]]}, "an example twice"),
        ({"method": lambda *_: [[-1]]}, "outside the pool"),
        ({"method": lambda *_: [[0]]}, "the query itself"),
        ({"method": lambda *_: [range(1, 30)]}, "29 examples on a budget"),
        ({"method": lambda *_: []}, "answered 0 of 1"),
        ({"chunker": lambda *_: ["x"], "matcher": "bm25"}, r"gave the leaves \['x'\]"),
        ({"method": "global", "matcher": lambda _: lambda _: [1]}, "pool's 40 examples"),
        ({"device": "abacus"}, "mc2_device=abacus"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        Selector(POOL, **settings).select(POOL[0].input)


@pytest.mark.parametrize("row", [("jump", "JUMP"), Example("jump", None)])
def test_rows_must_be_examples_of_text(row):
    with pytest.raises(ValueError, match="is not an Example"):
        Selector([row])


@pytest.mark.parametrize(
    ("text", "message"),
    [("go " * 201, "201 primitives; the limit is 200"), ("x" * 4001, "4001 characters")],
)
def test_long_input_is_refused_before_any_model_loads(text, message):
    with pytest.raises(ValueError, match=message):
        Selector(POOL).select(text)


def test_is_correct_refuses_an_unknown_benchmark_or_a_broken_gold():
    with pytest.raises(ValueError, match="scan, cogs, cfq"):
        is_correct("SCAM", "JUMP", "JUMP")
    with pytest.raises(ValueError, match="the gold"):
        is_correct("scan", "JUMP", "(JUMP")


def test_a_chunker_or_matcher_that_is_falsy_is_still_used():
    class FlatChunker(list):
        def __call__(self, text, primitives):
            return primitives

    class LastIsBest(list):
        def __call__(self, inputs):
            return lambda text: range(len(inputs))

    selection = Selector(POOL, chunker=FlatChunker(), matcher=LastIsBest()).select("p q r")
    assert selection.tree == ("p", "q", "r")
    assert selection.examples == POOL[:-4:-1]


def test_two_selectors_keep_their_own_indexes(monkeypatch):
    built, build = [], FeatureIndex.__init__
    monkeypatch.setattr(FeatureIndex, "__init__", lambda *args: built.append(build(*args)))
    selectors = [Selector(POOL[:20], "cover"), Selector(POOL[20:], "cover")]
    for query in ("jump", "walk twice", "look left"):
        for selector in selectors:
            selector.select(query)
    assert len(built) == 2


def test_a_used_selector_can_be_pickled_and_shared_between_threads():
    queries = [one.input for one in scan_rows(60)[40:]]
    for method, options in {"cover": {}, "topk": {"embedding_model": "all-MiniLM-L6-v2"}}.items():
        selector = Selector(POOL, method, k=3, **options)
        with ThreadPoolExecutor(4) as threads:
            selections = list(threads.map(selector.select, queries))
        assert pickle.loads(pickle.dumps(selector)).select_many(queries) == selections


def test_a_run_killed_while_selecting_keeps_what_it_had_finished(monkeypatch):
    def choose_two(self, budget, choose=Covering.choose):
        chosen.append(choose(self, budget))
        if len(chosen) == 3:
            raise KeyboardInterrupt
        return chosen[-1]

    chosen = []
    monkeypatch.setattr(Covering, "choose", choose_two)
    command = ["select", "mc2_scan_add_jump_cover", "--limit=5", "-o", os.environ["MC2_CACHE_DIR"]]
    assert [main(command), main(command)] == [130, 0]
    assert len(chosen) == 3 + 3
