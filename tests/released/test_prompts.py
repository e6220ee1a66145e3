"""Prompts and signatures of each method on each split. A new prompt needs a new task version."""

import hashlib
import json

import pytest

from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.selection.methods import METHODS
from tests.lm import evaluate, signature
from tests.released.pins import assert_pinned
from tests.selection.contract import WordMatcher
from tests.support import SMALL_ENCODER, SMALL_LM

pytestmark = pytest.mark.slow

PAPER_SUFFIXES = ["", "_random", "_global", "_cm"]
SUFFIXES = [*PAPER_SUFFIXES, "_cover", "_topk", "_mmr", "_setbsr", "_forecast"]


@pytest.fixture(autouse=True)
def word_matcher(monkeypatch):
    """Set-BSR with no model. tests/selection/test_published.py runs it with a real one."""
    monkeypatch.setattr("mc2_tasks.selection.strategy.TokenMatcher", WordMatcher)


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def describe(split, options, suffixes=SUFFIXES, **flags):
    """For each task a digest of its prompts, one of all else that is sent, and its signature."""
    tasks = [f"mc2_{split}{suffix}" for suffix in suffixes]
    results = evaluate(",".join(tasks), options, limit=4, **flags)
    lines = []
    for task in tasks:
        requests = {sample["doc_id"]: sample["arguments"][0] for sample in results["samples"][task]}
        prompts, rest = ({at: sent[part] for at, sent in requests.items()} for part in (0, 1))
        signed = signature(results, task)
        lines.append(
            f"{task} {digest(prompts)} {digest(rest)}\n  {signed['tested']}\n  {signed['how']}\n"
        )
    return "".join(lines)


def test_every_method_is_pinned():
    assert {suffix[1:] or "mc2" for suffix in SUFFIXES} == set(METHODS)


@pytest.mark.parametrize("split", all_splits())
def test_each_split(split, halving, request):
    """CFQ MCD2 and MCD3 are pinned on stand-ins for their files."""
    if all_splits()[split].parts.files:
        request.getfixturevalue("all_data" if split in ("cfq_mcd2", "cfq_mcd3") else "real_data")
    assert_pinned(f"prompts_{split}", describe(split, {"matcher": "bm25"}))


@pytest.mark.parametrize(
    ("name", "split", "options"),
    [
        ("steps", "scan_length", {"prompt": "steps"}),
        ("relabelled_steps", "scan_length", {"prompt": "steps", "relabel": "both"}),
        ("relabelled_outputs", "geoquery_tmcd1", {"relabel": "outputs", "relabel_seed": 3}),
        ("relabelled_both", "cogs", {"relabel": "both"}),
        ("relabelled_likelihood", "geoquery_tmcd1", {"relabel": "both", "mode": "likelihood"}),
        ("dev", "geoquery_tmcd1", {"part": "dev"}),
    ],
)
def test_options_that_need_a_benchmark(name, split, options, real_data, halving):
    pinned = describe(split, {"matcher": "bm25", **options}, PAPER_SUFFIXES)
    assert_pinned(f"prompts_{name}", pinned)


@pytest.mark.parametrize(
    ("name", "options", "flags"),
    [
        ("chat", {}, {"apply_chat_template": True, "system_instruction": "Be brief."}),
        ("one_turn", {}, {"apply_chat_template": True, "fewshot_as_multiturn": False}),
        ("zero_shot", {"instruction": ""}, {"num_fewshot": 0}),
        ("variants", {"visit": "dfs", "coverage": "if_needed", "diversity": True}, {}),
        ("two_shots", {"instruction": "Go."}, {"num_fewshot": 2, "fewshot_random_seed": 7}),
        ("k", {"k": 3}, {}),
        ("likelihood", {"mode": "likelihood"}, {}),
        ("token_limit", {"max_prompt_tokens": 150, "tokenizer": SMALL_LM}, {}),
    ],
)
def test_options_and_flags(name, options, flags, own_data, halving):
    assert_pinned(f"prompts_{name}", describe("custom", own_data | options, **flags))


def test_an_augmented_pool(real_data, halving):
    assert_pinned(
        "prompts_subs", describe("geoquery_funql", {"matcher": "bm25", "augment": "subs"})
    )


def test_real_helper_models(own_data):
    helpers = {"matcher": "vector", "ppl_model": SMALL_LM, "embedding_model": SMALL_ENCODER}
    # The digests alone: these two models are not pinned to a commit, and signatures name it.
    digests = describe("custom", own_data | helpers, SUFFIXES[:7]).splitlines(keepends=True)[::3]
    assert_pinned("prompts_helpers", "".join(digests))
