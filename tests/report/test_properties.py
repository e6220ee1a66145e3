"""What must hold of every verdict."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mc2_tasks.results.metrics import BITS, EDIT_SIMILARITY, EXACT_MATCH
from studies.false_positives import CASES, gate_fails, made_up_run, ranks
from tests.report.runs import record, record_bits, report
from tests.support import read_jsonl, write_jsonl

pytestmark = pytest.mark.slow

seeds = st.integers(0, 10**6)


@given(seeds, st.sampled_from([BITS, EXACT_MATCH, EDIT_SIMILARITY]))
def test_a_worse_item_never_turns_a_failed_gate_into_a_pass(seed, metric):
    chance = np.random.default_rng(seed)
    before = chance.uniform(size=30) if metric == BITS else np.ones(30)
    now, verdicts = before.copy(), []
    if metric != BITS:
        before[:3] = 0
    for item in chance.integers(30, size=25):
        if metric == BITS:
            now[item] += chance.lognormal(-3, 3)
        else:
            now[item] *= chance.choice([0, 0.5]) if metric == EDIT_SIMILARITY else 0
        verdicts.append(
            gate_fails(*([made_up_run("m", one, metric=metric)] for one in (now, before)))
        )
    assert verdicts == sorted(verdicts)
    assert verdicts[-1] or metric != BITS


@given(seeds)
def test_a_smaller_run_changes_no_rank(seed):
    chance = np.random.default_rng(seed)

    def run(model, split, items):
        return made_up_run(model, chance.uniform(size=items) < chance.uniform(), split)

    runs = [run(model, split, 60) for model in "ABC" for split in "ab"]
    trials = [
        run(chance.choice([*"ABCD"]), chance.choice([*"ab"]), n) for n in (5, 5, 5, 1, 59, 59)
    ]
    assert ranks(runs).items() <= ranks(runs + trials).items()


@pytest.mark.parametrize("case", CASES)
def test_equal_models_are_seldom_told_apart(case):
    chance = np.random.default_rng(0)
    assert np.mean([CASES[case](chance) for _ in range(120)]) < 0.09


def test_the_order_of_files_and_of_lines_changes_no_figure(tmp_path):
    chance = random.Random(0)
    for number, model in enumerate("ABC"):
        for task in ("mc2_scan_length_random", "mc2_scan_length_cover"):
            record(tmp_path / f"a{number}", task, chance.randrange(20), model)
            record_bits(
                tmp_path / f"a{number}", task, [chance.random() for _ in range(20)], model=model
            )
    before = report(tmp_path)
    for number in range(3):
        (tmp_path / f"a{number}").rename(tmp_path / f"b{2 - number}")
    for log in tmp_path.rglob("samples_*"):
        write_jsonl(log, chance.sample(read_jsonl(log), 20))
    assert report(tmp_path) == before
