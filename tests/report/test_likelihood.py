"""Continuous metrics in the report and the gate."""

import json

import numpy as np
import pytest
from scipy import stats

from mc2_tasks.cli import main
from mc2_tasks.core.errors import UserError
from mc2_tasks.report.statistics.intervals import ALPHA, holm, interval_of
from mc2_tasks.report.statistics.paired import Paired
from tests.report.runs import record, record_bits, report

pytestmark = pytest.mark.slow

RANDOM, COVER = "mc2_scan_length_random", "mc2_scan_length_cover"
BITS = np.random.default_rng(0).uniform(0.3, 0.7, 20)
WORSE = BITS + np.random.default_rng(1).normal(0.1, 0.05, 20)


def test_intervals_and_paired_tests(tmp_path, capsys):
    record_bits(tmp_path, RANDOM, WORSE)
    record_bits(tmp_path, COVER, BITS)
    record(tmp_path, RANDOM, 4)
    cells = report(tmp_path, f"--html={tmp_path}/page.html")["cells"]
    (cover,) = (cell for cell in cells if cell["setting"] == "cover")
    bits = cover["metrics"]["gold_bits_per_byte"]
    assert (bits["low"], bits["high"]) == pytest.approx(
        stats.ttest_1samp(BITS, 0).confidence_interval()
    )
    (versus,) = bits["against"]  # and none with the generated run
    assert versus["p_value"] == pytest.approx(2 / 2**20, rel=0.01)  # every item is better
    assert (versus["wins"], versus["difference"]) == (20, pytest.approx((BITS - WORSE).mean()))
    assert cover["exact_match"] is None
    report(tmp_path, "--all")
    printed = capsys.readouterr().out
    for title in ("Gold bits per byte, lower is better", "Greedy match, %", "Exact match, %"):
        assert title in printed


def test_the_gate_knows_that_lower_is_better(tmp_path, capsys):
    good, bad = (record_bits(tmp_path / n, RANDOM, b) for n, b in (("a", BITS), ("b", WORSE)))

    def status(results, *flags):
        return main(["report", results, *flags])

    assert [status(bad, "--baseline", good), status(good, "--baseline", bad)] == [1, 0]
    assert "gold_bits_per_byte rose by 0.1" in capsys.readouterr().err
    assert status(bad, "--baseline", good, "--min-drop=0.2") == 0
    assert [status(good, f"--fail-over={bound}") for bound in (0.4, 0.6)] == [1, 0]
    assert status(good, "--fail-under=0.2") == status(good, "--metric=exact_match") == 2
    assert [status(good, "--metric=greedy_match", f"--fail-under={x}") for x in (0.2, 0.9)] == [
        0,
        1,
    ]
    assert status(record(tmp_path / "generated", RANDOM, 20), "--baseline", good) == 3


def test_edit_similarity_is_tested_and_gated(tmp_path):
    before = record(tmp_path / "a", RANDOM, 0, wrong="(LEFT RIGHT) * 12")
    after = record(tmp_path / "b", RANDOM, 0, wrong="?")
    gate = ["report", after, "--baseline", before]
    assert [main(gate), main([*gate, "--metric=edit_similarity"])] == [0, 1]


@pytest.mark.parametrize("items", [20, 100])
def test_false_alarms_stay_at_five_percent(items):
    """Two equally good models, on items whose difficulty is as skewed as real bits are."""
    chance, trials = np.random.default_rng(items), 500
    difficulty = chance.lognormal(-1, 0.8, (2 * trials, 1, items))
    runs = difficulty * chance.lognormal(0, 0.4, (2 * trials, 2, items))
    pairs = [Paired.of(*both, higher_is_better=False) for both in runs]
    one_sided = np.reshape([pair.p_value("less") for pair in pairs], (trials, 2))
    alarms = {
        "test": [pair.p_value() < ALPHA for pair in pairs],
        "gate of two cells": [min(holm(list(p_values))) < ALPHA for p_values in one_sided],
    }
    for name, raised in alarms.items():
        assert 0.02 < np.mean(raised) < 0.07, name


def test_float_noise_is_no_difference():
    assert Paired.of(BITS + 1e-7, BITS).p_value() == 1
    assert interval_of(BITS[:1]) is None


def test_one_terrible_item_does_not_save_a_worse_model(tmp_path):
    bits = np.random.default_rng(0).normal(0.42, 0.05, 100)
    before = record_bits(tmp_path / "before", RANDOM, bits, limit=100, num_fewshot=0)
    after = record_bits(tmp_path / "after", RANDOM, [5, *bits[1:] + 0.02], limit=100, num_fewshot=0)
    assert main(["report", after, "--baseline", before]) == 1


@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_a_likelihood_that_is_not_finite_is_refused_by_name(value, tmp_path):
    with pytest.raises(UserError, match=r"gave item \w{16} the log-probability (-inf|nan)"):
        record_bits(tmp_path, RANDOM, [0.4, value], limit=2)


@pytest.mark.parametrize("value", [np.inf, np.nan])
@pytest.mark.parametrize("log_samples", [True, False])
def test_one_in_a_file_never_passes(value, log_samples, tmp_path, capsys):
    good = record_bits(tmp_path / "good", RANDOM, BITS)
    record_bits(tmp_path / "bad", RANDOM, BITS, model="bad", log_samples=log_samples)
    (file,) = (tmp_path / "bad").rglob("results_*")
    results = json.loads(file.read_text())
    results["results"][RANDOM]["gold_bits_per_byte,none"] = value
    file.write_text(json.dumps(results))
    assert main(["report", str(tmp_path), "--fail-over=9", f"--html={tmp_path}/page.html"]) == 3
    assert main(["report", f"{tmp_path}/bad", "--baseline", good]) == 2
    assert f"has gold_bits_per_byte {value}" in capsys.readouterr().err
