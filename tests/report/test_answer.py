"""The report leads with the answer, and fits a screen."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mc2_tasks.cli import main
from mc2_tasks.report.analysis.board import arrange, in_natural_order
from mc2_tasks.report.analysis.curves import find_curve
from mc2_tasks.report.render.table import Table, fitted, in_parts, without_shared
from mc2_tasks.report.statistics.paired import Paired
from mc2_tasks.results.loading import load_runs
from mc2_tasks.results.metrics import EXACT_MATCH
from tests.report.runs import record, record_bits, report

pytestmark = pytest.mark.slow

TASK = "mc2_scan_length_random"


def printed(capsys):
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("right", "verdict"),
    [
        (
            (20, 8, 0),
            "The best model is m0. It has 100.0% exact match on scan_length, and its lead",
        ),
        ((20, 17, 0), "lead over m1 may be chance: 15.0 points (p = 0.25)"),
        ((12, 11, 10), "No two models can be told apart"),
    ],
)
def test_the_first_words_are_the_verdict(right, verdict, tmp_path, capsys):
    for number, count in enumerate(right):
        record(tmp_path, TASK, count, f"m{number}")
    capsys.readouterr()
    report(tmp_path)
    assert verdict in printed(capsys).partition("Models with")[0]


def test_settings_are_ranked_and_unlike_pairs_left_out(tmp_path, capsys):
    for task, k, right in [
        (TASK, 16, 20),
        (TASK, 2, 3),
        (TASK, 4, 19),
        ("mc2_scan_length_cover", 2, 5),
    ]:
        record(tmp_path, task, right, options={"k": k})
    capsys.readouterr()
    found, text = report(tmp_path), printed(capsys)
    assert [cell["setting"] for cell in found["cells"]][:3] == [f"random k={k}" for k in (2, 4, 16)]
    assert "Use random k=16: the cheaper random k=4 may be up to" in text
    report(tmp_path, "--margin=0.2")
    assert "Use random k=4, with" in printed(capsys)
    assert "Models with" not in text
    assert "paired on the same items" not in text
    report(tmp_path, "--all", f"--latex={tmp_path}/t.tex")
    pairs = printed(capsys).partition("Exact match, paired")[2].partition("Edit similarity")[0]
    assert pairs.count("cover k=2") == 1
    latex = (tmp_path / "t.tex").read_text()
    assert latex.count(r"\textbf{100.0}") == latex.count(r"\textbf") > 0
    assert r"\label{tab:exact-match-of-each-model-and-method}" in latex


@pytest.mark.parametrize("unranked", [{"limit": 5}, {"log_samples": False}])
def test_a_setting_without_a_rank_does_not_change_the_unit_of_cost(unranked, tmp_path, capsys):
    for k in (2, 4):
        record(tmp_path, TASK, 20, options={"k": k})
    # As `mc2 compare` records them. By characters, k=2 would be the cheaper.
    for path, tokens in zip(sorted(tmp_path.glob("*/results_*.json")), (90, 70), strict=True):
        results = json.loads(path.read_text())
        results["configs"][TASK]["metadata"]["mc2_run"]["prompt_tokens"] = tokens
        path.write_text(json.dumps(results))
    record(tmp_path, TASK, 1, options={"k": 8}, **unranked)
    capsys.readouterr()
    report(tmp_path)
    assert "Use random k=4: no ranked setting has fewer prompt tokens" in printed(capsys)


def test_the_number_of_items_needed_gives_the_power_that_it_should():
    chance = np.random.default_rng(0)
    ours, theirs = np.array([[1.0] * 6 + [0] * 44, [0.0] * 6 + [1] * 3 + [0] * 41])
    needed = Paired.of(ours, theirs).items_to_show_gain(tests=1)
    draws = (chance.integers(50, size=needed) for _ in range(300))
    p = [Paired.of(ours[at], theirs[at]).p_value() for at in draws]
    assert 0.7 < np.mean(np.array(p) < 0.05) < 0.88


def test_names_sort_by_their_numbers():
    names = ["lm-135M", "lm-360M", "lm-1.7B", "step2000", "step16000"]
    assert sorted(set(names), key=in_natural_order) == names


def test_an_option_that_two_columns_share_is_noted_once():
    rows = [[f"{name} chat=multi-turn", "random chat=multi-turn", "1"] for name in ("mc2", "cm")]
    rows.append(["mc2 chat=multi-turn", "global chat=multi-turn", "1"])
    table = without_shared(Table("Pairs", ["setting", "against", "p"], rows, 2))
    assert table.notes == ["In every row: chat=multi-turn."]


def test_a_wide_table_fits_and_loses_nothing():
    model, long = "some-organisation/" + "x" * 40, "ppl_model=openai-community/gpt2-large@1234567"
    splits = [f"split{number}" for number in range(7)]
    rows = [
        [model, f"mc2 chat=multi-turn {more}".strip(), *["50.0 (29.9-70.1)"] * 7]
        for more in ("", long)
    ]
    table = fitted(Table("Scores", ["model", "setting", *splits], rows, 2), 100)
    assert [row[0] for row in table.rows] == ["mc2", "mc2 ppl_model=[1]"]
    assert table.notes == [f"[1] {long[10:]}", f"In every row: model {model}, chat=multi-turn."]
    parts = list(in_parts(table, 100))
    assert [heading for part in parts for heading in part.header[1:]] == splits
    assert max(part.width() for part in parts) <= 100


def test_a_breakdown_follows_the_metric_and_has_no_empty_row(real_data, tmp_path, capsys):
    record_bits(tmp_path, "mc2_cogs_random", [0.75] * 3, limit=3, num_fewshot=0)
    report(tmp_path, "--all")
    table = capsys.readouterr().out.partition("COGS by category and case. Gold bits per byte")[2]
    rows = table.split("\n\n")[1].splitlines()[2:]
    assert 2 <= len(rows) <= 6
    assert all(" 0.750 (" in row for row in rows)


def test_curves(tmp_path, capsys):
    for size, step, right in [("1.7B", 16000, 20), ("1.7B", 2000, 10), ("360M", 2000, 5)]:
        arguments = {"pretrained": f"org/Lm2-{size}-it", "revision": f"step{step}"}
        record(tmp_path, TASK, right, model_args=arguments)
    board = arrange(load_runs([tmp_path]))

    def lines(name):
        found = find_curve(board, name, EXACT_MATCH).panels["scan_length"].values()
        return sorted([(x, one.value) for x, one in points] for points in found)

    assert lines("step") == [[(2000, 0.25)], [(2000, 0.5), (16000, 1)]]
    assert lines("size") == [[(360e6, 0.25), (1.7e9, 0.5)], [(1.7e9, 1)]]
    report(tmp_path, "--curve", "size", "--curve", "tokens")
    assert ">360M<" in (tmp_path / "plots/exact_match_against_parameters.svg").read_text()
    assert (tmp_path / "plots/exact_match_against_prompt_tokens.pdf").exists()
    assert main(["report", str(tmp_path), "--curve", "k"]) == 2
    assert "no run has the option k" in capsys.readouterr().err


def test_a_closed_pipe_costs_neither_the_files_nor_the_gate(tmp_path):
    record(tmp_path, TASK, 5)
    mc2 = Path(sys.executable).with_name("mc2")
    command = [mc2, "report", tmp_path, "--csv", tmp_path / "t.csv", "--fail-under", "0.9"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b"mc2: m, random, scan_length: 0.25 is under 0.9.\n"
    assert process.returncode == 1
    assert (tmp_path / "t.csv").exists()
