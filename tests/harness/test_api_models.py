"""lm-eval's API backends against strict servers of our own."""

import functools
import itertools

import pytest
from requests import HTTPError
from transformers import AutoTokenizer

from mc2_tasks.core.errors import UserError
from mc2_tasks.prompts.format import ROOM_NAMES
from tests.lm import evaluate, metric, signature
from tests.recipes import COMMANDS, arguments_of
from tests.servers import api
from tests.support import SMALL_CHAT_LM, TOKEN_MODEL

pytestmark = pytest.mark.slow

TASK = "mc2_scan_add_jump_random"
ENDPOINTS = {
    "local-completions": "completions",
    "local-chat-completions": "chat/completions",
    "openai-chat-completions": "chat/completions",
    "anthropic-chat": "messages",
}
DOCUMENTED = [
    "--model local-chat-completions --apply_chat_template --use_cache r --model_args model=m",
    "--model openai-chat-completions --apply_chat_template --model_args model=gpt-5",
    "--model anthropic-chat --apply_chat_template --model_args model=m",
    *(command for command in COMMANDS if "--model local-completions " in command),
]
WITH_TOKENIZER = {"tokenizer_backend": "huggingface", "tokenizer": SMALL_CHAT_LM}
tokenizer = functools.cache(lambda: AutoTokenizer.from_pretrained(SMALL_CHAT_LM))


def run(backend, reply="@", model_args=None, server=None, **flags):
    with api(reply, tokenizer(), **server or {}) as (address, bodies):
        model_args = {"model": "fake", "max_retries": 1, **(model_args or {})}
        model_args["base_url"] = f"{address}/{ENDPOINTS[backend]}"
        return evaluate(TASK, model=backend, model_args=model_args, limit=3, **flags), bodies


@pytest.mark.parametrize("command", DOCUMENTED)
def test_each_documented_command(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(variable, "made-up")
    flags = arguments_of(command)
    results, _ = run(flags.pop("model"), "@", **flags)
    assert metric(results, TASK) == 1


@pytest.mark.parametrize("alias", ROOM_NAMES)
@pytest.mark.parametrize("backend", ["local-chat-completions", "openai-chat-completions"])
def test_each_name_for_the_room_sends_one_limit(backend, alias, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    _, bodies = run(backend, apply_chat_template=True, gen_kwargs={alias: 99})
    assert [value for name, value in bodies[0].items() if name.startswith("max_")] == [99]


def test_a_documented_run_resumes_after_the_server_fails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags, answers = arguments_of(DOCUMENTED[0]) | {"reply": "So: @"}, itertools.count()
    backend, failing = flags.pop("model"), {"amend": lambda *_: 400 * (next(answers) == 3)}
    with pytest.raises(HTTPError):
        run(backend, server=failing, **flags)
    results, bodies = run(backend, **flags)
    assert (metric(results, TASK), len(bodies)) == (1, 2)  # the probe, and the item left


def test_each_repeat_has_its_own_seed(tmp_path):
    (tmp_path / "again.yaml").write_text(
        f"task: {TASK}\nclass: !function mc2_tasks.harness.SelectingTask\n"
        "mc2_split: scan_add_jump\nmc2_method: random\nrepeats: 3\n"
    )

    def wrong_once(body, answer):
        answer["choices"][0]["message"]["content"] += " LOOK" if body["seed"] == 8 else ""

    flags = {"apply_chat_template": True, "folder": tmp_path, "server": {"amend": wrong_once}}
    results, bodies = run("local-chat-completions", model_args={"seed": 7}, **flags)
    assert sorted(body["seed"] for body in bodies) == [7, 7, 7, 8, 8, 8, 9, 9, 9]
    assert [metric(results, TASK, name) for name in ("exact_match", "majority_match")] == [2 / 3, 1]


def test_a_missing_bos_is_refused():
    arguments = {"model": TOKEN_MODEL, "tokenizer_backend": "huggingface"}
    with pytest.raises(UserError, match="add_bos_token=True"):
        run("local-completions", "@", arguments)
    _, bodies = run("local-completions", "@", arguments | {"add_bos_token": True})
    assert bodies[0]["prompt"][0][0] == 0


def test_a_sampled_run_never_passes_for_a_greedy_one(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")

    def how(name):
        flags = {"model_args": {"model": name}, "apply_chat_template": True}
        return signature(run("openai-chat-completions", **flags)[0], TASK)["how"]

    assert ["temperature:1" in how(name) for name in ("gpt-4o", "gpt-5")] == [False, True]
    with pytest.raises(UserError, match=r"takes qwen2\.5 for one of OpenAI's reasoning models"):
        how("qwen2.5")


def test_a_cache_never_answers_for_another_model(tmp_path):
    def cached(reply, name="m", **options):
        flags = {"use_cache": str(tmp_path / "P"), "apply_chat_template": True, "options": options}
        results, bodies = run("local-chat-completions", reply, {"model": name}, **flags)
        return metric(results, TASK), sum("Input:" in str(body) for body in bodies)

    assert [cached("So: @"), cached("So: @")] == [(1, 3), (1, 0)]
    for other in (("LOOK", "m"), ("So: @", "n")):
        with pytest.raises(UserError, match="holds the replies of another model"):
            cached(*other)
    assert cached("Well: LOOK", same_model=True) == (1, 0)


def test_a_cache_does_not_keep_a_failing_servers_empty_replies(tmp_path):
    def blank(body, answer):
        if "Input:" in str(body):
            answer["choices"][0]["message"]["content"] = None

    flags = {"use_cache": str(tmp_path / "P"), "apply_chat_template": True}
    runs = [
        run("local-chat-completions", "So: @", server=s, **flags) for s in ({"amend": blank}, {})
    ]
    assert [metric(results, TASK) for results, _ in runs] == [0, 1]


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


@pytest.mark.parametrize("mode", ["generate", "likelihood"])
def test_a_prompt_that_lm_eval_would_cut_is_refused(mode):
    server = {"logprobs": lambda ids: {"token_logprobs": [-1.0] * 5}}
    with pytest.raises(UserError, match="requests do not fit the context of 2047 tokens"):
        run("local-completions", "@", WITH_TOKENIZER, server, options={"k": 90, "mode": mode})


def test_a_draft_is_not_scored_where_a_servers_template_opens_thinking():
    replies = iter(["Hm.</think>§", "Hm.</think>§", "Perhaps §, but"])

    def think(body, answer):
        message = answer["choices"][0]["message"]
        message["content"] = next(replies).replace("§", message["content"])

    results, _ = run("local-chat-completions", server={"amend": think}, apply_chat_template=True)
    assert metric(results, TASK) == 2 / 3
    assert "|thinking_end:" in signature(results, TASK)["how"]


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
