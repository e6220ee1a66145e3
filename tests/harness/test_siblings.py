"""Users' YAML files that take one of our splits through `mc2_split`."""

import json

import pytest

from mc2_tasks.core.errors import UserError
from tests.lm import evaluate, metric, prompts, signature

SUBCLASS = """
from mc2_tasks.harness import SelectingTask

class Shouting(SelectingTask):
    def fewshot_context(self, *args, **kwargs):
        return super().fewshot_context(*args, **kwargs).upper()
"""


@pytest.fixture
def run(own_data, tmp_path):
    def run_sibling(keys="", options=None, task_class="mc2_tasks.harness.SelectingTask"):
        (tmp_path / "mine.yaml").write_text(
            f"task: mine\nclass: !function {task_class}\nmc2_split: custom\n"
            f"mc2_method: random\n{keys}\n"
        )
        return evaluate("mine", own_data | (options or {}), folder=tmp_path, limit=2)

    return run_sibling


def test_a_description_is_the_instruction(run):
    described, by_option = run("description: Go."), run(options={"instruction": "Go."})
    assert prompts(described, "mine")[0].startswith("Go.\n\nInput: ")
    assert prompts(described, "mine") == prompts(by_option, "mine")
    assert signature(described, "mine") == signature(by_option, "mine") != signature(run(), "mine")


def test_another_layout_has_another_signature(run):
    changed = run("fewshot_delimiter: ' | '")
    assert " | Input: " in prompts(changed, "mine")[0]
    assert signature(changed, "mine") != signature(run(), "mine")


def test_a_key_that_the_split_replaces_is_refused(run):
    with pytest.raises(UserError, match="dataset_path would have no effect"):
        run("dataset_path: json")


def test_a_subclass(run, tmp_path):
    (tmp_path / "classes.py").write_text(SUBCLASS)
    results = run(task_class="classes.Shouting")
    assert prompts(results, "mine")[0] == prompts(run(), "mine")[0].upper()
    assert metric(results, "mine") == 1


def test_the_configs_in_the_results_are_json(run):
    configs = run()["configs"]
    assert json.loads(json.dumps(configs)) == configs
