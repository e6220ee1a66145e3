"""`mc2 select --openai-batch`, `mc2 score -o` and `mc2 list`."""

import re

import pytest

from mc2_tasks.cli import main
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.results.batch_output import Ending, reply_in
from tests.report.runs import record, report
from tests.servers import refusal, with_gold
from tests.support import read_jsonl, write_jsonl

pytestmark = pytest.mark.slow

RANDOM, COVER = "mc2_scan_length_random", "mc2_scan_length_cover"


def export(folder, model, *flags):
    command = ["select", RANDOM, COVER, "--limit=6", f"-o={folder}", "--openai-batch", model]
    assert main([*command, *flags]) == 0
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
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", request["custom_id"])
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
    assert cover["against"] == []  # requests that failed say nothing of a model
    assert "3 of its requests failed or have no reply" in "".join(figures["notes"])
    assert [one["rank"] for one in figures["rankings"][0]["standings"]] == [1, 1]


def score(folder, *files_and_flags, task=RANDOM):
    return main(["score", task, *map(str, files_and_flags), f"-o={folder}/results", "--model=m"])


def cells(folder):
    return [
        (c["setting"], c["split"], c["items"], c["exact_match"])
        for c in report(folder / "results")["cells"]
    ]


def golds(folder):
    return [
        {"id": one["id"], "reply": one["target"]} for one in read_jsonl(folder / f"{RANDOM}.jsonl")
    ]


def completion(text):
    return {"response": {"body": {"choices": [{"message": {"content": text}}]}}}


@pytest.mark.parametrize("source", ["tag", "selections", "lines"])
def test_the_options_are_the_exports(source, tmp_path, capsys):
    requests = export(tmp_path, "gpt-4o", "--relabel=both", "--relabel_seed=3", "--k=2", "--seed=7")
    lines, flags = golds(tmp_path), [f"--selections={tmp_path}"] if source == "selections" else []
    if source == "tag":
        lines = [
            {"custom_id": r["custom_id"]} | completion(g["reply"])
            for r, g in zip(requests, lines, strict=False)
        ]
    elif source == "lines":
        lines = [one | {"reply": one["target"]} for one in read_jsonl(tmp_path / f"{RANDOM}.jsonl")]
    file = write_jsonl(tmp_path / "replies.jsonl", lines)
    assert score(tmp_path, file, *flags) == 0
    setting, split = "random chat=multi-turn k=2 seed=7", "scan_length relabel=both relabel_seed=3"
    assert [(cell[0], *cell[2:]) for cell in cells(tmp_path)] == [(setting, 6, 1)]
    assert cells(tmp_path)[0][1] in split
    for conflict in (
        "--relabel=outputs",
        "--seed=8",
        "--limit=7",
        "--part=dev",
        "--instruction=Go",
    ):
        assert score(tmp_path, file, *flags, conflict) == 2
    assert "--relabel was both, not outputs" in capsys.readouterr().err


def test_what_cannot_be_known_is_refused(tmp_path, capsys):
    export(tmp_path, "gpt-4o", "--relabel=outputs")
    file = write_jsonl(tmp_path / "replies.jsonl", golds(tmp_path))
    for flags in (["--limit=6"], ["--limit=6", "--relabel=outputs", "--relabel_seed=1"]):
        assert score(tmp_path, file, *flags) == 2
        assert "6 of 6 replies have words that do not fit --relabel" in capsys.readouterr().err
    assert score(tmp_path, file, "--relabel=outputs") == 2
    assert "994 of 1000 items have no reply" in capsys.readouterr().err
    assert not (tmp_path / "results").exists()
    assert score(tmp_path, file, "--relabel=outputs", "--limit=6") == 0


def test_a_batchs_output_and_error_files(tmp_path, capsys):
    *good, filtered, failed = export(tmp_path, "gpt-4o")[:6]
    error = {"status_code": 400, "body": {"error": {"code": "unsupported_value", "message": "No."}}}
    output = write_jsonl(
        tmp_path / "output.jsonl", [*map(answered, good), answered(filtered, "@", "content_filter")]
    )
    errors = write_jsonl(tmp_path / "errors.jsonl", [answered(failed) | {"response": error}])
    assert score(tmp_path, output, errors) == 1
    printed = capsys.readouterr().err
    assert re.findall(r"mc2: (\d \w+)", printed) == ["1 failed", "1 filtered"]
    assert "1 with 'unsupported_value: No.'" in printed
    assert score(tmp_path, errors) == 2
    assert "no request succeeded.\n  1 with 'unsupported_value: No.'" in capsys.readouterr().err
    assert [cell[2:] for cell in cells(tmp_path)] == [(6, 4 / 6)]


def test_anthropics_batches_and_the_responses_api(tmp_path, capsys):
    export(tmp_path, "gpt-4o")
    one, two, three, four, five, six = golds(tmp_path)
    thought = {"type": "thinking", "thinking": "LOOK", "signature": "x"}
    message = {
        "content": [thought, {"type": "text", "text": one["reply"]}],
        "stop_reason": "end_turn",
    }
    said = {"type": "message", "content": [{"type": "output_text", "text": four["reply"]}]}
    reasoning = {"type": "reasoning", "summary": [], "content": [{"text": five["reply"]}]}
    cut = {"output": [reasoning], "incomplete_details": {"reason": "max_output_tokens"}}
    results = [
        (one, {"result": {"type": "succeeded", "message": message}}),
        (two, {"result": {"type": "errored", "error": {"error": {"type": "overloaded_error"}}}}),
        (three, {"result": {"type": "expired"}}),
        (four, {"response": {"body": {"output": [reasoning, said], "error": None}}, "error": None}),
        (five, {"response": {"body": cut}}),
    ]
    lines = [{"custom_id": item["id"], **result} for item, result in results]
    assert score(tmp_path, write_jsonl(tmp_path / "a.jsonl", lines), "--limit=5") == 1
    assert re.findall(r"mc2: (\d \w+)", capsys.readouterr().err) == ["2 failed", "1 cut"]
    assert cells(tmp_path)[0][2:] == (5, 2 / 5)
    other = {"custom_id": six["id"], "response": {"status_code": 200, "body": {"data": []}}}
    assert score(tmp_path, write_jsonl(tmp_path / "b.jsonl", [other])) == 2
    assert "has no chat completion or response" in capsys.readouterr().err


def test_the_user_sets_and_removes_a_requests_fields_and_each_makes_a_row(tmp_path):
    changes = ["--request=temperature=null", "--request=reasoning_effort=low"]
    for flags in ([], ["--max_gen_toks=9000"], changes):
        requests = export(tmp_path, "evals-gpt-5-batch", *flags)
        assert score(tmp_path, write_jsonl(tmp_path / "out.jsonl", map(answered, requests))) == 0
    assert list(requests[0]["body"]) == [
        "model",
        "messages",
        "max_completion_tokens",
        "reasoning_effort",
    ]
    assert [cell[0].removeprefix("random chat=multi-turn") for cell in cells(tmp_path)] == [
        "",
        " max_completion_tokens=9000",
        " reasoning_effort=low temperature=null",
    ]
    assert main(["select", RANDOM, f"-o={tmp_path}", "--openai-batch=m", "--mode=likelihood"]) == 2


def test_list_says_what_is_at_hand_and_reads_none_of_it(capsys, request):
    def listed():
        assert main(["list"]) == 0
        return " ".join(capsys.readouterr().out.split())

    assert "mc2_cogs COGS to download yes 24155 21000" in listed()
    request.getfixturevalue("real_data")
    printed = listed()
    assert printed.count("to download") == 2  # CFQ MCD2 and MCD3
    for line in ("mc2_cogs COGS at hand", "mc2_scan_length SCAN generated", "topk _topk yes"):
        assert line in printed


@pytest.mark.parametrize("split", [name for name in all_splits() if not name.startswith("cfq")])
def test_the_listed_sizes_are_the_datas(split, real_data):
    """CFQ's are checked whenever it is read."""
    parts = all_splits()[split].parts
    assert parts.sizes == (len(list(parts.train())), len(list(parts.test())))


def test_an_export_is_found_on_another_machine_or_asked_for(tmp_path, monkeypatch, capsys):
    requests = export(tmp_path / "prompts", "gpt-4o", "--k=2", "--request=top_p=0.5")
    output = write_jsonl(tmp_path / "output.jsonl", map(answered, requests))
    monkeypatch.setenv("MC2_REPLIES_DIR", str(tmp_path / "elsewhere"))
    command = ["score", COVER, output, f"-o={tmp_path / 'results'}", "--model=m"]
    assert main(command) == 2
    assert "Name that folder with --selections DIR" in capsys.readouterr().err
    assert main([*command, f"--selections={tmp_path / 'prompts'}"]) == 0
    figures = report(tmp_path / "results")
    assert (figures["cells"][0]["exact_match"], figures["cells"][0]["k"]) == (1, 2)
    assert "top_p=0.5" in str(figures)


def test_a_reply_that_filled_anthropics_context_is_cut_off():
    message = {"content": [], "stop_reason": "model_context_window_exceeded"}
    assert reply_in({"result": {"type": "succeeded", "message": message}}).ending is Ending.CUT
