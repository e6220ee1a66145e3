"""Prompts and signatures of each method on each split. A new prompt needs a new task version."""

import hashlib
import json

import pytest

from tests.lm import evaluate, prompts, signature
from tests.released.pins import assert_pinned
from tests.support import SMALL_ENCODER, SMALL_LM

SUFFIXES = ["", "_random", "_global", "_cm", "_cover"]
GENERATED = ["scan_length", "scan_add_jump", "scan_right", "scan_around_right"]
DOWNLOADED = ["scan_mcd1", "scan_mcd2", "scan_mcd3", "cogs", "cfq_mcd1"]
DOWNLOADED += ["geoquery_funql", "geoquery_sql", "ecommerce"]


def describe(split, options, **flags):
    tasks = [f"mc2_{split}{suffix}" for suffix in SUFFIXES]
    results = evaluate(",".join(tasks), options, limit=4, **flags)
    lines = []
    for task in tasks:
        digest = hashlib.sha256(json.dumps(prompts(results, task)).encode()).hexdigest()
        signed = signature(results, task)
        lines.append(f"{task} {digest[:16]}\n  {signed['tested']}\n  {signed['how']}\n")
    return "".join(lines)


@pytest.mark.parametrize("split", GENERATED + DOWNLOADED)
def test_each_split(split, halving, request):
    if split in DOWNLOADED:
        request.getfixturevalue("shared")
    assert_pinned(f"prompts_{split}", describe(split, {"matcher": "bm25"}))


@pytest.mark.parametrize(
    ("name", "options", "flags"),
    [
        ("chat", {}, {"apply_chat_template": True, "system_instruction": "Be brief."}),
        ("one_turn", {}, {"apply_chat_template": True, "fewshot_as_multiturn": False}),
        ("zero_shot", {"instruction": ""}, {"num_fewshot": 0}),
        ("variants", {"visit": "dfs", "coverage": "if_needed", "diversity": True}, {}),
        ("two_shots", {"instruction": "Go."}, {"num_fewshot": 2, "fewshot_random_seed": 7}),
    ],
)
def test_options_and_flags(name, options, flags, own_data, halving):
    assert_pinned(f"prompts_{name}", describe("custom", own_data | options, **flags))


def test_an_augmented_pool(shared, halving):
    assert_pinned(
        "prompts_subs", describe("geoquery_funql", {"matcher": "bm25", "augment": "subs"})
    )


def test_real_helper_models(own_data):
    helpers = {"matcher": "vector", "ppl_model": SMALL_LM, "embedding_model": SMALL_ENCODER}
    # The digests alone: these two models are not pinned to a commit, and signatures name it.
    digests = describe("custom", own_data | helpers).splitlines(keepends=True)[::3]
    assert_pinned("prompts_helpers", "".join(digests))
