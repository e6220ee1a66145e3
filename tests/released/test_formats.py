"""What users stored with a released version still opens. The files are in `v1/` to `v3/`."""

import json
import pickle
import shutil

import pytest

from mc2_tasks.cli import main
from mc2_tasks.experiments.seqzero.folder import read_record
from mc2_tasks.experiments.seqzero.parser import SlotFiller
from mc2_tasks.experiments.seqzero.writer import Writer
from tests.lm import evaluate, prompts, signature
from tests.released.pins import V1, V2, V3
from tests.report.runs import record, report
from tests.support import read_jsonl, write_jsonl

pytestmark = pytest.mark.slow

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


def test_results_are_rescored_if_they_have_logs_and_else_give_what_they_gave(tmp_path):
    assert main(["report", str(V1 / "results"), f"--json={tmp_path}/report.json"]) == 0
    now, then = (json.loads((folder / "report.json").read_text()) for folder in (tmp_path, V1))
    assert now["format"] == then["format"]
    random, cover, unlogged = now["cells"]
    stored = then["cells"][2] | {"split": "scan_length version=1"}
    assert {name: unlogged[name] for name in stored} == stored
    # Version 1 gave 2 and 4: the logs hold replies that it misread, one in each direction.
    assert [cell["exact_match"] * 6 for cell in (random, cover)] == [1, 5]
    for cell, stored in zip((random, cover), then["cells"], strict=False):
        assert [cell[name] for name in ("model", "setting", "shots", "prompt_characters")] == [
            stored[name] for name in ("model", "setting", "shots", "prompt_characters")
        ]
    assert "2 of 3 cells are from an earlier task version" in "".join(now["notes"])


def test_a_stored_baseline_is_rescored_and_gates_a_new_run(tmp_path):
    baseline = shutil.copytree(V1 / "results/logged", tmp_path / "baseline")
    for log in baseline.glob("samples_*"):
        samples = read_jsonl(log)
        for sample in samples:  # right under today's rules, and logged as they were scored then
            sample["resps"] = [[f"[THINK]LOOK[/THINK]{sample['target']}"]]
        write_jsonl(log, samples)
    (model,) = {cell["model"] for cell in report(baseline)["cells"]}
    tasks = "mc2_scan_length_random,mc2_scan_length_cover"
    for right, status in ((12, 0), (0, 1)):
        results = record(tmp_path / str(right), tasks, right, model, limit=6)
        assert main(["report", results, "--baseline", str(baseline)]) == status


def test_a_stored_run_whose_instruction_was_dropped_stands_apart(tmp_path):
    results = shutil.copytree(V1 / "results/logged", tmp_path / "results")
    (log,) = results.glob("samples_*cover*")
    log.write_text(log.read_text().replace("Convert each input to its output.", ""))
    settings = [cell["setting"] for cell in report(results)["cells"]]
    assert settings == ["random", "cover instruction_role=dropped"]


def test_a_seqzero_folder_gives_the_answers_it_gave():
    folder = V1 / "seqzero"
    stored = read_record(folder)
    assert (stored.recipe.benchmark, stored.gamma) == ("ecommerce", 1)
    parser = SlotFiller(stored.layout, Writer(folder / "tuned"), Writer(folder / "untuned"))
    for gamma, answers in json.loads((V1 / "seqzero_answers.json").read_text()).items():
        assert parser.parse(list(answers), [stored.mix(float(gamma))]) == [list(answers.values())]


def test_a_seqzero_folder_of_format_2_gives_the_answers_it_gave(tmp_path):
    """Its weights are those of the first folder, since only the record differs in form."""
    folder = shutil.copytree(V1 / "seqzero", tmp_path / "seqzero")
    shutil.copy(V2 / "seqzero.json", folder)
    stored = read_record(folder)
    parser = SlotFiller(stored.layout, Writer(folder / "tuned"), Writer(folder / "untuned"))
    answers = json.loads((V2 / "seqzero_answers.json").read_text())
    assert parser.parse(list(answers), [stored.mix(stored.gamma)]) == [list(answers.values())]


def test_pickled_selectors_choose_what_they_chose():
    selector, adapter = pickle.loads((V2 / "selectors.pickle").read_bytes())
    assert [one.target for one in selector.select("list the owls").examples] == ["DOGS"]
    assert adapter.select_examples({"q": "how many owls"}) == [{"q": "how many cats", "a": "CATS"}]
    adapter.add_example({"q": "how many old owls", "a": "OWLS"})
    assert adapter.select_examples({"q": "how many owls"})[0]["a"] == "OWLS"


def answer_batch(folder, task, tmp_path):
    """Write the output of the batch in `folder`, with every reply right."""
    golds = [line["target"] for line in read_jsonl(folder / f"{task}.jsonl")]
    lines = [
        {
            "custom_id": request["custom_id"],
            "response": {"body": {"choices": [{"message": {"content": gold}}]}},
        }
        for request, gold in zip(read_jsonl(folder / "openai_batch.jsonl"), golds, strict=True)
    ]
    return write_jsonl(tmp_path / "output.jsonl", lines)


@pytest.mark.parametrize("scorer", ["scan", "sql"])
def test_the_output_of_a_released_batch_is_scored(scorer, tmp_path):
    folder = V2 / f"batch_{scorer}"
    files = [f"--{part}={folder / 'examples.jsonl'}" for part in ("train", "test")]
    output = answer_batch(folder, "mc2_custom_random", tmp_path)
    arguments = [output, *files, f"--scorer={scorer}", f"-o={tmp_path}", "--model=m"]
    assert main(["score", "mc2_custom_random", *arguments]) == 0
    assert [cell["exact_match"] for cell in report(tmp_path)["cells"]] == [1]


@pytest.mark.parametrize(("scorer", "then", "now"), [("scan", 3, 3), ("sql", 1, 3), ("cfq", 3, 1)])
def test_results_of_version_2_are_rescored_where_the_scorer_changed(scorer, then, now, tmp_path):
    results = shutil.copytree(V2 / f"results_{scorer}", tmp_path / "results")
    (cell,) = report(results)["cells"]
    assert (cell["setting"], cell["exact_match"] * 3) == ("random", now)
    assert cell["shots"] > 1
    assert cell["signature"]["tested"].startswith("version:4")
    next(results.rglob("samples_*")).unlink()
    (cell,) = report(results)["cells"]
    assert (cell["exact_match"] * 3, cell["signature"]["tested"][:9]) == (then, "version:2")


def test_a_relabelled_log_of_version_2_is_rescored(real_data, tmp_path):
    record(tmp_path, "mc2_cfq_mcd1_random", 2, limit=3, num_fewshot=0, options={"relabel": "both"})
    (file,) = tmp_path.rglob("results_*")
    file.write_text(file.read_text().replace("version:3|", "version:2|"))
    figures = report(tmp_path)
    assert figures["cells"][0]["exact_match"] == 2 / 3
    assert "1 of 1 cells are from an earlier task version" in "".join(figures["notes"])


def test_a_private_seed_that_was_stored_in_the_clear_is_hidden_and_pairs(tmp_path):
    seed, results = 918273645546372819, tmp_path / "results"
    shutil.copytree(V3 / "results_fresh", results)
    record(results, "mc2_fresh_1", 1, "new", limit=3, options={"fresh_seed": seed})
    output = answer_batch(V3 / "batch_fresh", "mc2_fresh_1", tmp_path)
    assert main(["score", "mc2_fresh_1", output, f"-o={results}", "--model=batch"]) == 0
    figures = report(results)
    assert [cell["exact_match"] * 3 for cell in figures["cells"]] == [3, 2, 1]
    assert figures["splits"] == ["fresh_1"]
    assert str(seed) not in json.dumps(figures)


def test_a_batch_with_tags_of_format_2_is_scored(tmp_path):
    files = [f"--{part}={V3 / 'sql.jsonl'}" for part in ("train", "test")]
    output = answer_batch(V3 / "batch_text", "mc2_custom_random", tmp_path)
    assert main(["score", "mc2_custom_random", output, *files, f"-o={tmp_path}", "--model=m"]) == 0
    assert [cell["exact_match"] for cell in report(tmp_path)["cells"]] == [1]


def test_pickles_of_format_2_and_a_saved_dspy_program_choose_what_they_chose():
    import dspy

    from mc2_tasks.dspy import FewShot

    selector, adapter = pickle.loads((V3 / "selectors.pickle").read_bytes())
    assert [one.target for one in selector.select("list the owls").examples] == ["DOGS"]
    assert adapter.select_examples({"q": "how many owls"}) == [{"q": "how many cats", "a": "CATS"}]
    program = FewShot().compile(dspy.Predict("q -> a"))
    program.load(V3 / "program.json")
    assert [demo.a for demo in program.examples.select({"q": "list the owls"})] == ["DOGS"]


def test_a_split_without_digests_is_kept_when_a_new_one_takes_its_place(tmp_path):
    folder = shutil.copytree(V3 / "split", tmp_path / "split")
    assert main(["split", str(V3 / "rows.jsonl"), f"-o={folder}", "--by=random", "--seed=5"]) == 0
    kept, old = (one / "random/test.jsonl" for one in (tmp_path / "split.earlier-1", V3 / "split"))
    assert kept.read_bytes() == old.read_bytes() != (folder / "random/test.jsonl").read_bytes()


@pytest.mark.parametrize(("scorer", "then", "now"), [("sql", 3, 2), ("text", 2, 2)])
def test_results_of_version_3_are_rescored_by_the_scorer_that_they_had(scorer, then, now, tmp_path):
    results = shutil.copytree(V3 / f"results_{scorer}", tmp_path / "results")
    options = dict.fromkeys(("train", "test"), V3 / "sql.jsonl") | {"scorer": scorer}
    record(results, "mc2_custom_random", 3, "new", options=options)
    figures = report(results)
    assert [cell["exact_match"] * 3 for cell in figures["cells"]] == [now, 3]
    assert figures["splits"] == ["custom"]
    next(results.glob("m/samples_*")).unlink()
    assert report(results)["cells"][0]["exact_match"] * 3 == then
