"""`mc2 run --model api`, against a loopback server in each provider's format."""

import json
import sys
import threading
from pathlib import Path

import pytest
from lm_eval.tasks._index import TaskIndex

from mc2_tasks.cli import main
from tests.lm import our_index
from tests.providers import Failure, Said, provider, query_in
from tests.report.runs import report
from tests.support import SMALL_LM, read_jsonl

pytestmark = pytest.mark.slow

TASK, KEY = "mc2_scan_add_jump_random", "made-up-key-123"
HOSTED = {
    "openai:gpt-6-luna": "/v1",
    "anthropic:claude-opus-5-5": "",
    "google:gemini-3.8-flash": "",
    "mistral:magistral-medium-latest": "/mistral",
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    index = our_index()
    monkeypatch.setattr(TaskIndex, "build", lambda *_, **__: dict(index))
    monkeypatch.setattr("lm_eval.evaluator.add_env_info", lambda results: None)
    monkeypatch.setattr("mc2_tasks.harness.backends.api.pacing.FIRST_WAIT", 0.01)
    for name in ("OPENAI", "ANTHROPIC", "GOOGLE", "MISTRAL"):
        monkeypatch.setenv(f"{name}_API_KEY", KEY)


def run(address, *flags, model="m", more="", limit=3):
    arguments = f"model={model},base_url={address}{HOSTED.get(model, '/v1')},retry_for=10{more}"
    flags = ["--model", "api", "--model_args", arguments, f"--limit={limit}", *flags]
    return main(["run", "--tasks", TASK, "--output_path", "out", "--log_samples", *flags])


def last_run():
    results = json.loads(
        max(Path("out").glob("*/results_*.json"), key=lambda p: p.name).read_text()
    )
    samples = read_jsonl(max(Path("out").glob("*/samples_*.jsonl"), key=lambda p: p.name))
    metadata = results["configs"][TASK]["metadata"]
    score = results["results"][TASK]["exact_match,canonical"]
    return score, metadata, [sample["doc"]["mc2"] for sample in samples]


def room(body):
    body = body | body.get("generationConfig", {})
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
    (given,) = (body[name] for name in names if name in body)
    return given


@pytest.mark.parametrize("model", [*HOSTED, "llama3:8b"])
def test_each_provider_answers_and_everything_is_kept(model):
    with provider(lambda *_: Said(thinking="Output: LOOK")) as (address, items):
        assert run(address, model=model) == 0
    score, metadata, notes = last_run()
    assert (score, len(items)) == (1, 3)
    (reply,) = notes[0]["replies"]
    assert (reply["thinking"], reply["ending"]) == ("Output: LOOK", "stop")
    usage = metadata["mc2_run"]["usage"]
    assert (usage["cached_tokens"], usage["output_tokens"]) == (12, 90)
    assert usage["thinking_tokens"] == (None if model.startswith(("anth", "mist")) else 60)
    assert (usage["price"] or 0) > 0 if model in HOSTED else usage["price"] is None
    assert room(reply["sent"]) in map(room, items)
    is_sampled = not any("temperature" in json.dumps(body) for body in items)
    assert ("temperature:default" in metadata["mc2_signature"]["how"]) is is_sampled
    assert is_sampled or not model.startswith("anthropic")
    assert not any("endoftext" in json.dumps(body) for body in items)
    (cell,) = report(Path("out"))["cells"]
    assert (cell["usage"], cell["thought"], cell["cut_off"]) == (usage, 1, 0)


@pytest.mark.parametrize("model", [*HOSTED, "m"])
def test_a_thinking_model_gets_room_unless_the_user_set_it(model):
    def think(body, _):
        return Said("@", "Hm") if room(body) > 8000 else Said("", "Hm", "length")

    with provider(think) as (address, items):
        assert run(address, model=model, more=",num_concurrent=1") == 0
        assert (last_run()[0], len(items) <= 4) == (1, True)
        assert run(address, "--gen_kwargs=max_completion_tokens=50", model=model) == 0
    score, metadata, _ = last_run()
    assert (score, metadata["mc2_run"]["unfinished"], room(items[-1])) == (0, 1, 50)


def test_a_draft_in_a_thought_that_never_closes_is_no_answer():
    with provider(lambda *_: Said("<think>Output: @", ending="length")) as (address, _):
        assert run(address) == 0
    assert last_run()[0] == 0


def test_a_tool_call_is_kept():
    with provider(lambda *_: Said("", ending="tool_calls", call="f")) as (address, _):
        assert run(address) == 0
    assert last_run()[2][0]["replies"][0]["tool_calls"] == [{"name": "f", "arguments": "{}"}]


@pytest.mark.parametrize("flags", [[], ["--gen_kwargs=do_sample=true"]])
def test_it_stops_sending_what_an_unknown_model_refuses(flags):
    def refuse(body, _):
        for name in {"temperature", "max_tokens"} & body.keys():
            return Failure(400, {"error": {"message": f"Unsupported parameter: '{name}'"}})
        return Said()

    with provider(refuse) as (address, _):
        assert run(address, *flags) == 0
    score, metadata, _ = last_run()
    assert (score, metadata["mc2_run"]["sent"][0]["max_completion_tokens"]) == (1, 640)
    assert "temperature:default" in metadata["mc2_signature"]["how"]


FAILURES = {
    "bare error": Failure(200),
    "error ending": Said("Upstream failed: LOOK", ending="error"),
    "dropped": Failure(0),
    "429": Failure(429),
    "500": Failure(500),
    "529": Failure(529),
}


@pytest.mark.parametrize("model", [*HOSTED, "m"])
def test_passing_failures_are_retried(model):
    kinds = [kind for kind in FAILURES.values() if model == "m" or isinstance(kind, Failure)]
    with provider(lambda _, nth: [*kinds, Said()][nth]) as (address, items):
        assert run(address, model=model, limit=2) == 0
    assert (last_run()[0], len(items)) == (1, 2 * (len(kinds) + 1))


def test_retry_after_is_obeyed(monkeypatch, capsys):
    waits = []

    async def sleep(_self, seconds):
        waits.append(seconds)

    monkeypatch.setattr("mc2_tasks.harness.backends.api.pacing.Pacer._sleep", sleep)
    replies = [
        Failure(429, headers={"Retry-After": "7"}),
        Failure(503, headers={"Retry-After": "900"}),
    ]
    with provider(lambda _, nth: replies[nth]) as (address, _):
        assert run(address, limit=1) == 2
    assert waits == [7]
    assert "asks for a wait of 900 s" in capsys.readouterr().err


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_a_lasting_failure_scores_nothing_and_the_run_resumes(failure, capsys):
    failing = {"on"}

    def fail_one(body, _):
        return failure if failing and query_in(body) == query_in(items[0]) else Said()

    with provider(fail_one) as (address, items):
        assert run(address, more=",retry_for=0.1") == 2
        assert "the service is failing" in capsys.readouterr().err
        assert not list(Path("out").glob("*/results_*"))
        failing.clear(), items.clear()
        assert run(address) == 0
    assert (last_run()[0], len(items)) == (1, 1)


@pytest.mark.parametrize("status", [401, 404])
def test_a_wrong_key_or_name_stops_at_the_first_request(status, monkeypatch, capsys):
    refusal = Failure(status, {"type": "error", "error": {"message": f"No good: {KEY}"}})
    with provider(lambda *_: refusal) as (address, items):
        monkeypatch.setenv("ANTHROPIC_BASE_URL", address)
        flags = ["--model=api", "--model_args=model=anthropic:claude-x", "--limit=9"]
        assert main(["run", f"--tasks={TASK}", *flags]) == 2
    printed = "".join(capsys.readouterr())
    assert (len(items), f"{status} No good: [hidden]" in printed, KEY in printed) == (
        1,
        True,
        False,
    )


def test_a_key_in_the_arguments_reaches_no_file_or_log(capsys, caplog):
    with provider() as (address, _):
        assert run(address, more=",api_key=hush-hush") == 0
        assert run(address.replace("//", "//me:hush-hush@")) == 2
    written = b"".join(path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
    assert "hush" not in "".join(capsys.readouterr()) + caplog.text + str(written)


def test_a_refused_item_is_counted_apart(capsys):
    filtered = Failure(400, {"error": {"code": "content_filter", "message": "It was filtered."}})
    with provider(lambda *_: filtered if len(items) == 2 else Said()) as (address, items):
        assert run(address, more=",num_concurrent=1", limit=25) == 0
    score, metadata, _ = last_run()
    assert (score, metadata["mc2_run"]["refused"], metadata["mc2_run"]["unfinished"]) == (
        0.96,
        1,
        0,
    )
    assert "refused 1 of its requests, which score 0" in " ".join(report(Path("out"))["notes"])


@pytest.mark.parametrize("said", [Failure(400), Said(""), Said("", ending="content_filter")])
def test_a_run_with_no_reply_at_all_is_not_scored(said):
    with provider(lambda *_: said) as (address, _):
        assert run(address) == 2


def test_sampled_replies_are_stored_by_their_seed():
    sampling = "--gen_kwargs=do_sample=true,temperature=0.7"
    with provider() as (address, items):
        for flags in ([sampling], [sampling], [sampling, "--seed=0,1,2,1234"]):
            assert run(address, *flags) == 0
    assert [body["seed"] for body in items] == [1234] * 3 + [2] * 3


def test_compare_shares_the_store_and_prices_a_dry_run(capsys):
    model = "anthropic:claude-opus-5-5"
    with provider() as (address, items):
        flags = ["--model=api", f"--model_args=model={model},base_url={address}", "--limit=3"]
        command = ["compare", "scan_add_jump", "--methods=random", "--k=none", "--seeds=1234"]
        command += ["--part=test", "-o=out", f"--tokenizer={SMALL_LM}", *flags]
        assert run(address, "--dry-run", model=model) == main([*command, "--dry-run"]) == 0
        assert (items, capsys.readouterr().out.count("At list prices that is about $")) == ([], 2)
        assert run(address, model=model) == main(command) == 0
    assert len(items) == 3
    assert main(["report", "out", "--curve=cost"]) == 0
    assert list(Path("out/plots").glob("*us_for_1_000_items*.svg"))


def test_an_alias_that_moves_does_not_mix_two_models(monkeypatch):
    with provider(served_by=lambda: f"claude-x-{limit}") as (address, items):
        monkeypatch.setenv("ANTHROPIC_BASE_URL", address)
        for limit in (2, 3, 3):
            flags = ["--model=api", "--model_args=model=anthropic:claude-x", f"--limit={limit}"]
            assert (
                main(["run", f"--tasks={TASK}", "--output_path=out", "--log_samples", *flags]) == 0
            )
    assert (len(items), last_run()[1]["mc2_run"]["served_by"]) == (2 + 3, ["claude-x-3"])
    assert last_run()[1]["mc2_run"]["usage"]["price"] is None


def test_a_server_that_cuts_prompts_is_refused_but_not_one_that_cannot_count(capsys):
    with provider(count=lambda tokens: min(tokens, 200)) as (address, items):
        assert (run(address), items) == (2, [])
    assert "context: this run is shortened" in capsys.readouterr().err
    with provider(count=lambda _: 10) as (address, items):
        assert run(address) == 0


def test_requests_run_at_once_up_to_the_limit():
    together, most = threading.Barrier(4, timeout=20), []

    def meet(*_):
        most.append(together.n_waiting)
        together.wait()
        return Said()

    with provider(meet) as (address, _):
        assert run(address, more=",num_concurrent=4", limit=8) == 0
    assert (len(most), last_run()[0]) == (8, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model=gpt-x", "names no provider"),
        ("model=anthropic:x", "Set the `ANTHROPIC_API_KEY`"),
        ("model=openai:x,temperature=1", "takes no temperature"),
        ("model=groq:x", "pip install 'pydantic-ai-slim[groq]'"),
    ],
)
def test_mistakes_are_named(arguments, message, monkeypatch, capsys):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setitem(sys.modules, "groq", None)
    assert (
        main(["run", f"--tasks={TASK}", "--model=api", f"--model_args={arguments}", "--limit=1"])
        == 2
    )
    assert message in capsys.readouterr().err


def test_under_a_launcher_only_the_first_process_asks(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    with provider() as (address, items):
        assert (run(address), items, Path("out").exists()) == (0, [], False)
