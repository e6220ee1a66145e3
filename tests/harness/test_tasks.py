"""The shipped tasks, through lm-eval itself."""

import runpy

import pytest

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.folders import task_configs_dir
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.selection.methods import METHODS
from tests.lm import ScriptedModel, evaluate, manager, metric, prompts
from tests.support import REPLY_CASES, SMALL_ENCODER, SMALL_LM, forbid, write_jsonl

pytestmark = pytest.mark.slow


def test_generated_configs_are_current():
    folder = task_configs_dir()
    expected = dict(runpy.run_path(str(folder / "_generate_configs.py"))["configs"]())
    found = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*.yaml")}
    assert {name: path.read_text() for name, path in found.items()} == expected


def test_every_task_and_group_loads_without_its_pool(all_data, own_data, monkeypatch):
    forbid(monkeypatch, "mc2_tasks.data.benchmarks.benchmark.Split.pool")
    tasks = manager(own_data | {"test_size": 5})
    assert len(tasks.all_subtasks) == (len(all_splits()) + 1) * len(METHODS) + 12
    for name in tasks.all_subtasks:
        (task,) = tasks.load(name)["tasks"].values()
        assert len(task.eval_docs) == 5
        assert {"input", "target"} <= set(task.features)
    sizes = {name: len(tasks.task_index[name].cfg["task"]) for name in tasks.all_groups}
    assert sizes.pop("mc2_fresh") == sizes.pop("mc2_chains") == 6
    assert sizes == {
        stem + ("" if method == "mc2" else f"_{method}"): size
        for stem, size in {
            "mc2": 7,
            "mc2_scan": 3,
            "mc2_cfq": 3,
            "mc2_geoquery_tmcd": 3,
            "mc2_geoquery_template": 3,
        }.items()
        for method in METHODS
    }


def test_a_group_averages_its_splits(all_data, monkeypatch):
    forbid(monkeypatch, "mc2_tasks.selection.models.model.HelperModel.loading")
    model = ScriptedModel(lambda doc: doc["target"] if "case" in doc else "")  # right on COGS alone
    results = evaluate("mc2_random", model=model, limit=3, num_fewshot=0)
    assert metric(results, "mc2_random") == pytest.approx(1 / 7)
    assert metric(results, "mc2_random", "well_formed") == pytest.approx(1 / 7)


@pytest.mark.parametrize(
    ("split", "size"),
    [
        *((split, 200) for split in ("scan_mcd1", "cogs", "cfq_mcd1")),
        *(("geoquery_funql", 276), ("geoquery_sql", 182), ("ecommerce", 355)),
    ],
)
def test_the_gold_scores_one_and_another_items_gold_about_zero(split, size, real_data):
    task = f"mc2_{split}_random"
    options = {"test_size": size} if size == 200 else {}
    results = evaluate(task, options, num_fewshot=0)
    docs = [sample["doc"] for sample in results["samples"][task]]
    assert len(docs) == size
    for name in ("exact_match", "edit_similarity", "well_formed"):
        assert metric(results, task, name) == 1

    # Not a neighbour's gold, since repeated rows stand together.
    other = {doc["input"]: docs[number - size // 2]["target"] for number, doc in enumerate(docs)}
    results = evaluate(task, options, ScriptedModel(lambda doc: other[doc["input"]]), num_fewshot=0)
    assert metric(results, task) < 0.02
    assert metric(results, task, "well_formed") == 1


@pytest.mark.parametrize("scorer", ["scan", "cogs", "cfq"])
def test_reply_cases(scorer, tmp_path):
    cases = {str(n): case for n, case in enumerate(REPLY_CASES) if case["benchmark"] == scorer}
    rows = [{"input": why, "target": case["gold"]} for why, case in cases.items()]
    file = write_jsonl(tmp_path / "cases.jsonl", rows)
    model = ScriptedModel(lambda doc: cases[doc["input"]]["reply"])
    results = evaluate("mc2_custom_random", {"train": file, "test": file, "scorer": scorer}, model)
    verdicts = {
        s["doc"]["input"]: s["exact_match"] for s in results["samples"]["mc2_custom_random"]
    }
    assert verdicts == {why: case["correct"] for why, case in cases.items()}


def test_real_models_end_to_end_and_a_second_run_loads_no_helper(own_data, monkeypatch):
    helpers = {"matcher": "vector", "ppl_model": SMALL_LM, "embedding_model": SMALL_ENCODER}
    options, run = own_data | helpers, {"limit": 3, "device": "cpu", "batch_size": 3}
    model_args = {"pretrained": SMALL_LM, "dtype": "float32"}
    first = evaluate("mc2_custom", options, "hf", model_args=model_args, **run)
    assert metric(first, "mc2_custom", "edit_similarity") > 0

    forbid(monkeypatch, "mc2_tasks.selection.matchers.encoder.Encoder")
    forbid(monkeypatch, "mc2_tasks.selection.chunkers.language_model.LanguageModel")
    second = evaluate("mc2_custom,mc2_custom_cm", options, limit=3)
    assert prompts(second, "mc2_custom") == prompts(first, "mc2_custom")
    for ordered, in_input_order in zip(
        *(prompts(second, task).values() for task in second["samples"]), strict=True
    ):
        assert sorted(ordered.split("\n\n")) == sorted(in_input_order.split("\n\n"))


def test_uncovered_primitives_are_logged_once(caplog):
    evaluate("mc2_scan_right_random,mc2_scan_right_global", {"matcher": "bm25"}, limit=4)
    message = (
        "scan_right: 4 of 4 items have a primitive that no demonstration covers, such as 'right'"
    )
    assert caplog.text.count(message) == 1


def test_degree_root_is_refused_only_by_tasks_that_read_it(own_data):
    tasks = manager(own_data | {"degree": "root"})
    assert tasks.load("mc2_custom_global")["tasks"]
    with pytest.raises(UserError, match="chunker=benepar"):
        tasks.load("mc2_custom")
