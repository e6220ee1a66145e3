"""Verdicts, ranks and the gate speak of the scores that are shown, under any design."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mc2_tasks.report.analysis.board import arrange
from mc2_tasks.report.analysis.findings import compute_findings
from mc2_tasks.report.analysis.gate import check_drops
from mc2_tasks.report.analysis.verdict import judge
from mc2_tasks.report.render.tables import main_tables
from studies.false_positives import loaded, made_up_run

seeds = st.integers(0, 10**6)


def under(run, method, characters=0):
    spec = replace(run.spec.with_values(method=method), signed=run.spec.signed | {"method": method})
    return replace(run, spec=spec, log=replace(run.log, prompt_characters=characters))


def findings(runs, margin=None):
    return compute_findings(arrange(loaded(runs)), [], None, margin)


def gate(now, before, min_drop=0):
    result = check_drops(arrange(loaded(now)), loaded(before), min_drop, None)
    return 1 if result.failures else 3 if result.undecided else 0


def random_design(chance):
    """Splits of any size that may share items, whose clusters have one row or many."""
    return [
        {
            "split": name,
            "repeats": chance.choice([1, 1, 1, 2, 40], chance.choice([3, 12, 40])),
            "first_item": chance.choice([None, 0, 5]),
        }
        for name in "abc"[: chance.integers(1, 4)]
    ]


def random_rows(chance, repeats):
    """The rows of a cluster mostly agree."""
    rows = np.repeat(chance.uniform(size=len(repeats)) < chance.uniform(), repeats)
    return rows ^ (chance.uniform(size=len(rows)) < 0.05)


@given(seeds)
def test_a_verdict_never_names_a_run_that_the_table_or_the_test_has_behind(seed):
    chance, runs = np.random.default_rng(seed), []
    for split in random_design(chance):
        for model, method in ((m, s) for m in "ABC" for s in ("x", "y")):
            run = made_up_run(model, random_rows(chance, split["repeats"]), **split)
            run = under(run, method, chance.integers(1, 9))
            fate = chance.choice(["whole", "missing", "no log"], p=[0.86, 0.07, 0.07])
            runs += {"whole": [run], "missing": [], "no log": [replace(run, log=None)]}[fate]
    found = findings(runs)
    for ranking in (*found.rankings, *found.setting_rankings, *found.overall_rankings):
        scores = {
            entry.name: entry.scores[ranking.ranked_by].value
            for entry in ranking.standings
            if ranking.ranked_by in entry.scores
        }
        verdict = judge(ranking)
        assert scores[verdict.best.name] == pytest.approx(max(scores.values()))
        assert verdict.best.rank in (1, None)
        assert verdict.best.rank or "the best" not in " ".join(verdict.sentences).lower()
        for lead in ranking.leads:
            assert scores[lead.ahead] - scores[lead.behind] == pytest.approx(lead.gap, abs=1e-9)
        assert scores[verdict.best.name] - scores[verdict.recommended.name] <= ranking.margin


@given(seeds, st.sampled_from([0, 0.1]))
def test_a_worse_reply_never_turns_a_failed_gate_into_a_pass(seed, min_drop):
    chance = np.random.default_rng(seed)
    design = random_design(chance)
    before = [random_rows(chance, split["repeats"]) | (chance.uniform() < 0.7) for split in design]
    now, statuses = [rows.copy() for rows in before], []

    def runs(side):
        return [made_up_run("m", rows, **split) for rows, split in zip(side, design, strict=True)]

    for _ in range(10):
        for rows in now:
            rows[chance.uniform(size=len(rows)) < 0.15] = False
        statuses.append(gate(runs(now), runs(before), min_drop))
    assert statuses == sorted(statuses, key=[0, 3, 1].index)


@given(seeds)
def test_the_gate_passes_only_if_it_compared_every_score(seed):
    chance = np.random.default_rng(seed)
    runs = [
        under(made_up_run(model, np.ones(split["repeats"].sum()), **split), method)
        for split in random_design(chance)
        for model in "AB"
        for method in "xy"
    ]
    now, before = ([run for run in runs if chance.uniform() < 0.93] or runs for _ in range(2))
    result = check_drops(arrange(loaded(now)), loaded(before), 0, None)
    assert result.undecided or len(result.compared) == len(now) >= len(before)
    assert not result.undecided or now != before


def test_copies_weigh_in_the_test_as_they_do_in_the_score():
    repeats, heavy = [40] * 2 + [1] * 15, np.arange(17) < 2
    runs = [made_up_run("A", heavy, repeats=repeats), made_up_run("B", ~heavy, repeats=repeats)]
    (ranking,) = findings(runs).rankings
    assert [(entry.name, entry.rank) for entry in ranking.standings] == [("A", 1), ("B", 1)]
    assert (ranking.leads[0].ahead, ranking.leads[0].gap) == ("A", pytest.approx(65 / 95))
    assert judge(ranking).sentences[0] == "No two models can be told apart on these items."


@pytest.mark.parametrize(("heavy", "status"), [(10, 1), (2, 3)])
def test_the_gate_judges_the_drop_of_the_score_that_is_shown(heavy, status):
    repeats = [300 // heavy] * heavy + [1] * 100
    now, before = (np.arange(heavy + 100) >= lost for lost in (heavy, 0))
    sides = ([made_up_run("m", scores, repeats=repeats)] for scores in (now, before))
    assert gate(*sides, min_drop=0.2) == status


def test_one_rows_rise_does_not_hide_anothers_fall():
    def runs(model, right):
        return [made_up_run(model, np.arange(20) < right, split) for split in "abcdefg"]

    assert gate(runs("A", 15) + runs("B", 20), runs("A", 20) + runs("B", 10)) == 1


def test_splits_that_share_their_items_are_no_more_evidence_than_one():
    def average(first_item):
        runs = [
            made_up_run(model, np.arange(20) < right, split, first_item=first_item)
            for model, right in (("A", 14), ("B", 10))
            for split in "abcd"
        ]
        (ranking,) = findings(runs).rankings
        scores = ranking.standings[0].scores
        widths = [scores[name].high - scores[name].low for name in ("average", "a")]
        return widths[0] / widths[1], ranking.leads[0].p_value

    assert average(0) == pytest.approx((1, 2 / 2**4), abs=0.01)
    assert average(None) == pytest.approx((1 / 2, 2 / 2**16), abs=0.001)


def test_each_verdict_says_what_it_holds_for_and_the_best_setting_is_named():
    runs = [
        under(made_up_run(f"m{number}", np.arange(100) < 15 * number + gain), method, 5 + gain)
        for number in range(4)
        for method, gain in (("random", 0), ("cover", 40))
    ]
    openings = [paragraph[0] for paragraph in main_tables(findings(runs), None)[0].verdict]
    assert openings == [
        "Averaged over 2 settings, the best model is m3.",
        "Averaged over 4 models, the best setting is cover.",
        "No model scores higher than m3 with any one setting.",
        "No setting scores higher than cover with any one model.",
    ]


def recommended(best, cheap, margin=None):
    runs = [under(made_up_run("m", best), "dear", 9), under(made_up_run("m", cheap), "cheap", 1)]
    verdict = judge(*findings(runs, margin).setting_rankings)
    return verdict.recommended.name, verdict.sentences[-1]


def test_a_cheaper_setting_needs_evidence_that_it_is_as_good():
    name, advice = recommended(np.ones(25), np.arange(25) % 5 > 0)
    assert name == "dear"
    assert "To settle that would take about 39 items" in advice
    assert recommended(np.ones(25), np.arange(25) > 0)[0] == "dear"
    assert recommended(np.ones(200), np.arange(200) > 1)[0] == "cheap"
    assert recommended(np.ones(200), np.arange(200) > 1, margin=0.01)[0] == "dear"


def test_a_setting_that_is_15_points_worse_is_seldom_recommended():
    chance = np.random.default_rng(0)
    names = [recommended(np.ones(30), chance.uniform(size=30) > 0.15)[0] for _ in range(200)]
    assert names.count("cheap") <= 10
