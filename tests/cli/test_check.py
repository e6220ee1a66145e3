"""`mc2 check` against loopback servers. tests/real_servers runs it against Ollama."""

import itertools
import re

import pytest

from mc2_tasks.cli import main
from tests.harness.test_api_models import tokenizer
from tests.servers import api
from tests.support import SMALL_CHAT_LM, TOKEN_MODEL, serving

CHAT = ["--model=local-chat-completions", "--apply_chat_template"]
TASK = ["--tasks=mc2_scan_add_jump_random", "--limit=3"]


def counting(context=10**6, roles=("system", "user", "assistant"), message=(), **choice):
    """Makes a server report its count of words, and change its choice."""

    def amend(body, answer):
        words = sum(len(one["content"].split()) for one in body["messages"] if one["role"] in roles)
        answer["usage"] = {"prompt_tokens": min(words, context)}
        answer["choices"][0] |= choice
        answer["choices"][0]["message"] |= dict(message)

    return {"amend": amend}


def tokens(own, best):
    return {"content": [{"logprob": own, "top_logprobs": [{"logprob": best}]}]}


def varying(numbers=itertools.count()):  # noqa: B008
    def amend(_body, answer):
        answer["choices"][0]["message"]["content"] = f"{next(numbers)}."

    return {"amend": amend}


@pytest.fixture
def check(capsys):
    def run(server, *flags, path="chat/completions", arguments="model=m"):
        with api(tokenizer=tokenizer(), **server) as (address, bodies):
            status = main(["check", *flags, f"--model_args={arguments},base_url={address}/{path}"])
        printed = " ".join(capsys.readouterr().out.split())
        assert status == ("PROBLEM" in printed)
        assert len(bodies) <= int(re.findall(r"Requests sent: (\d+)", printed)[0]) <= 7
        return printed

    return run


def test_a_sound_server(check):
    printed = check(counting(logprobs=tokens(-1, -1)), *CHAT, *TASK)
    assert re.findall(r"ok (\w+)", printed) == ["request", "system", "greedy", "context"]


THOUGHT = {"content": "", "reasoning_content": "Hm"}


@pytest.mark.parametrize(
    ("server", "flags", "told"),
    [
        (
            {"takes_system": False},
            [],
            "system role refused by the server Pass --metadata mc2_instr",
        ),
        (counting(roles=("user", "assistant")), [], "system role ignored by the server"),
        (counting(logprobs=tokens(-2, -1)), [], "greedy 1 of 1 tokens were not the likeliest"),
        (varying(), [], "greedy the same request got two different replies"),
        (counting(context=300), TASK, "context mc2_scan_add_jump_random is shortened"),
        ({}, ["--metadata", "mc2_mode=likelihood"], "likelihoods none"),
        (
            counting(message=THOUGHT, finish_reason="length"),
            [],
            "thinking apart from the reply, and cut",
        ),
        ({"reply": "<think>Hm"}, [], "thinking in the reply, and cut off"),
    ],
)
def test_each_problem_is_found_alone(server, flags, told, check):
    printed = check(server, *CHAT, *flags)
    assert f"PROBLEM {told}" in printed
    assert "Problems: 1." in printed


def test_a_remedy_mends_its_problem(check):
    assert "Problems: 0" in check({"takes_system": False}, *CHAT, "--instruction_role=user")
    assert "ok thinking in the reply" in check(
        {"reply": "Hm</think>@"}, *CHAT, "--thinking_end=</think>"
    )


def test_a_refused_request_has_its_remedy(check):
    assert "Use --model api" in check({}, *CHAT, arguments="model=gpt-5")
    assert "needs --apply_chat_template" in check({}, CHAT[0])


def test_completions_without_bos_likelihoods_or_room(check):
    arguments = f"model=m,tokenizer_backend=huggingface,tokenizer={TOKEN_MODEL},max_length=200"
    flags = ["--model=local-completions", "--mode=likelihood", *TASK]
    printed = check({"logprobs": lambda ids: {}}, *flags, path="completions", arguments=arguments)
    assert re.findall(r"PROBLEM (\w+)", printed) == ["start", "context", "likelihoods"]


def test_no_key_is_printed_and_no_other_address_is_contacted(monkeypatch, capsys, caplog):
    def quoting(request):
        request.reply(f"{request.headers['Authorization']} {request.path}".encode(), 401)

    def redirecting(request):
        request.send_response(307)
        request.send_header("Location", elsewhere)
        request.send_header("Content-Length", "0")
        request.end_headers()

    monkeypatch.setenv("OPENAI_API_KEY", "hush-one")
    visits = []
    with serving(visits.append) as elsewhere:
        for respond in (quoting, redirecting):
            with serving(respond) as address:
                assert (
                    main(["check", *CHAT, f"--model_args=model=m,base_url={address}/?key=hush-two"])
                    == 1
                )
    printed = capsys.readouterr()
    assert "refused: 401 Bearer [hidden]" in printed.out
    assert "hush" not in printed.out + printed.err + caplog.text
    assert not visits


def test_a_local_model(capsys):
    flags = [f"--model_args=pretrained={SMALL_CHAT_LM},dtype=float32,max_length=64", "--device=cpu"]
    flags += ["--apply_chat_template", "--gen_kwargs=max_gen_toks=2,repetition_penalty=1.1"]
    assert main(["check", *flags, "--tasks=mc2_scan_add_jump_random", "--limit=1"]) == 1
    assert re.findall(r"PROBLEM +(\w+)", capsys.readouterr().out) == ["greedy", "context"]
