"""lm-eval's API backends against strict servers of our own."""

import argparse
import functools
import re
import shlex

import pytest
from lm_eval.utils import simple_parse_args_string
from requests import HTTPError
from transformers import AutoTokenizer

from mc2_tasks.core.errors import UserError
from tests.lm import evaluate, metric, signature
from tests.servers import api
from tests.support import ROOT, SMALL_CHAT_LM

TASK = "mc2_scan_add_jump_random"
ENDPOINTS = {
    "local-completions": "completions",
    "local-chat-completions": "chat/completions",
    "openai-chat-completions": "chat/completions",
    "anthropic-chat": "messages",
}
PAGE = (ROOT / "docs/models.md").read_text(encoding="utf-8").replace("\\\n", "")
DOCUMENTED = re.findall(rf"^lm_eval (.*--model (?:{'|'.join(ENDPOINTS)}) .*)", PAGE, re.MULTILINE)
WITH_TOKENIZER = {"tokenizer_backend": "huggingface", "tokenizer": SMALL_CHAT_LM}
tokenizer = functools.cache(lambda: AutoTokenizer.from_pretrained(SMALL_CHAT_LM))


def run(backend, reply="@", model_args=None, server=None, **flags):
    with api(reply, tokenizer(), **server or {}) as (address, bodies):
        model_args = {"model": "fake", "max_retries": 1, **(model_args or {})}
        model_args["base_url"] = f"{address}/{ENDPOINTS[backend]}"
        return evaluate(TASK, model=backend, model_args=model_args, limit=3, **flags), bodies


@pytest.mark.parametrize("command", DOCUMENTED)
def test_each_documented_command(command, monkeypatch):
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(variable, "made-up")
    parser = argparse.ArgumentParser()
    for flag in ("--tasks", "--model", "--model_args", "--gen_kwargs"):
        parser.add_argument(flag)
    parser.add_argument("--apply_chat_template", action="store_true")
    flags = vars(parser.parse_args(shlex.split(command)))
    del flags["tasks"]
    model_args = simple_parse_args_string(flags.pop("model_args"))
    results, _ = run(flags.pop("model"), "@", model_args, **flags)
    assert metric(results, TASK) == 1


def test_the_server_is_strict_with_reasoning_models():
    with pytest.raises(HTTPError, match="400"):
        run("local-chat-completions", model_args={"model": "gpt-5"}, apply_chat_template=True)


def test_completions():
    results, bodies = run("local-completions", " @\n\nInput: walk\nOutput: WALK", WITH_TOKENIZER)
    assert metric(results, TASK) == 1
    assert "\nInput:" in bodies[0]["stop"]
    assert (bodies[0]["max_tokens"], bodies[0]["temperature"]) == (128, 0)


def test_completions_need_a_tokenizer_for_a_chat_template():
    results, _ = run("local-completions", "@", WITH_TOKENIZER, apply_chat_template=True)
    assert metric(results, TASK) == 1
    with pytest.raises(UserError, match="tokenizer_backend=huggingface"):
        run("local-completions", "@", {"tokenizer_backend": None}, apply_chat_template=True)


def test_a_prompt_that_lm_eval_will_cut_is_warned_of(caplog):
    run("local-completions", "@", WITH_TOKENIZER)
    assert "cut off their start" not in caplog.text
    run("local-completions", "@", WITH_TOKENIZER | {"max_length": 200})
    assert "about 3 of 3 prompts do not fit the context of 200 tokens" in caplog.text


@pytest.mark.parametrize("multiturn", [False, True])
def test_a_reasoning_chat_model(multiturn):
    reply = "<think>The last one was\nInput: walk\n\nso WALK</think>\n\nIt is:\n```\n@\n```"
    flags = {"apply_chat_template": True, "fewshot_as_multiturn": multiturn}
    results, bodies = run("local-chat-completions", reply, **flags)
    assert metric(results, TASK) == 1
    assert (len(bodies[0]["messages"]) > 2) is multiturn


def chunks(thought, *texts):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": thought}]}
    return [thinking, *({"type": "text", "text": text} for text in texts)]


@pytest.mark.parametrize(
    ("content", "options", "score"),
    [
        (None, {}, 0),
        (chunks("Final answer: LOOK", "It is ", "@"), {}, 1),
        (chunks("@"), {}, 0),
        ("Perhaps @, but", {"thinking_end": "</think>"}, 0),
        ("Perhaps LOOK.</think>@", {"thinking_end": "</think>"}, 1),
    ],
)
def test_kinds_of_content(content, options, score):
    results, _ = run("local-chat-completions", content, options=options, apply_chat_template=True)
    assert metric(results, TASK) == metric(results, TASK, "well_formed") == score


def test_a_server_that_refuses_a_system_message():
    flags = {"server": {"takes_system": False}, "apply_chat_template": True}
    with pytest.raises(HTTPError, match="400"):
        run("local-chat-completions", **flags)
    results, bodies = run("local-chat-completions", options={"instruction_role": "user"}, **flags)
    assert bodies[0]["messages"][0]["content"].startswith("Convert each input to its output.")
    assert signature(results, TASK)["how"].endswith("|instruction_role:user")
