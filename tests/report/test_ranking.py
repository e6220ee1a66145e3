import pytest

from mc2_tasks.cli import main
from mc2_tasks.report.statistics.paired import ByCluster, Mean, Paired
from tests.report.runs import record, record_bits, report

TASK = "mc2_scan_length_random"


def standings(folder, *flags):
    (ranking,) = report(folder, *flags)["rankings"]
    return ranking, [(one["model"], one["rank"]) for one in ranking["standings"]]


def test_models_that_cannot_be_told_apart_share_a_rank(tmp_path):
    # Against the best: p = 0.5, then 0.03, which Holm's correction does not let pass, then 4e-6.
    for model, right in {"c": 14, "a": 20, "d": 1, "b": 18}.items():
        record(tmp_path, TASK, right, model, num_fewshot=0)
    record(tmp_path, TASK, 19, "unlogged", log_samples=False, num_fewshot=0)
    assert standings(tmp_path)[1] == [("a", 1), ("unlogged", None), ("b", 1), ("c", 1), ("d", 4)]
    assert standings(tmp_path, "--models=a,c")[1] == [("a", 1), ("c", 2)]
    assert main(["report", str(tmp_path), "--splits=cogs"]) == 2


def test_a_groups_average_with_lower_as_better(real_data, tmp_path):
    for model, bits in {"worse": 0.6, "better": 0.3}.items():
        rates = [bits + 0.01 * (number % 7) for number in range(60)]
        record_bits(tmp_path, "mc2_scan_random", rates, model=model, num_fewshot=0)
    ranking, order = standings(tmp_path)
    assert (ranking["ranked_by"], order) == ("mc2_scan", [("better", 1), ("worse", 2)])
    *splits, group = ranking["standings"][0]["scores"].values()
    assert group["value"] == pytest.approx(sum(one["value"] for one in splits) / 3)
    width = splits[0]["high"] - splits[0]["low"]
    assert group["high"] - group["low"] == pytest.approx(width / 3**0.5, rel=0.1)
    assert standings(tmp_path, "--splits=scan_mcd1,scan_mcd2")[0]["ranked_by"] == "average"


def test_seeds_are_pooled_and_add_no_items(tmp_path):
    for seed, right in enumerate((9, 10, 11)):
        record(tmp_path, TASK, right, fewshot_random_seed=seed)
    (score,) = standings(tmp_path)[0]["standings"][0]["scores"].values()
    assert (score["value"], score["seeds"], score["spread"]) == pytest.approx((0.5, 3, 0.05))
    assert score["high"] - score["low"] > 0.4  # that of 20 items; 60 would give 0.25


def test_the_stratified_test_on_a_worked_example():
    """Two wins of 1/8 each and one of 1/6: one way in eight to sign them is as far ahead."""
    ours, theirs = (
        Mean.of([ByCluster.of_items(first, "a"), ByCluster.of_items(second, "b")])
        for first, second in (([1, 1, 0, 1], [0, 1, 1]), ([0, 1, 0, 0], [0, 1, 0]))
    )
    for paired, gain in ((Paired(ours, theirs), 5 / 12), (Paired(theirs, ours), -5 / 12)):
        assert (paired.gain, paired.p_value()) == pytest.approx((gain, 2 / 8), abs=0.01)


def test_a_short_trial_in_the_folder_counts_for_nothing(tmp_path, capsys):
    for model, right, in_trial in (("A", 58, 0), ("B", 31, 5)):
        record(tmp_path, TASK, right, model, limit=100, num_fewshot=0)
        record(tmp_path, TASK, in_trial, model, limit=5, num_fewshot=0)
    record(tmp_path, TASK, 5, "C", limit=5, num_fewshot=0)
    ranking, order = standings(tmp_path)
    assert order == [("A", 1), ("B", 2), ("C", None)]
    (counted,) = ranking["counted"]
    assert counted.startswith("scan_length items=100@")
    assert f"Not ranked: C (no run on {counted})." in capsys.readouterr().out
