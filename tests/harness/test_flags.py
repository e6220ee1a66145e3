"""lm-eval's flags, and the signature."""

import json
import logging
import shutil

import pytest

from mc2_tasks.core.errors import UserError
from mc2_tasks.prompts.format import CHAT_STOP
from mc2_tasks.selection.methods import METHODS
from tests.lm import ScriptedModel, evaluate, metric, prompts, signature
from tests.support import read_jsonl, scan_rows, write_jsonl, write_rows

pytestmark = pytest.mark.usefixtures("halving")
RANDOM = "mc2_custom_random"
SIBLINGS = ["mc2_custom" + ("" if method == "mc2" else f"_{method}") for method in METHODS]
SIBLINGS.remove("mc2_custom_setbsr")  # it needs a model, and has its own tests


def test_seed_changes_random_and_nothing_else(own_data):
    one, two = (evaluate(",".join(SIBLINGS), own_data, fewshot_random_seed=seed) for seed in (1, 2))
    assert [task for task in SIBLINGS if prompts(one, task) != prompts(two, task)] == [RANDOM]
    assert [task for task in SIBLINGS if signature(one, task) != signature(two, task)] == [RANDOM]


def test_limit_samples_task_order_and_cache_leave_prompts_alone(own_data, cache_folder):
    whole = evaluate(",".join(SIBLINGS), own_data)
    for flags in ({"limit": 3}, {"samples": {task: [5, 1] for task in SIBLINGS}}):
        shutil.rmtree(cache_folder)
        part = evaluate(",".join(reversed(SIBLINGS)), own_data, **flags)
        for task in SIBLINGS:
            assert prompts(part, task).items() < prompts(whole, task).items()


def test_samples_log_the_right_ids(own_data):
    logged = evaluate(RANDOM, own_data, samples={RANDOM: [5, 1]})["samples"][RANDOM]
    items = scan_rows(128)[120:]
    assert [(sample["doc_id"], sample["doc"]["input"]) for sample in logged] == [
        (5, items[5].input),
        (1, items[1].input),
    ]
    with pytest.raises(UserError, match=r"has 0 to 7, not \[-1, 8\]"):
        evaluate(RANDOM, own_data, samples={RANDOM: [-1, 8]})


def test_cache_requests_never_serves_stale_prompts(own_data, tmp_path, monkeypatch):
    monkeypatch.setattr("lm_eval.caching.cache.PATH", str(tmp_path / "requests"))

    def prompt(options=own_data, **flags):
        return prompts(evaluate(RANDOM, options, cache_requests=True, **flags), RANDOM)[0]

    seen = [prompt(), prompt(fewshot_random_seed=1), prompt(own_data | {"instruction": "Go."})]
    write_rows(tmp_path / "train.jsonl", scan_rows(60))
    assert len({*seen, prompt()}) == 4


@pytest.mark.parametrize("shots", [0, 1, 2])
def test_num_fewshot_counts_per_primitive(shots, own_data):
    for samples in evaluate(",".join(SIBLINGS), own_data, num_fewshot=shots)["samples"].values():
        for sample in samples:
            shown = sample["arguments"][0][0].count("Input:") - 1
            assert shown == shots * len(sample["doc"]["input"].split())


def test_predict_only_logs_canonical_replies(own_data):
    model = ScriptedModel(lambda doc: "So: (JUMP) * 2.")
    results = evaluate(RANDOM, own_data, model, predict_only=True)
    assert results["samples"][RANDOM][0]["filtered_resps"] == ["JUMP JUMP"]
    assert "exact_match,canonical" not in results["results"][RANDOM]


def test_write_out_prints_the_first_prompt(own_data, caplog):
    caplog.set_level(logging.INFO, "lm_eval")
    assert prompts(evaluate(RANDOM, own_data, write_out=True), RANDOM)[0] in caplog.text


def test_use_cache_serves_equal_prompts_only(own_data, tmp_path):
    def requests_made(seed):
        model = ScriptedModel()
        flags = {"use_cache": str(tmp_path / "replies"), "fewshot_random_seed": seed}
        assert metric(evaluate(RANDOM, own_data, model, **flags), RANDOM) == 1
        return len(model.requests) - 1  # the probe

    assert [requests_made(seed) for seed in (1, 1, 2)] == [8, 0, 8]


@pytest.mark.parametrize("multiturn", [False, True])
def test_chat_template(multiturn, own_data):
    plain = prompts(evaluate(RANDOM, own_data), RANDOM)[0]
    results = evaluate(RANDOM, own_data, apply_chat_template=True, fewshot_as_multiturn=multiturn)
    system, *turns = json.loads(prompts(results, RANDOM)[0])
    assert len(turns) == (2 * plain.count("Input:") - 1 if multiturn else 1)
    assert " ".join(turn["content"] for turn in (system, *turns)).split() == plain.split()


@pytest.mark.parametrize(
    ("flags", "until", "room"),
    [
        ({}, ["\nInput:"], 128),
        ({"apply_chat_template": True}, [CHAT_STOP], 640),
        ({"apply_chat_template": True, "gen_kwargs": {"max_gen_toks": 128}}, [CHAT_STOP], 128),
        ({"apply_chat_template": True, "gen_kwargs": {"until": ["\n"]}}, ["\n"], 640),
        ({"gen_kwargs": {"max_new_tokens": 4096}}, ["\nInput:"], 4096),
    ],
)
def test_generation_settings_suit_the_model_unless_the_user_chose(flags, until, room):
    model = ScriptedModel()
    evaluate("mc2_scan_add_jump_random", model=model, limit=1, num_fewshot=0, **flags)
    sent = model.requests[0].args[1]
    assert (sent["until"], sent["max_gen_toks"], sent["do_sample"]) == (until, room, False)


def test_signature_to_the_letter(own_data):
    assert signature(evaluate("mc2_custom", own_data), "mc2_custom") == {
        "format": 1,
        "tested": "version:4|split:custom|scorer:scan|items:8@f7cb122b61fa9398",
        "how": "method:mc2|chunker:ppl|matcher:bm25|visit:bfs|degree:spread|coverage:always|"
        "ppl_model:openai-community/gpt2@607a30d783df|precision:float32|"
        "pool:120@2415fdee451d730a|shots:1",
    }


def test_signature_follows_content_and_not_paths_or_row_order(own_data, tmp_path):
    def signed(options=None, **flags):
        return signature(evaluate(RANDOM, own_data | (options or {}), **flags), RANDOM)

    def parts_changed(*args, **flags):
        return [part for part, value in signed(*args, **flags).items() if value != usual[part]]

    usual = signed()
    moved = {
        part: write_jsonl(tmp_path / f"other-{part}.jsonl", read_jsonl(own_data[part])[::-1])
        for part in ("train", "test")
    }
    assert parts_changed(moved | {"visit": "dfs", "device": "cpu"}, batch_size=4) == []
    assert parts_changed({"train": moved["test"]}) == parts_changed(num_fewshot=2) == ["how"]
    assert parts_changed({"instruction": "Go."}) == ["how"]
    assert parts_changed(limit=3) == parts_changed({"scorer": "text"}) == ["tested"]
    assert signed(limit=2) == signed({"test_size": 2}) == signed(samples={RANDOM: [1, 0]})


def test_unused_options_are_logged_once_and_unknown_ones_refused(own_data, caplog):
    evaluate("mc2_custom,mc2_custom_global", own_data | {"visit": "dfs", "diversity": True})
    assert [record.getMessage() for record in caplog.records if "not use" in record.message] == [
        "mc2: mc2_custom does not use mc2_diversity",
        "mc2: mc2_custom_global does not use mc2_visit",
    ]
    with pytest.raises(UserError, match="mc2_vist is not an option"):
        evaluate(RANDOM, own_data | {"vist": "dfs"})


def test_an_api_key_is_not_logged_hashed_or_cached(own_data, cache_folder, caplog):
    caplog.set_level(logging.DEBUG)

    def traces(key):
        shutil.rmtree(cache_folder, ignore_errors=True)
        results = evaluate("mc2_custom", own_data, model_args={"api_key": key})
        files = {path.name: path.read_bytes() for path in cache_folder.glob("*.sqlite")}
        return results["configs"]["mc2_custom"]["metadata"], files

    entry, files = traces("sk-hush")
    assert files
    assert "sk-hush" not in f"{entry}{files}{caplog.text}"
    assert traces("sk-other") == (entry, files)
