"""What users stored with a released version still opens. The files are in `v1/`."""

import json

import pytest

from mc2_tasks.cli import main
from mc2_tasks.seqzero.clauses import PROBLEMS
from mc2_tasks.seqzero.folder import read_record
from mc2_tasks.seqzero.parser import Parser
from mc2_tasks.seqzero.writer import Writer
from tests.lm import evaluate, prompts, signature
from tests.released.pins import V1
from tests.support import read_jsonl, write_jsonl

OWN_FILES = {"train": V1 / "custom/train.csv", "test": V1 / "custom/test.csv"}


@pytest.mark.parametrize(
    ("folder", "task", "options"),
    [
        ("custom", "mc2_custom", OWN_FILES),
        ("selections", "mc2_scan_length", {}),
        ("selections", "mc2_scan_length_random", {}),
    ],
)
def test_a_selection_file_replays(folder, task, options):
    stored = read_jsonl(V1 / folder / f"{task}.jsonl")
    results = evaluate(task, options | {"selections": V1 / folder}, limit=len(stored))
    assert list(prompts(results, task).values()) == [line["prompt"] for line in stored]
    assert signature(results, task)["how"] == stored[0]["signature"]["how"]


def test_a_selection_files_ids_score(tmp_path, capsys):
    stored = read_jsonl(V1 / "selections/mc2_scan_length.jsonl")
    replies = write_jsonl(tmp_path / "a.jsonl", ({**s, "reply": s["target"]} for s in stored))
    assert main(["score", "mc2_scan_length", replies, "--limit=3"]) == 0
    assert capsys.readouterr().out.split()[-4:] == ["3", "1.0000", "1.0000", "1.0000"]


def test_results_give_the_same_report(tmp_path):
    assert main(["report", str(V1 / "results"), f"--json={tmp_path}/report.json"]) == 0
    now, then = (json.loads((folder / "report.json").read_text()) for folder in (tmp_path, V1))
    assert now == then


def test_a_seqzero_folder_gives_the_answers_it_gave():
    folder = V1 / "seqzero"
    record = read_record(folder)
    assert (record.recipe.benchmark, record.gamma) == ("ecommerce", 1)
    layout = PROBLEMS["ecommerce"].layout(sequenced=record.recipe.sequenced)
    parser = Parser(layout, Writer(folder / "tuned"), Writer(folder / "untuned"))
    for gamma, answers in json.loads((V1 / "seqzero_answers.json").read_text()).items():
        assert parser.parse(list(answers), [float(gamma)]) == [list(answers.values())]
