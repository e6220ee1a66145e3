"""What docs/architecture.md promises: a benchmark or a method is defined in one place."""

import ast
import doctest
import json
import re
import runpy
import subprocess
import sys

import grimp
import pytest

from mc2_tasks import Example, Selector, is_correct
from mc2_tasks.cli import main
from mc2_tasks.core.examples import AnnotatedExample, Item
from mc2_tasks.core.folders import task_configs_dir
from mc2_tasks.data import benchmarks
from mc2_tasks.data.benchmarks.benchmark import Benchmark, InMemory, Parts
from mc2_tasks.scoring.syntax import Syntax
from mc2_tasks.selection.job import Choice, Draft, Pick
from mc2_tasks.selection.methods import METHODS, Method
from mc2_tasks.tasks.catalogue import Catalogue, load_plans
from tests.lm import evaluate, signature
from tests.report.runs import record, report
from tests.selection import contract
from tests.support import ROOT, read_jsonl, write_jsonl

pytestmark = pytest.mark.slow

PACKAGE = ROOT / "mc2_tasks"


def sums(*pairs):
    return InMemory(
        tuple(
            AnnotatedExample(f"{a} plus {b}", f"<{a + b}>", case="carry" if a + b > 9 else "small")
            for a, b in pairs
        )
    )


TOY_BENCHMARK = Benchmark(
    "sums",
    "Sums",
    Syntax(re.compile(r"<\d+>").finditer, lambda span: [str(int(span[1:-1]))], list),
    {"sums_easy": Parts(train=sums((1, 2), (9, 3), (4, 8)), test=sums((1, 3), (9, 8), (4, 9)))},
    answer_tokens=8,
    categories={"addition": ("small", "carry")},
)


def shortest_targets(job, queries):
    for query in queries:
        free = Draft(job.pool, query).candidates(None).tolist()
        free.sort(key=lambda at: (job.pool.examples[at].target, (at + job.spec.seed) % 3))
        yield Choice([Pick(at) for at in free[: job.budget.total(query)]])


TOY_METHOD = Method("toy", shortest_targets, seeded=True, reads_targets=True, covers=False)


def generate_configs(folder, name):
    """What `_generate_configs.py` writes for one task."""
    configs = dict(runpy.run_path(str(task_configs_dir() / "_generate_configs.py"))["configs"]())
    text = configs[f"tasks/{name}.yaml"]
    (folder / f"{name}.yaml").write_text(text)
    return folder


def test_a_toy_benchmark_works_everywhere(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(benchmarks, "BENCHMARKS", [*benchmarks.BENCHMARKS, TOY_BENCHMARK])
    task = "mc2_sums_easy_random"

    assert main(["select", task, "-o", str(tmp_path)]) == 0
    items = read_jsonl(tmp_path / f"{task}.jsonl")
    replies = ({"id": i["id"], "reply": f"It is <00{i['target'][1:]}."} for i in items)
    assert main(["score", task, write_jsonl(tmp_path / "replies.jsonl", replies)]) == 0
    assert capsys.readouterr().out.split()[-4:] == ["3", "1.0000", "1.0000", "1.0000"]

    record(tmp_path / "results", task, 3, folder=generate_configs(tmp_path, task))
    (cell,) = report(tmp_path / "results", "--all")["cells"]
    assert [(part["case"], part["right"]) for part in cell["breakdown"]] == [
        (None, 3),
        ("small", 1),
        ("carry", 2),
    ]
    assert "Sums by category" in capsys.readouterr().out


def test_a_toy_method_is_signed_by_what_it_declares(own_data, tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "toy", TOY_METHOD)
    task = "mc2_custom_toy"
    results = evaluate(task, own_data, folder=generate_configs(tmp_path, task))
    assert (
        signature(results, task)["how"] == "method:toy|pool:120@2415fdee451d730a|shots:1|seed:1234"
    )
    assert Selector([Example("a b", "Y"), Example("c", "X")], "toy").select("b").examples == [
        Example("c", "X")
    ]


@pytest.mark.parametrize("check", contract.CHECKS)
def test_a_toy_method_keeps_the_contract_that_it_declares(check, monkeypatch):
    monkeypatch.setitem(METHODS, "toy", TOY_METHOD)
    check("toy")


@pytest.mark.parametrize(
    ("claim", "check"),
    [
        ({"covers": True}, contract.distinct_examples_fill_the_budget),
        ({"reads_targets": False}, contract.only_what_is_declared_makes_a_difference),
        ({"seeded": False}, contract.only_what_is_declared_makes_a_difference),
    ],
)
def test_a_false_claim_breaks_the_contract(claim, check, monkeypatch):
    monkeypatch.setitem(METHODS, "toy", Method(**vars(TOY_METHOD) | claim))
    with pytest.raises(AssertionError):
        check("toy")


def test_only_benchmarks_and_seqzero_name_a_benchmark():
    names = {*benchmarks.all_splits(), *(one.name for one in benchmarks.BENCHMARKS)}
    for path in PACKAGE.rglob("*.py"):
        if path.parent.name not in ("benchmarks", "seqzero"):
            nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
            assert not names & {n.value for n in nodes if isinstance(n, ast.Constant)}, path


def test_commands_that_run_no_model_import_neither_torch_nor_lm_eval(tmp_path):
    task = "mc2_scan_length_cover"
    script = f"""
import json, sys
from mc2_tasks.cli import main
assert main(["list"]) == main(["path"]) == 0
assert main(["explain", "{task}", "jump twice"]) == 0
assert main(["augment", "mc2_scan_right", "--max-rows=5", "-o", "more.jsonl"]) == 0
item = json.load(open("{task}.jsonl"))
json.dump({{"id": item["id"], "reply": item["target"]}}, open("replies.jsonl", "w"))
assert main(["score", "{task}", "replies.jsonl", "--limit=1", "-o=out", "--model=m"]) == 0
assert main(["split", "more.jsonl", "--by=random", "-o=splits"]) == 0
assert main(["explain", "mc2_fresh_1", "0"]) == 0
assert main(["report", "out", "--html=page.html"]) == 0
without_tokenizer = list(sys.modules)
assert main(["select", "{task}", "--limit=1", "-o", "."]) == 0
print(json.dumps([without_tokenizer, list(sys.modules)]))
"""
    assert main(["select", task, "--limit=1", f"-o={tmp_path}"]) == 0
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    without_tokenizer, with_tokenizer = map(set, json.loads(printed.splitlines()[-1]))
    assert not {"torch", "transformers", "lm_eval", "datasets"} & without_tokenizer
    assert not {"lm_eval", "datasets"} & with_tokenizer  # transformers itself imports torch


def test_no_two_modules_import_each_other():
    graph = grimp.build_graph("mc2_tasks", cache_dir=None)
    imports = {(a, b) for a in graph.modules for b in graph.find_modules_directly_imported_by(a)}
    assert len(imports) > 100
    assert not [(a, b) for a, b in imports if (b, a) in imports]


@pytest.mark.parametrize("exported", [Selector, is_correct])
def test_the_example_in_a_docstring_runs(exported):
    (test,) = (one for one in doctest.DocTestFinder().find(exported) if one.examples)
    assert doctest.DocTestRunner().run(test).failed == 0


def test_an_item_keeps_its_own_demonstrations():
    (plan,) = load_plans(Catalogue({}), ["mc2_fresh_1"])
    query = Example("jump twice", "(JUMP) * 2")
    items = [Item(word, query, (Example(word, word.upper()),)) for word in ("walk", "run")]
    assert [one.shown for one in plan.prompts(items)] == [list(i.demonstrations) for i in items]
