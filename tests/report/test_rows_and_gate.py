"""Which runs are one row, and which the gate compares."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

from mc2_tasks.cli import main
from mc2_tasks.report.statistics.intervals import interval
from tests.report.runs import record, report
from tests.support import read_jsonl, write_jsonl

pytestmark = pytest.mark.slow

TASK = "mc2_scan_length_random"


def run(folder, right, **arguments):
    return record(folder, TASK, right, model_args={"pretrained": "m", **arguments}, num_fewshot=0)


@pytest.mark.parametrize(
    "name",
    ["subfolder", "lora_local_path", "new_argument", "num_key_value_heads", "seed", "base_url"],
)
def test_an_argument_that_may_change_a_reply_makes_a_row(name, tmp_path):
    for right in (1, 2):
        run(tmp_path, right, **{name: f"http://host/{right}"})
    assert len(report(tmp_path)["cells"]) == 2


def test_secrets_leave_no_trace(tmp_path, capsys):
    def everything_written(number):
        secret, folder = f"hush{number}" * 5, tmp_path / str(number)
        names = (
            "api_key",
            "token",
            "auth_token",
            "hf_token",
            "password",
            "client_secret",
            "apiKey",
        )
        arguments = {
            **dict.fromkeys(names, secret),
            "header": {"X-Mine": secret, "X-Api-Key": secret},
            **{"extra": [{"key": secret}], "odd": f"sk-{secret}"},
            "base_url": f"https://me:{secret}@host/{secret}/v1?sig={secret}",
            **{"num_concurrent": number, "device": f"cuda:{number}", "think_end_token": "END"},
        }
        run(folder, 3, **arguments)
        report(folder, f"--html={folder}/page.html")
        return capsys.readouterr().out, (folder / "page.html").read_text()

    printed, page = everything_written(1)
    assert (printed, page) == everything_written(2)
    assert "base_url=https://host/[hidden]/v1 extra=[{}] header={'X-Mine': '[hidden]'}" in " ".join(
        printed.split()
    )
    assert "hush" not in printed + page + json.dumps(report(tmp_path))


def test_a_new_key_or_device_is_the_same_run(tmp_path):
    for number in (1, 2):
        secret = f"hush{number}"
        address, header = f"https://me:{secret}@host/v1?key={secret}", {"Authorization": secret}
        run(tmp_path, 3, api_key=secret, base_url=address, header=header, device=f"cuda:{number}")
    assert len(report(tmp_path)["cells"]) == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("pretrained", "s3://b/mlflow/" + "0123456789abcdef" * 2 + "{}/model"),
        ("pretrained", "sk-bert/{}"),
        ("pretrained", "sk-looks-very-much-like-a-key-{}"),
        ("base_url", "https://host/" + "0123456789abcdef" * 2 + "{}/v1"),
        ("base_url", "https://host/v1?deployment={}"),
    ],
)
def test_a_value_that_looks_like_a_secret_hides_no_run(name, value, tmp_path):
    run(tmp_path, 2, **{name: value.format("a")})
    run(tmp_path, 18, **{name: value.format("b")})
    assert [cell["exact_match"] for cell in report(tmp_path)["cells"]] in ([0.1, 0.9], [0.9, 0.1])
    assert main(["report", str(tmp_path), "--fail-under=0.5"]) == 1


def sibling(folder, keys):
    (folder / "mine.yaml").write_text(
        "task: mine\nclass: !function mc2_tasks.harness.SelectingTask\n"
        f"mc2_split: scan_length\nmc2_method: random\n{keys}\n"
    )
    return {"task": "mine", "folder": folder}


SAMPLED = {"gen_kwargs": {"do_sample": True, "temperature": 0.7}}
CHANGES = {
    "max_gen_toks=9": ({}, "generation_kwargs: {max_gen_toks: 9, do_sample: false}"),
    "until=['.']": ({}, "generation_kwargs: {until: ['.'], do_sample: false}"),
    "top_p=0.5": ({}, "generation_kwargs: {top_p: 0.5}"),
    "repeats=2": ({}, "repeats: 2"),
    "layout=": ({}, "target_delimiter: ': '"),
    "instruction=": ({}, "description: Go."),
    "run_seed=0,1234,7": (SAMPLED, {"torch_random_seed": 7}),
    "sampling_seed=7": ({}, {"gen_kwargs": {"seed": 7}}),
    "sampling_model=other": ({}, {"gen_kwargs": {"model": "other"}}),
    "chat=single-turn": ({"apply_chat_template": True}, {"fewshot_as_multiturn": False}),
    "thinking_end=": ({}, {"options": {"thinking_end": "END"}}),
    "max_prompt_tokens=500": ({}, {"options": {"max_prompt_tokens": 500}}),
}


@pytest.mark.parametrize("named", CHANGES)
def test_any_one_field_that_can_change_a_reply_gives_two_rows(named, tmp_path):
    both, change = CHANGES[named]
    changed = sibling(tmp_path, change) if isinstance(change, str) else {"task": TASK, **change}
    record(tmp_path / "out", TASK, 0, limit=2, **both)
    record(tmp_path / "out", right=9, limit=2, **both, **changed)
    settings = [cell["setting"] for cell in report(tmp_path / "out")["cells"]]
    assert sorted(named in setting for setting in settings) == [False, True]


def test_the_seed_of_a_greedy_run_and_a_yamls_usual_settings_make_no_row(tmp_path):
    record(tmp_path / "out", TASK, 0, limit=2, torch_random_seed=7)
    record(
        tmp_path / "out",
        right=0,
        limit=2,
        **sibling(tmp_path, "generation_kwargs: {do_sample: false}"),
    )
    assert [cell["setting"] for cell in report(tmp_path / "out")["cells"]] == ["random"]


def test_a_model_that_changed_on_the_hub_is_another_row_and_a_successor(tmp_path):
    for name, right in (("before", 18), ("after", 2)):
        (file,) = Path(run(tmp_path / name, right)).rglob("results_*.json")
        results = json.loads(file.read_text())
        results["config"]["model_sha"] = name * 8
        file.write_text(json.dumps(results))
    assert len(report(tmp_path)["cells"]) == 2
    assert main(["report", f"{tmp_path}/after", f"--baseline={tmp_path}/before"]) == 1


def test_results_inside_the_baseline_are_not_their_own_baseline(tmp_path):
    assert main(["report", run(tmp_path / "only/inner", 2), f"--baseline={tmp_path}/only"]) == 3


def test_the_gate_does_not_pass_what_it_did_not_compare(tmp_path, capsys):
    before, after = run(tmp_path / "before", 9), run(tmp_path / "after", 9)
    run(after, 0, dtype="int4")
    assert main(["report", after, "--baseline", before]) == 3
    assert "m, random dtype=int4 shots=0, scan_length: not compared" in capsys.readouterr().err


def test_a_new_checkpoint_cannot_hide_beside_the_old_one(tmp_path, capsys):
    before, after = (run(tmp_path / name, 18, pretrained="v1") for name in ("before", "after"))
    run(after, 0, pretrained="v2")
    assert main(["report", after, "--baseline", before]) == 1
    assert "v2, random shots=0, scan_length: exact_match dropped 90.0" in capsys.readouterr().err
    assert main(["report", after, "--baseline", before, "--models=v1"]) == 0
    assert main(["report", after, "--baseline", after]) == 2
    assert "both the results and the baseline" in capsys.readouterr().err
    assert (
        main(["report", run(tmp_path / "v3", 0, pretrained="v3"), before, "--baseline", before])
        == 1
    )


def test_small_splits_that_each_fall_are_one_large_fall(real_data, tmp_path, capsys):
    splits = ("tmcd1", "tmcd2", "tmcd3", "template1", "template2", "template3", "length")
    for right, split in itertools.product((20, 13), splits):
        record(tmp_path / str(right), f"mc2_geoquery_{split}_random", right, num_fewshot=0)
    assert main(["report", f"{tmp_path}/13", f"--baseline={tmp_path}/20"]) == 1
    assert "the mean of 7 splits: exact_match dropped 35.0 points" in capsys.readouterr().err


def test_a_drop_on_too_few_items_to_test_does_not_pass(tmp_path, capsys):
    before, after = (record(tmp_path / str(right), TASK, right, limit=4) for right in (4, 0))
    assert [
        main(["report", a, "--baseline", b]) for a, b in ((after, before), (before, after))
    ] == [3, 0]
    assert "dropped 100.0 points, on too few items to test (4)" in capsys.readouterr().err


def translations(folder, right, **hidden):
    rows = [
        {"en": f"word {n}", "fr": f"mot {n}", "target": f"mot {n}", **hidden} for n in range(100)
    ]
    for part in ("train", "test"):
        write_jsonl(folder / f"{part}.jsonl", rows)
    output = folder / f"{right}{len(hidden)}"
    return record(
        output, "my_translation", right, folder=folder / "my_tasks", limit=100, num_fewshot=0
    )


def test_a_column_that_no_prompt_shows_does_not_disturb_the_pairs(documented, tmp_path):
    before, after = translations(tmp_path, 60), translations(tmp_path, 50, source="web")
    assert main(["report", after, "--baseline", before]) == 1
    (log,) = Path(before).rglob("samples_*")
    samples = read_jsonl(log)
    for sample in samples:  # as the last release logged them
        del sample["doc"]["mc2"]["id"]
    write_jsonl(log, samples)
    assert main(["report", after, "--baseline", before]) == 1
    samples[0]["target"] = "another item"
    write_jsonl(log, samples)
    assert main(["report", after, "--baseline", before]) == 3


def test_an_edited_task_of_ones_own_is_another_row(documented, tmp_path):
    before = shutil.copytree(translations(tmp_path, 60), tmp_path / "before")
    path = documented / "my_translation.yaml"
    path.write_text(path.read_text() + "description: Translate.\n")
    assert len(report(Path(after := translations(tmp_path, 60)))["cells"]) == 2
    assert main(["report", after, "--baseline", str(before)]) == 3  # it has no such task


def test_a_repeated_item_counts_once(tmp_path, caplog):
    rows = [{"input": f"word {n}", "target": f"W{n}"} for n in range(8)] * 5
    options = dict.fromkeys(("train", "test"), write_jsonl(tmp_path / "rows.jsonl", rows))
    for method, right in (("random", 0), ("cover", 20)):
        record(tmp_path / "out", f"mc2_custom_{method}", right, options=options, limit=40)
    record(
        tmp_path / "out", "mc2_custom_cover", 20, "n", options=options, limit=40, log_samples=False
    )
    figures = report(tmp_path / "out")
    _, cover, unlogged = figures["cells"]
    assert (cover["against"][0]["wins"], cover["against"][0]["p_value"]) == (4, 2 / 16)
    for cell in (cover, unlogged):
        assert (cell["exact_match"], cell["low"], cell["high"]) == pytest.approx(
            (0.5, *interval(4, 8))
        )
    assert "the 40 test rows are 8 distinct items" in caplog.text
    assert "its 40 rows are 8 distinct items" in "".join(figures["notes"])


def test_one_folder_inside_the_other(tmp_path):
    worse = run(tmp_path / "outer", 2)
    better = run(tmp_path / "outer/inner", 18)  # the newer, which would count if they were mixed
    assert main(["report", worse, "--baseline", better]) == 1
    better = run(tmp_path / "other", 18)
    worse = run(tmp_path / "other/inner", 2)
    assert main(["report", worse, "--baseline", better]) == 1


def test_a_new_revision_is_gated(tmp_path):
    gate = ["--baseline", run(tmp_path / "before", 18, revision="a")]
    assert main(["report", run(tmp_path / "same", 18, revision="b"), *gate]) == 0
    assert main(["report", run(tmp_path / "worse", 2, revision="b"), *gate]) == 1
    # It cannot hide behind the old revision's run in the same folder.
    assert main(["report", run(tmp_path / "worse", 18, revision="a"), *gate]) == 1


def test_every_filter_is_reported(documented, tmp_path):
    for part in ("train", "test"):
        write_jsonl(tmp_path / f"{part}.jsonl", [{"en": part, "fr": "OUI", "target": "oui"}])
    path = documented / "my_translation.yaml"
    path.write_text(
        path.read_text() + "filter_list:\n- {name: raw, filter: [{function: take_first}]}\n"
        "- {name: upper, filter: [{function: uppercase}, {function: take_first}]}\n"
    )
    record(tmp_path / "out", "my_translation", 1, folder=documented, num_fewshot=0)
    assert {cell["split"]: cell["exact_match"] for cell in report(tmp_path / "out")["cells"]} == {
        "my_translation filter=raw": 0,
        "my_translation filter=upper": 1,
    }
