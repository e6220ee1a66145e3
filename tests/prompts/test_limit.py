"""`max_prompt_tokens`, in lm-eval, `mc2 select` and replay."""

import pytest

from mc2_tasks.cli import main
from mc2_tasks.core.errors import UserError
from tests.harness.test_api_models import TASK, WITH_TOKENIZER, run, tokenizer
from tests.lm import evaluate, prompts, signature
from tests.support import SMALL_CHAT_LM, flags, read_jsonl

pytestmark = pytest.mark.slow

LIMIT = {"max_prompt_tokens": 130, "tokenizer": SMALL_CHAT_LM}


def length(prompt):
    return len(tokenizer().encode(prompt))


def test_the_first_demonstrations_go_and_no_more_than_must(caplog):
    whole, limited = (evaluate(TASK, options, limit=5) for options in ({}, LIMIT))
    for before, after in zip(*(prompts(r, TASK).values() for r in (whole, limited)), strict=True):
        heading, *parts = before.split("\n\n")
        fitting = ("\n\n".join([heading, *parts[start:]]) for start in range(len(parts)))
        assert after == next(prompt for prompt in fitting if length(prompt) <= 130)
    assert "5 of 5 items lost demonstrations" in caplog.text
    assert f"|max_prompt_tokens:130|tokenizer:{SMALL_CHAT_LM}@" in signature(limited, TASK)["how"]


def test_a_limit_below_the_bare_query_is_refused():
    with pytest.raises(UserError, match="max_prompt_tokens=10 is too low"):
        evaluate(TASK, LIMIT | {"max_prompt_tokens": 10}, limit=1)


def test_select_and_both_kinds_of_chat_backend_agree(tmp_path, capsys):
    main(["select", TASK, "--limit=3", "--apply_chat_template", f"-o={tmp_path}", *flags(LIMIT)])
    exported = [line["messages"] for line in read_jsonl(tmp_path / f"{TASK}.jsonl")]
    chat = {"options": LIMIT, "apply_chat_template": True, "fewshot_as_multiturn": True}
    _, bodies = run("local-chat-completions", **chat)
    assert sorted(map(str, exported)) == sorted(str(body["messages"]) for body in bodies)

    _, bodies = run("local-completions", "@", WITH_TOKENIZER, **chat)
    _, middle, longest = sorted(len(body["prompt"][0]) for body in bodies)
    assert longest <= 130
    assert capsys.readouterr().out.split()[-3:] == [str(middle), str(longest), str(longest + 642)]


@pytest.mark.parametrize(
    ("exported", "replayed", "meant"),
    [(LIMIT, {}, LIMIT), ({}, LIMIT, LIMIT), (LIMIT, {"max_prompt_tokens": "none"}, {})],
)
def test_replay_takes_the_runs_limit_or_else_the_files(exported, replayed, meant, tmp_path):
    main(["select", TASK, "--limit=3", f"-o={tmp_path}", *flags(exported)])
    replay, live = (
        evaluate(TASK, o, limit=3) for o in (replayed | {"selections": tmp_path}, meant)
    )
    assert prompts(replay, TASK) == prompts(live, TASK)
    assert signature(replay, TASK) == signature(live, TASK)


def test_explain_draws_only_what_the_prompt_shows(capsys):
    main(["explain", TASK, "walk left twice and look around right thrice", *flags(LIMIT)])
    printed = capsys.readouterr().out
    assert 0 < printed.count("  #") == printed.count("Input:") - 1 < 7
