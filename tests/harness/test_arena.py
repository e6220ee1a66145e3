"""A fixed k, development sets, users' selectors and multiple-choice tasks."""

import re

import pytest

from mc2_tasks.cli import main
from mc2_tasks.core.errors import UserError
from mc2_tasks.data.benchmarks import all_splits
from tests.lm import ScriptedModel, evaluate, prompts, signature
from tests.report.runs import record, report
from tests.support import read_jsonl, scan_rows, write_jsonl


def test_k_is_for_the_methods_that_it_suits(own_data, caplog):
    tasks = ["mc2_custom_random", "mc2_custom_topk", "mc2_custom_global"]
    results = evaluate(",".join(tasks), own_data | {"k": 3}, num_fewshot=2)
    shots = [{p.count("Input:") - 1 for p in prompts(results, task).values()} for task in tasks]
    assert shots[:2] == [{3}, {3}]
    assert min(shots[2]) > 3
    assert ["|k:3" in signature(results, task)["how"] for task in tasks] == [True, True, False]
    assert "mc2_custom_global does not use mc2_k" in caplog.text
    assert "mc2_custom_topk: an item gets" not in caplog.text  # it got the k that was asked for
    assert "no demonstration covers" not in caplog.text.partition("mc2_custom_global: an item")[0]
    assert "demonstrations on average, from" in caplog.text
    zero_shot = evaluate(tasks[0], own_data | {"k": 3}, num_fewshot=0)
    assert prompts(zero_shot, tasks[0])[0].count("Input:") == 1


@pytest.mark.parametrize(
    ("split", "size"), [("geoquery_tmcd1", 110), ("geoquery_funql", 60), ("scan_mcd1", 45)]
)
def test_the_development_set(split, size, real_data):
    task = f"mc2_{split}_random"
    results = evaluate(task, {"part": "dev"}, num_fewshot=0)
    inputs = [sample["doc"]["input"] for sample in results["samples"][task]]
    assert len(inputs) == size
    assert len(set(inputs) & {one.input for one in all_splits()[split].test_examples()[:1000]}) < 3
    assert "|part:dev|" in signature(results, task)["tested"]


def test_training_rows_serve_where_there_is_no_development_set(own_data, caplog):
    results = evaluate("mc2_custom_random", own_data | {"part": "dev"})
    asked = {sample["doc"]["input"] for sample in results["samples"]["mc2_custom_random"]}
    assert asked == {row.input for row in scan_rows(24)}
    assert "|pool:96@" in signature(results, "mc2_custom_random")["how"]
    assert "custom has no development set: 24 training inputs serve as one" in caplog.text


def test_two_versions_of_a_selector_never_merge(documented, tmp_path):
    task, folder = "mc2_scan_add_jump_varied", tmp_path / "results"
    for name, old, new in [
        ("varied.yaml", "", ""),
        ("varied.yaml", "candidates: 50", "candidates: 2"),
        ("varied.py", "rows[:budget]", "rows[:1]"),
    ]:
        path = documented / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        record(folder, task, 1, folder=documented, limit=2, options={"k": 3})
    cells = report(folder)["cells"]
    assert sorted(cell["shots"] for cell in cells) == [1, 2, 3]
    assert len({cell["setting"] for cell in cells}) == 3
    assert re.search(
        r'\|code:\w{8}\|parameters:\{"candidates":\d+\}.*\|seed:', cells[0]["signature"]["how"]
    )


def test_a_wrong_parameter_is_named_when_the_task_loads(documented):
    path = documented / "varied.yaml"
    path.write_text(path.read_text().replace("candidates:", "candidate:"))
    with pytest.raises(UserError, match=r"the method varied cannot be called.*candidate"):
        evaluate("mc2_scan_add_jump_varied", folder=documented)


def test_a_chunker_and_a_matcher_from_yaml(documented):
    task = "mc2_scan_add_jump_my_parts"
    how = signature(evaluate(task, folder=documented, limit=1), task)["how"]
    assert re.match(r"method:mc2\|chunker:right_branching@\w+\|matcher:shared_words@\w+\|", how)
    assert "_model:" not in how


def test_the_documented_classification_task(documented, tmp_path):
    class AlwaysPositive(ScriptedModel):
        def loglikelihood(self, requests):
            return [(-(request.args[1] != " positive"), False) for request in requests]

    reviews = {"good film": 1, "bad food": 0, "good food": 1, "bad film": 0, "dull film": 0}
    rows = [{"text": text, "label": label} for text, label in reviews.items()]
    write_jsonl(tmp_path / "train.jsonl", rows[:2])
    write_jsonl(tmp_path / "test.jsonl", rows[2:])
    arguments = ["--include_path", str(documented), "--matcher=bm25", "--k=1"]
    assert main(["select", "my_sentiment", "-o", str(tmp_path), *arguments]) == 0
    first = read_jsonl(tmp_path / "my_sentiment.jsonl")[1]
    assert (first["target"], first["prompt"].count("Review:")) == ("negative", 2)

    for k in (1, 2):
        options = {"matcher": "bm25", "k": k}
        record(
            tmp_path / "out",
            "my_sentiment",
            0,
            lm=AlwaysPositive(),
            options=options,
            folder=documented,
        )
    page = f"--html={tmp_path}/page.html"
    for cell in report(tmp_path / "out", "--against=topk", page)["cells"]:
        assert cell["metrics"]["acc"]["value"] == pytest.approx(1 / 3)
    assert cell["metrics"]["acc"]["against"][0]["p_value"] == 1
