"""Thinking, system messages, repeats and what a run logs of its replies."""

import copy

import pytest
import torch
from lm_eval.models.huggingface import HFLM
from transformers import GPT2Config, GPT2LMHeadModel

from mc2_tasks.core.errors import UserError
from tests.harness.test_api_models import TASK, WITH_TOKENIZER, tokenizer
from tests.harness.test_api_models import run as run_api
from tests.lm import ScriptedModel, evaluate, metric, prompts, signature
from tests.servers import with_gold

pytestmark = pytest.mark.slow

TURNS = "{% for m in messages %}§{{ m.role }}: {{ m.content }}\n{% endfor %}assistant: "
CHAT = {"apply_chat_template": True, "fewshot_as_multiturn": True}


def run_hf(reply, template, room=40, penalty=1.0, **arguments):
    """The real `hf` backend, round a model that is made to write `reply`."""

    class Scripted(HFLM):
        def _model_generate(self, context, **_settings):
            written = self.tok_encode(with_gold(reply, self.tok_decode(context[0])))
            return torch.cat([context, torch.tensor([written[:40]])], dim=1)

    templated = copy.copy(tokenizer())
    templated.chat_template = template
    model = GPT2LMHeadModel(GPT2Config(n_layer=1, n_head=1, n_embd=2))
    model = Scripted(model, tokenizer=templated, **arguments)
    model.model.generation_config.repetition_penalty = penalty
    return evaluate(TASK, model=model, limit=3, gen_kwargs=room and {"max_gen_toks": room}, **CHAT)


def test_runs_that_would_cut_a_prompt_or_a_thought_are_refused():
    with pytest.raises(UserError, match="do not fit the context of 1024 tokens"):
        run_hf("@", TURNS, room=1000)
    with pytest.raises(UserError, match="the usual room fits only an answer"):
        run_hf("@", TURNS + "<think>", room=None)


def test_a_models_own_repetition_penalty_is_undone():
    (sample, *_) = run_hf("@", TURNS, penalty=1.1)["samples"][TASK]
    assert sample["arguments"][0][1]["repetition_penalty"] == 1


def test_a_template_that_inserts_the_date_gives_the_same_prompts_every_day():
    results = run_hf("@", "Today is {{ strftime_now('%d %B %Y') }}. " + TURNS)
    assert prompts(results, TASK)[0].startswith("Today is 01 January 2025. ")
    assert signature(results, TASK)["how"].endswith("|day:2025-01-01")


@pytest.mark.parametrize("arguments", [{}, {"think_end_token": "</think>"}])
@pytest.mark.parametrize(("reply", "score"), [("Hm.</think>@", 1), ("@" + " or not" * 30, 0)])
def test_thinking_that_the_template_opens(reply, score, arguments, caplog):
    results = run_hf(reply, TURNS.replace("§", "") + "<think>\n", **arguments)
    assert metric(results, TASK) == score
    assert ("3 of 3 replies end inside thinking" in caplog.text) is (score == 0)


@pytest.mark.parametrize(("reply", "score"), [("LOOK ~done~ @", 1), ("@ ~done~ LOOK", 0)])
def test_think_end_token_on_three_backends(reply, score):
    mark = {"think_end_token": "~done~"}
    runs = [
        run_hf(reply, TURNS.replace("§", ""), **mark),
        run_api("local-completions", reply, WITH_TOKENIZER | mark)[0],
        run_api("local-chat-completions", reply, mark, **CHAT)[0],
    ]
    assert [metric(results, TASK) for results in runs] == [score] * 3


@pytest.mark.parametrize(
    "template",
    [
        TURNS.replace("§", "{{ raise_exception('no') if m.role == 'system' else '' }}"),
        TURNS.replace("messages %}§", "messages if m.role != 'system' %}"),
    ],
)
def test_the_instruction_reaches_a_model_that_takes_no_system_message(template, caplog):
    results = run_hf("@", template)
    assert prompts(results, TASK)[0].startswith("user: Convert each input to its output.")
    assert "takes no system message" in caplog.text
    assert signature(results, TASK) != signature(run_hf("@", TURNS.replace("§", "")), TASK)


def test_the_log_has_each_span_and_its_rule(caplog):
    replies = iter(["The answer is JUMP * 2.", "No idea.", "<think>JUMP"])
    results = evaluate(TASK, model=ScriptedModel(lambda doc: next(replies)), limit=3)
    assert [sample["doc"]["mc2"]["answers"] for sample in results["samples"][TASK]] == [
        [{"span": "JUMP * 2", "rule": "declared"}],
        [{"span": "", "rule": "no answer"}],
        [{"span": "", "rule": "ends in thinking"}],
    ]
    assert "1 of 3 replies hold no answer" in caplog.text


def test_repeats_are_all_scored(tmp_path):
    (tmp_path / "five.yaml").write_text(
        "task: five\nclass: !function mc2_tasks.harness.SelectingTask\n"
        "mc2_split: scan_add_jump\nmc2_method: random\nrepeats: 5\n"
    )
    # The two that are right are written differently, and the two with no answer have no vote.
    replies = iter(["LOOK", "?", "{}", "?", "({}) * 1"])
    model = ScriptedModel(lambda doc: next(replies).format(doc["target"]))
    results = evaluate("five", model=model, folder=tmp_path, limit=1)
    scores = [metric(results, "five", name) for name in ("exact_match", "majority_match")]
    assert scores == [0.4, 1]
    assert signature(results, "five")["how"].endswith("|repeats:5")
