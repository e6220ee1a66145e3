import functools
import re

import pytest
from lm_eval.models.huggingface import HFLM

from mc2_tasks.cli import main
from mc2_tasks.core.errors import UserError
from tests.lm import evaluate
from tests.recipes import COMMANDS, arguments_of
from tests.support import SMALL_CHAT_LM, read_jsonl

TASK, OPTIONS = "mc2_scan_add_jump_cover", {"k": 1}
SHORT = {"limit": 2, "gen_kwargs": {"max_gen_toks": 12}}  # conda-forge's llama.cpp is slow
# The recipe for vLLM's server sends token ids, which llama-server takes too.
SERVERS = {"8080": "llama", "8000": "llama", "11434": "ollama"}
RECIPES = [(found[1], one) for one in COMMANDS if (found := re.search(r"localhost:(\d+)", one))]


def replies(results):
    return [sample["resps"][0][0].strip() for sample in results["samples"][TASK]]


@functools.cache
def replies_of_hf(chat):
    model = HFLM(SMALL_CHAT_LM, dtype="float32", device="cpu")
    return replies(evaluate(TASK, OPTIONS, model, apply_chat_template=chat, **SHORT))


def recipe(port, command, request):
    flags = arguments_of(command)
    host, arguments = request.getfixturevalue(SERVERS[port]).host, flags["model_args"]
    arguments["base_url"] = arguments["base_url"].replace(f"localhost:{port}", host)
    arguments |= {"model": "chat" if flags.get("apply_chat_template") else "base", "max_retries": 1}
    return flags | {"options": OPTIONS}


def test_there_are_three_recipes_for_base_models():
    assert [port for port, _ in RECIPES] == ["8080", "11434", "8000"]


def run_api(host, model, folder, *flags):
    arguments = f"model={model},base_url=http://{host}/v1"
    command = ["run", f"--tasks={TASK}", "--model=api", "--model_args", arguments, "--limit=2"]
    command += ["--gen_kwargs=max_gen_toks=12", f"--output_path={folder}", "--log_samples"]
    return main([*command, *flags])


@pytest.mark.parametrize("server", ["llama", "ollama"])
def test_our_backends_greedy_replies_equal_those_of_hf(server, request, tmp_path):
    assert (
        run_api(request.getfixturevalue(server).host, "chat", tmp_path, "--metadata=mc2_k=1") == 0
    )
    (log,) = tmp_path.glob("*/samples_*")
    assert replies({"samples": {TASK: read_jsonl(log)}}) == replies_of_hf(True)


def test_ollamas_defaults_are_refused(ollama, tmp_path, capsys):
    assert run_api(ollama.host, "default", tmp_path, "--metadata=mc2_k=20") == 2
    assert "PARAMETER num_ctx" in capsys.readouterr().err
    assert not list(tmp_path.glob("*/results_*"))


@pytest.mark.parametrize(("port", "command"), RECIPES, ids=range(len(RECIPES)))
def test_greedy_replies_equal_those_of_hf(port, command, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = recipe(port, command, request)
    expected = replies_of_hf(bool(flags.get("apply_chat_template")))
    assert all(expected)
    assert replies(evaluate(TASK, **flags, **SHORT)) == expected


@pytest.mark.parametrize("server", ["llama", "ollama"])
def test_likelihood_mode_is_refused_by_its_cause(server, request):
    flags = arguments_of(RECIPES[-1][1])
    address = f"http://{request.getfixturevalue(server).host}/v1/completions"
    arguments = flags["model_args"] | {"base_url": address, "model": "base"}
    with pytest.raises(UserError, match="this server gives no likelihoods"):
        evaluate(TASK, {"mode": "likelihood"}, flags["model"], model_args=arguments, limit=1)


def test_a_prompt_past_llama_servers_context_is_refused(llama, tmp_path, capsys):
    assert run_api(llama.host, "chat", tmp_path, "--metadata=mc2_k=40") == 2
    assert "context: the longest prompt of this run" in capsys.readouterr().err


def test_repeats_are_different_samples(ollama, tmp_path):
    (tmp_path / "four.yaml").write_text(
        "task: four\nclass: !function mc2_tasks.harness.SelectingTask\n"
        "mc2_split: scan_add_jump\nmc2_method: cover\nrepeats: 4\n"
    )
    flags = {
        "model_args": {"model": "chat", "base_url": f"http://{ollama.host}/v1/chat/completions"},
        "gen_kwargs": {"do_sample": True, "temperature": 2.0, "max_gen_toks": 4},
        "apply_chat_template": True,
    }
    results = evaluate("four", OPTIONS, "local-chat-completions", tmp_path, limit=1, **flags)
    assert len(set(results["samples"]["four"][0]["resps"][0])) > 2


@pytest.mark.parametrize(
    ("model", "endpoint", "problems"),
    [
        ("default", "chat/completions", ["greedy", "context"]),
        ("chat", "chat/completions", []),
        ("chat", "completions", ["plain text"]),
        ("imported", "completions", ["plain text", "tokenizer"]),
    ],
)
def test_check_on_ollama(model, endpoint, problems, ollama, capsys):
    arguments = f"model={model},base_url=http://{ollama.host}/v1/{endpoint},tokenizer_backend=none"
    flags = ["--model=local-completions"]
    if "chat" in endpoint:
        flags = [
            "--model=local-chat-completions",
            "--apply_chat_template",
            f"--tasks={TASK}",
            "--k=12",
        ]
    flags.append(f"--tokenizer={SMALL_CHAT_LM}")
    status = main(
        ["check", *flags, "--model_args", arguments, "--limit=1", "--gen_kwargs=max_gen_toks=48"]
    )
    printed = capsys.readouterr().out
    assert re.findall(r"^PROBLEM +(.*?)  ", printed, re.MULTILINE) == problems, printed
    assert status == bool(problems)
