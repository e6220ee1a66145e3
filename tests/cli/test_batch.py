"""`mc2 select --openai-batch`, `mc2 score -o` and `mc2 list`."""

import re

import pytest

from mc2_tasks.benchmarks import all_splits
from mc2_tasks.cli import main
from tests.report.runs import record, report
from tests.servers import refusal, with_gold
from tests.support import read_jsonl, write_jsonl

RANDOM, COVER = "mc2_scan_length_random", "mc2_scan_length_cover"


def export(folder, model):
    assert (
        main(["select", RANDOM, COVER, "--limit=6", f"-o={folder}", "--openai-batch", model]) == 0
    )
    return read_jsonl(folder / "openai_batch.jsonl")


def answered(request, reply="@", finish_reason="stop"):
    content = with_gold(reply, request["body"]["messages"][-1]["content"])
    choice = {"index": 0, "message": {"content": content}, "finish_reason": finish_reason}
    response = {"status_code": 200, "request_id": "r", "body": {"choices": [choice]}}
    return {
        "id": "batch_req",
        "custom_id": request["custom_id"],
        "response": response,
        "error": None,
    }


@pytest.mark.parametrize(("model", "room"), [("gpt-4o", 640), ("o3-mini", 8832)])
def test_requests_are_distinct_and_acceptable(model, room, tmp_path):
    requests = export(tmp_path, model)
    assert len({request["custom_id"] for request in requests}) == 12
    for request in requests:
        assert (request["method"], request["url"]) == ("POST", "/v1/chat/completions")
        assert refusal("chat/completions", request["body"], takes_system=True) is None
        assert request["body"]["max_completion_tokens"] == room


def test_a_batchs_output_becomes_a_run_like_any_other(tmp_path, capsys):
    right, cut, expired, refused, retried, _missing, *others = export(tmp_path, "gpt-4o")
    failure = {"response": None, "error": {"code": "batch_expired", "message": "Too late."}}
    lines = [
        answered(right),
        answered(cut, "", "length"),
        answered(expired) | failure,
        answered(refused) | {"response": {"status_code": 400, "body": {"error": {}}}},
        answered(retried),
        answered(retried) | failure,
        *map(answered, others),
    ]
    file, results = write_jsonl(tmp_path / "output.jsonl", lines[::-1]), tmp_path / "results"
    flags = [file, "--limit=6", f"-o={results}", "--model=gpt-4o"]
    assert [main(["score", task, *flags]) for task in (RANDOM, COVER)] == [1, 0]
    printed = capsys.readouterr().err
    assert re.findall(r"mc2: (\d \w+)", printed) == ["1 missing", "2 failed", "1 cut"]
    assert main(["score", COVER, *flags, "--k=2"]) == 2
    assert "exported with other options" in capsys.readouterr().err

    record(results, COVER, 6, limit=6)
    figures = report(results, f"--html={tmp_path}/page.html")
    random, cover, _ = figures["cells"]
    assert (random["exact_match"], random["cut_off"], random["no_answer"]) == (2 / 6, 1 / 6, 3 / 6)
    assert cover["against"][0]["wins"] == 4
    assert [one["rank"] for one in figures["rankings"][0]["standings"]] == [1, 1]


def test_list_says_what_is_at_hand_and_reads_none_of_it(capsys, request):
    def listed():
        assert main(["list"]) == 0
        return " ".join(capsys.readouterr().out.split())

    assert "mc2_cogs COGS to download 24155 21000" in listed()
    request.getfixturevalue("shared")
    printed = listed()
    assert printed.count("to download") == 2  # CFQ MCD2 and MCD3
    for line in ("mc2_cogs COGS at hand", "mc2_scan_length SCAN generated", "topk _topk yes"):
        assert line in printed


@pytest.mark.parametrize("split", [name for name in all_splits() if not name.startswith("cfq")])
def test_the_listed_sizes_are_the_datas(split, shared):
    """CFQ's are checked whenever it is read."""
    parts = all_splits()[split].parts
    assert parts.sizes == (len(list(parts.train())), len(list(parts.test())))
