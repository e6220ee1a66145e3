"""`mc2_mode=likelihood`, against plain transformers."""

import contextlib
import json
import math
from types import SimpleNamespace

import pytest
import torch
from lm_eval.models.huggingface import HFLM

from mc2_tasks.cli import main
from mc2_tasks.core.errors import UserError
from tests.harness.test_api_models import WITH_TOKENIZER
from tests.lm import ScriptedModel, evaluate, prompts, signature
from tests.report.runs import record_bits, report
from tests.servers import api
from tests.support import SMALL_CHAT_LM, flags, forbid, write_jsonl

pytestmark = pytest.mark.slow

TASK, MODE = "mc2_custom_random", {"mode": "likelihood"}
CHAT = {"apply_chat_template": True, "fewshot_as_multiturn": True}


@pytest.fixture(scope="module")
def model():
    return HFLM(SMALL_CHAT_LM, dtype="float32", device="cpu")


@pytest.fixture
def copying(tmp_path):
    """The answer is the input. But one gold is only its start, and one is something else."""
    train = {text: text for text in ("red cat", "big dog", "old fish", "red hen", "big cow")}
    test = {"red dog": "red dog", "big cat": "big cat", "old hen": "old", "red cow": "thé"}
    return {"instruction": "Repeat the input.", "max_prompt_tokens": 200} | {
        name: write_jsonl(tmp_path / f"{name}.jsonl", ({"input": i, "target": t} for i, t in rows))
        for name, rows in (("train", train.items()), ("test", test.items()))
    }


@torch.inference_mode()
def log_probabilities(model, ids):
    return model.model(torch.tensor([ids])).logits[0].log_softmax(-1)


@pytest.mark.parametrize(
    ("chat", "continuation"), [({}, " {}\n\nInput:"), (CHAT, "{}<|im_end|>")], ids=["base", "chat"]
)
def test_against_a_forward_pass_and_greedy_decoding(chat, continuation, model, copying):
    results = evaluate(TASK, copying | MODE, model, **chat)
    generated = evaluate(TASK, copying, model, **chat, gen_kwargs={"max_gen_toks": 8})
    assert prompts(results, TASK) == prompts(generated, TASK)
    assert signature(results, TASK)["tested"] != signature(generated, TASK)["tested"]

    for sample, other in zip(results["samples"][TASK], generated["samples"][TASK], strict=True):
        prompt, gold = sample["arguments"][0][0], sample["doc"]["target"]
        start = len(model.tokenizer.encode(prompt))
        ids = model.tokenizer.encode(prompt + continuation.format(gold))
        nats = -log_probabilities(model, ids)[range(start - 1, len(ids) - 1), ids[start:]].sum()
        bits = nats.item() / math.log(2) / len(gold.encode())
        assert sample["gold_bits_per_byte"] == pytest.approx(bits, abs=1e-3)
        assert sample["greedy_match"] == (other["resps"][0][0].strip() == gold)
    assert 0 < results["results"][TASK]["greedy_match,none"] < 1
    assert results["higher_is_better"][TASK] == {"gold_bits_per_byte": False, "greedy_match": True}


def test_local_completions_and_replay_give_the_same(model, copying, tmp_path):
    def logprobs(ids):
        table = log_probabilities(model, ids)
        chosen = table[range(len(ids)), [*ids[1:], 0]].tolist()
        best = [{"token": value} for value in table.max(-1).values.tolist()]
        return {"token_logprobs": [None, *chosen], "top_logprobs": [None, *best]}

    main(["select", TASK, f"-o={tmp_path}", *flags(copying)])
    with api(logprobs=logprobs) as (address, _):
        arguments = {"model": "m", "base_url": f"{address}/completions", **WITH_TOKENIZER}
        options = copying | MODE | {"selections": tmp_path}
        served = evaluate(TASK, options, "local-completions", model_args=arguments)
    local = evaluate(TASK, copying | MODE, model)
    assert served["results"][TASK] == pytest.approx(local["results"][TASK], abs=1e-4)
    assert signature(served, TASK) == signature(local, TASK)


@pytest.mark.parametrize(
    ("backend", "path", "chat"),
    [("local-chat-completions", "chat/completions", {}), ("local-chat-completions", "x", CHAT)],
)
def test_a_backend_without_likelihoods_is_refused_before_selection(
    backend, path, chat, copying, monkeypatch
):
    forbid(monkeypatch, "mc2_tasks.selection.engine.Engine.select")
    with api() as (address, _), pytest.raises(UserError, match="which a chat API does not give"):
        evaluate(
            TASK, copying | MODE, backend, model_args={"base_url": f"{address}/{path}"}, **chat
        )


def test_a_group_averages_both_metrics(real_data):
    model = ScriptedModel(bits=lambda doc: len(doc["input"]))
    results = evaluate("mc2_scan_random", MODE, model, limit=3, bootstrap_iters=1)["results"]
    each = [results[f"mc2_scan_mcd{n}_random"]["gold_bits_per_byte,none"] for n in (1, 2, 3)]
    assert results["mc2_scan_random"]["gold_bits_per_byte,none"] == pytest.approx(sum(each) / 3)
    assert results["mc2_scan_random"]["gold_bits_per_byte_stderr,none"] > 0
    assert results["mc2_scan_random"]["greedy_match,none"] == 0


@pytest.mark.parametrize(
    "given", [{"token_logprobs": [-1.0], "top_logprobs": [{}]}, {"content": []}]
)
def test_a_server_that_ignores_echo_is_refused_before_selection(given, copying, monkeypatch):
    forbid(monkeypatch, "mc2_tasks.selection.engine.Engine.select")
    with api(logprobs=lambda ids: given) as (address, _):
        arguments = {"model": "m", "base_url": f"{address}/completions", **WITH_TOKENIZER}
        with pytest.raises(UserError, match="gives no likelihoods: it ignores `echo`"):
            evaluate(TASK, copying | MODE, "local-completions", model_args=arguments)


def test_one_that_stops_echoing_is_refused_too(copying):
    def short_prompts_only(ids):
        return {"token_logprobs": [-1.0] * 5, "top_logprobs": [{"a": -1.0}] * 5}

    with api(logprobs=short_prompts_only) as (address, _):
        arguments = {"model": "m", "base_url": f"{address}/completions", **WITH_TOKENIZER}
        with pytest.raises(UserError, match="gave no log-probabilities for item"):
            evaluate(TASK, copying | MODE, "local-completions", model_args=arguments)


class Templated(ScriptedModel):
    """Writes each turn as gpt-oss does, or else in ChatML with `opening` before the reply."""

    def __init__(self, source, opening=""):
        super().__init__(bits=lambda doc: 1)
        self.tokenizer, self.opening = SimpleNamespace(chat_template=source), opening

    def apply_chat_template(self, messages, add_generation_prompt=True):
        if "<|channel|>" not in self.tokenizer.chat_template:
            turns = (f"{one['role']}\n{one['content']}<|im_end|>\n" for one in messages)
            return f"{''.join(turns)}assistant\n{self.opening}"
        heads = {"assistant": "assistant<|channel|>final"}
        turns = (f"{heads.get(m['role'], m['role'])}<|message|>{m['content']}" for m in messages)
        text = "".join(f"<|start|>{turn}<|end|>" for turn in turns)
        return f"{text}<|start|>assistant" if add_generation_prompt else f"{text[:-7]}<|return|>"


def test_the_end_of_the_last_turn_is_found_by_rendering_it(model, copying, monkeypatch):
    template = (
        "{% for m in messages %}{{ m.content }}"
        "{{ '<|done|>' if loop.last and m.role == 'assistant' else '<|next|>' }}{% endfor %}"
    )
    monkeypatch.setattr(model.tokenizer, "chat_template", template)
    results = evaluate(TASK, copying | MODE, model, limit=1, **CHAT)
    (sample,) = results["samples"][TASK]
    assert sample["arguments"][0][1] == f"{sample['target']}<|done|>"
    assert signature(results, TASK)["how"].endswith("|turn_end:done")


@pytest.mark.parametrize(
    ("source", "opening", "is_refused"),
    [
        ("<think>", "", True),
        ("<think>", "<think>\n\n</think>\n\n", False),
        ("", "", False),
        ("", "<think>", True),
        ("<|channel|>analysis", "", True),
    ],
)
def test_a_model_that_would_think_first_is_refused(source, opening, is_refused, copying):
    model = Templated(source, opening)
    with pytest.raises(UserError, match="can think") if is_refused else contextlib.nullcontext():
        evaluate(TASK, copying | MODE, model, limit=1, **CHAT)
    assert len(model.requests) == (not is_refused)


@pytest.mark.parametrize(("start", "is_refused"), [("<think>Hm", True), ("red", False)])
def test_a_switch_that_the_template_ignores_is_checked_on_the_model(start, is_refused, copying):
    model, flags = Templated("<think>"), {"model_args": {"enable_thinking": False}, **CHAT}
    model.reply = lambda doc: start
    with pytest.raises(UserError, match="can think") if is_refused else contextlib.nullcontext():
        assert evaluate(TASK, copying | MODE, model, limit=1, **flags)["results"]


def test_a_chat_model_without_its_template_may_end_its_turn(copying):
    class EndsItsTurn(Templated):
        def loglikelihood(self, requests):
            return [(-1.0, request.args[1].endswith("<|im_end|>")) for request in requests]

    results = evaluate(TASK, copying | MODE, EndsItsTurn("ChatML"))
    assert results["results"][TASK]["greedy_match,none"] == 1


def test_greedy_matches_that_an_earlier_release_undercounted_are_left_out(copying, tmp_path):
    record_bits(tmp_path, TASK, [1] * 4, copying)
    (file,) = tmp_path.rglob("results_*")
    results = json.loads(file.read_text().replace("version:4|", "version:2|"))
    for token, metrics in (("<|endoftext|>", 2), ("<|im_end|>", 1)):
        file.write_text(json.dumps(results | {"tokenizer_eos_token": [token, "2"]}))
        (cell,) = report(tmp_path)["cells"]
        assert (len(cell["metrics"]), cell["signature"]["tested"][:9]) == (metrics, "version:4")
