"""Which runs are one row, and which the gate compares."""

import pytest

from mc2_tasks.cli import main
from tests.report.runs import record, report
from tests.support import write_jsonl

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


def test_secrets_and_runtime_arguments_make_no_row_and_leave_no_trace(tmp_path, capsys):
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
            **{"header": {"X-Mine": secret}, "extra": {"key": secret}, "odd": f"sk-{secret}"},
            "base_url": f"https://me:{secret}@host/{secret}/v1?sig={secret}",
            **{"num_concurrent": number, "device": f"cuda:{number}", "think_end_token": "END"},
        }
        run(folder, 3, **arguments)
        report(folder, f"--html={folder}/page.html")
        return capsys.readouterr().out, (folder / "page.html").read_text()

    printed, page = everything_written(1)
    assert (printed, page) == everything_written(2)
    assert "base_url=https://host/.../v1 extra={} think_end_token=END" in printed
    assert len(report(tmp_path)["cells"]) == 1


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
