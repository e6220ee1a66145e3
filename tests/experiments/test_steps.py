"""Worked steps and least-to-most."""

import re

import pytest
from lm_eval.api.registry import register_model

from mc2_tasks.cli import main
from mc2_tasks.core.errors import UserError
from mc2_tasks.data.benchmarks import scan
from mc2_tasks.harness.backends.identity import PROBE
from tests.lm import ScriptedModel, evaluate, metric, prompts
from tests.report.runs import record, report

pytestmark = pytest.mark.slow

TASK, STEPS = "mc2_scan_length_cover", {"prompt": "steps"}


def worked(command):
    *parts, whole = scan.steps(command)
    return [*(f"{one.input}: {one.target}" for one in parts), f"Final answer: {whole.target}"]


def test_the_parts_of_a_command():
    assert [one.input for one in scan.steps("look around right thrice and walk")][:-1] == [
        *("look right", "look around right", "look around right thrice", "walk")
    ]
    assert all(scan.steps(command)[-1].input == command for command in scan.targets())


@pytest.mark.parametrize(("end", "score"), [(None, 1), (-1, 0)])
def test_only_a_reply_that_gets_past_its_steps_has_an_answer(end, score):
    model = ScriptedModel(lambda doc: "\n".join(worked(doc["input"])[:end]))
    results = evaluate(TASK, STEPS, model, limit=5)
    assert metric(results, TASK) == metric(results, TASK, "well_formed") == score
    for block in prompts(results, TASK)[0].split("\n\n")[1:-1]:
        command, steps = block.removeprefix("Input: ").split("\nOutput: ")
        assert steps.splitlines() == worked(command)


def test_steps_are_relabelled_too_and_refused_where_they_cannot_work(own_data):
    results = evaluate(TASK, STEPS | {"relabel": "both"}, limit=1)
    assert not re.search("left|right|LEFT|RIGHT", prompts(results, TASK)[0])
    with pytest.raises(UserError, match=r"which custom lacks\. It works on SCAN"):
        evaluate("mc2_custom_random", own_data | STEPS)
    with pytest.raises(UserError, match="leave mode out"):
        evaluate(TASK, STEPS | {"mode": "likelihood"})


@register_model("one-step")
class OneStep(ScriptedModel):
    """Lists parts, and answers a command only if the prompt has answered all of its parts."""

    stages, stop_at, story, slip = [], None, "Once", None

    def __init__(self, listing=None, step=None, **_arguments):
        super().__init__()
        self.listing, self.step = listing, step

    def generate_until(self, requests):
        if requests[0].args[0] == PROBE:
            return [self.story]
        if len(self.stages) == self.stop_at:
            raise KeyboardInterrupt
        self.stages.append(len(requests))
        return [self.answer(request.args[0]) for request in requests]

    def answer(self, prompt):
        *parts, whole = scan.steps(re.findall("Input: (.*)", prompt)[-1])
        if prompt.startswith("List"):
            return self.slip or self.listing or ", ".join(one.input for one in (*parts, whole))
        known = all(f"Input: {one.input}\nOutput: {one.target}\n" in prompt for one in parts)
        return self.step or (whole.target if known else "WALK")


def least_to_most(folder, arguments="", *more):
    flags = ["--model=one-step", f"--model_args=pretrained=m{arguments}", "--limit=20"]
    return main(["least-to-most", TASK, f"-o={folder}", *flags, *more])


def test_least_to_most_resumes_and_pairs_with_the_plain_run(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("lm_eval.evaluator.add_env_info", lambda results: None)
    monkeypatch.setattr(OneStep, "stages", stages := [])
    monkeypatch.setattr(OneStep, "stop_at", 2)
    assert least_to_most(tmp_path) == 130
    monkeypatch.setattr(OneStep, "stop_at", None)
    assert least_to_most(tmp_path) == 0
    assert stages[:3] == [20, 20, 3]  # the last are asked again, to see that it is the same model
    assert len(stages) <= 9
    assert "37 replies of an earlier run were reused" in caplog.text
    asked = sum(stages)
    assert least_to_most(tmp_path, "", "--same-model") == 0
    assert sum(stages) == asked  # a run that has finished keeps its replies too

    record(tmp_path, TASK, 0, lm="one-step", model_args={"pretrained": "m"})
    figures = report(tmp_path)
    plain, staged = figures["cells"]
    assert (staged["setting"], staged["exact_match"]) == ("cover prompt=least_to_most", 1)
    assert plain["exact_match"] < 0.5
    assert staged["against"][0]["setting"] == "cover"
    assert "use the benchmark's grammar" in "".join(figures["notes"])


@pytest.mark.parametrize(
    ("change", "flags", "is_reused"),
    [("story", [], False), ("slip", [], False), ("story", ["--same-model"], True)],
)
def test_another_model_behind_the_same_name(
    change, flags, is_reused, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("lm_eval.evaluator.add_env_info", lambda results: None)
    monkeypatch.setattr(OneStep, "stages", [])
    monkeypatch.setattr(OneStep, "stop_at", 2)
    assert least_to_most(tmp_path) == 130
    monkeypatch.setattr(OneStep, "stop_at", None)
    monkeypatch.setattr(OneStep, change, "no idea")
    assert least_to_most(tmp_path, "", *flags) == 0
    assert ("of an earlier run were reused" in caplog.text) is is_reused
    assert report(tmp_path)["cells"][0]["exact_match"] == (change == "story")


@pytest.mark.parametrize(
    ("fault", "calls", "told"),
    [
        ("listing=no idea", [20], "For 20 the model gave no usable list of parts, and for 0 "),
        ("listing=?", [20], "For 20 the model gave no usable list of parts, and for 0 "),
        ("step=WALK (", [20, 20], "for 20 its answer to a part was not well formed"),
    ],
)
def test_a_bad_list_or_step_is_a_wrong_item(
    fault, calls, told, tmp_path, monkeypatch, capsys, caplog
):
    monkeypatch.setattr("lm_eval.evaluator.add_env_info", lambda results: None)
    monkeypatch.setattr(OneStep, "stages", stages := [])
    assert least_to_most(tmp_path, f",{fault}") == 0
    assert (stages, capsys.readouterr().out.split()[-3]) == (calls, "0.0000")
    assert told in caplog.text
