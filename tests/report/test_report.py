"""`mc2 report` on files that lm-eval's own tracker wrote."""

import csv
import json
import re
import shutil
import subprocess

import pytest
from lm_eval.loggers import EvaluationTracker

from mc2_tasks.cli import main
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.data.benchmarks.cogs import CATEGORIES
from mc2_tasks.report.render.plots import _binned
from tests.data.augment.test_subs import LARGE_TEXAN_CITIES, big
from tests.harness.test_api_models import run as run_api
from tests.lm import ScriptedModel
from tests.report.runs import record, report, save
from tests.support import reference, write_jsonl

pytestmark = pytest.mark.slow

RANDOM, COVER = "mc2_scan_length_random", "mc2_scan_length_cover"
NASTY = '=1+1 <img src=x onerror="document.title=1"> |[a](b) $x^$'


def test_table_and_paired_test_in_every_format(tmp_path, capsys):
    record(tmp_path, RANDOM, 4)
    record(tmp_path, COVER, 10, limit=None, samples={COVER: [*range(10), *range(19, 9, -1)]})
    files = {name: tmp_path / f"out.{name}" for name in ("markdown", "csv", "html")}
    random, cover = report(tmp_path, *(f"--{name}={path}" for name, path in files.items()))["cells"]

    printed = capsys.readouterr().out
    assert re.search(r"1 +cover +50.0 \(29.9-70.1\)", printed)
    assert "| 2 | random | 20.0 (8.1-41.6) |" in files["markdown"].read_text()
    assert cover["against"] == [
        {"setting": "random", "difference": 0.3, "wins": 6, "losses": 0, "p_value": 2 / 64}
    ]
    assert random["against"] == []
    items = all_splits()["scan_length"].test_examples()[:20]
    shots = (
        sum(len(all_splits()["scan_length"].benchmark.primitives(item.input)) for item in items)
        / 20
    )
    assert (cover["shots"], cover["well_formed"]) == (shots, 1)
    lines = list(csv.DictReader(files["csv"].read_text().splitlines()))
    assert [line["p against random"] for line in lines] == ["", "0.03125"]
    assert "sk-hush" not in printed + "".join(path.read_text() for path in files.values())

    random, cover = report(tmp_path, "--against", "cover")["cells"]
    assert (random["against"][0]["difference"], cover["against"]) == (-0.3, [])


def test_whatever_differs_makes_a_row_and_only_like_runs_are_paired(tmp_path):
    variants = [
        {},
        {"num_fewshot": 2},
        {"fewshot_random_seed": 7},
        {"apply_chat_template": True},
        {"system_instruction": "Be brief."},
        {"gen_kwargs": {"max_gen_toks": 9}},
        {"options": {"instruction": "Go."}},
        {"model": "other"},
        {"limit": 10},
    ]
    for flags in variants:
        record(tmp_path, RANDOM, 4, **flags)
    record(tmp_path, COVER, 10)
    cells = report(tmp_path)["cells"]
    assert len({(cell["model"], cell["setting"], cell["split"]) for cell in cells}) == 10
    assert {"random shots=2", "random chat=multi-turn", "random max_gen_toks=9"} < {
        cell["setting"] for cell in cells
    }
    pairs = [(cell["setting"], one["setting"]) for cell in cells for one in cell["against"]]
    assert pairs == [("random seed=7", "random"), ("cover", "random"), ("cover", "random seed=7")]


def test_arguments_that_a_models_rows_share_are_given_once(tmp_path):
    for dtype in ("float32", "bfloat16"):
        record(tmp_path, RANDOM, 4, model_args={"model": "m", "max_length": 4096, "dtype": dtype})
    figures = report(tmp_path)
    assert [c["setting"] for c in figures["cells"]] == [
        "random dtype=bfloat16",
        "random dtype=float32",
    ]
    assert figures["notes"] == ["m was run with backend=ScriptedModel max_length=4096."]


def test_of_true_repeats_the_newest_counts(tmp_path):
    record(tmp_path / "b", RANDOM, 4)
    record(tmp_path / "a", RANDOM, 8, batch_size=4)
    figures = report(tmp_path)
    assert [cell["exact_match"] for cell in figures["cells"]] == [0.4]
    assert "run 2 times; the newest counts" in figures["notes"][1]


def test_without_sample_logs_it_says_what_it_cannot_compute(tmp_path):
    record(tmp_path, f"{RANDOM},{COVER}", 24, log_samples=False)
    figures = report(tmp_path, "--html", str(tmp_path / "page.html"))
    assert [(c["exact_match"], c["shots"], c["against"]) for c in figures["cells"]] == [
        (1, None, []),
        (0.2, None, []),
    ]
    assert "2 of 2 cells have no sample log, and so no paired test" in figures["notes"][1]


def test_a_chat_apis_logs_are_read(tmp_path):
    tracker = EvaluationTracker(output_path=str(tmp_path))
    flags = {"apply_chat_template": True, "evaluation_tracker": tracker}
    results, bodies = run_api("local-chat-completions", "@", **flags)
    save(results, tracker)
    (cell,) = report(tmp_path)["cells"]
    assert (cell["model"], cell["setting"]) == ("fake", "random chat=multi-turn")
    assert cell["shots"] == pytest.approx(
        sum(len(body["messages"]) // 2 - 1 for body in bodies) / 3
    )


def test_cogs_is_broken_down(real_data, tmp_path):
    sections = json.loads(reference("cogs_case_groups.json").read_text())
    for number, cases in enumerate(CATEGORIES.values(), 1):
        assert set(cases) == {c for c, section in sections.items() if section[:3] == f"3.{number}"}
    record(tmp_path, "mc2_cogs_random", 30, limit=100)
    parts = report(tmp_path)["cells"][0]["breakdown"]
    for level, size in (
        ([p for p in parts if not p["case"]], 5),
        ([p for p in parts if p["case"]], 21),
    ):
        assert len(level) == size
        assert [sum(part[count] for part in level) for count in ("right", "items")] == [30, 100]


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("results_*", lambda text: text[:200]),
        ("results_*", lambda text: "[]"),
        ("results_*", lambda text: text.replace('"format": 1', '"format": 2')),
        ("samples_*", lambda text: text[:-200]),
        ("samples_*", lambda text: text.partition("\n")[2]),
        ("samples_*", lambda text: text + "{}"),
    ],
)
def test_a_broken_file_is_named_and_the_rest_reported(pattern, damage, tmp_path, capsys):
    record(tmp_path / "good", COVER, 10)
    record(tmp_path / "bad", RANDOM, 4)
    (file,) = (tmp_path / "bad").rglob(pattern)
    file.write_text(damage(file.read_text()))
    assert main(["report", str(tmp_path)]) == 3
    printed = capsys.readouterr()
    assert str(file) in printed.err
    assert "50.0" in printed.out


def test_gate(tmp_path, capsys):
    def status(folder, *flags):
        return main(["report", folder, "--baseline", baseline, *flags])

    baseline = record(tmp_path / "before", RANDOM, 15)
    worse = record(tmp_path / "worse", RANDOM, 10, model="next checkpoint")  # p = 1/32
    assert status(record(tmp_path / "noise", RANDOM, 11)) == 0  # p = 1/16
    assert [status(worse), status(worse, "--min-drop=0.25"), status(worse, "--min-drop=0.3")] == [
        1,
        1,
        0,
    ]
    assert "dropped 25.0 points" in capsys.readouterr().err
    same = record(tmp_path / "same", RANDOM, 15)
    assert [status(same, f"--fail-under={floor}") for floor in (0.75, 0.76)] == [0, 1]
    assert status(record(tmp_path / "fewer", RANDOM, 10, limit=10)) == 3
    assert status(record(tmp_path / "unlogged", RANDOM, 15, log_samples=False)) == 3

    record(baseline, COVER, 15)
    capsys.readouterr()
    assert status(str(tmp_path / "noise")) == 3
    assert "m, cover, scan_length: missing" in capsys.readouterr().err
    # With two cells to test, Holm's correction doubles the smaller p.
    assert status(record(worse, COVER, 15, model="next checkpoint")) == 0


def test_the_gate_finds_a_cell_whatever_runs_stand_beside_it(tmp_path, capsys):
    alone = record(tmp_path / "alone", RANDOM, 15, num_fewshot=0)
    among_others = record(shutil.copytree(alone, tmp_path / "among others"), RANDOM, 15)
    assert main(["report", among_others, "--baseline", alone]) == 3
    (complaint,) = capsys.readouterr().err.strip().split("mc2: m, ")[1:]
    assert complaint.startswith("random, scan_length: not compared")


def test_an_augmented_run_is_paired_only_with_runs_on_its_training_set(tmp_path):
    def run(noun, right, augment, trees=True):
        rows = [LARGE_TEXAN_CITIES, big(noun) if trees else big(noun) | {"gold_spans": []}]
        options = {"train": write_jsonl(tmp_path / "train.jsonl", rows), "augment": augment}
        record(tmp_path / "results", "mc2_custom_random", right, options=options | {"test": test})
        cells = report(tmp_path / "results")["cells"]
        return len(cells), sorted(one["wins"] for cell in cells for one in cell["against"])

    test = write_jsonl(tmp_path / "test.jsonl", map(big, ["hill", "town", "state"]))
    run("river", 1, "none")
    assert run("lake", 1, "subs") == (2, [])
    assert run("river", 3, "subs") == (3, [2])
    assert run("lake", 0, "none") == (4, [1, 2])
    # Without its tree the set does not grow. That is no repeat, and the run that grew moves aside.
    assert run("lake", 3, "subs", trees=False) == (5, [2, 3])


def test_a_common_length_does_not_swallow_the_rare_ones_before_it():
    marks = [(2, True)] * 5 + [(8, False)] * 45 + [(9, True), (9, False)] * 25
    assert _binned(marks) == ([2, 8, 9], [1, 0, 0.5])


def test_mistakes(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == main(["report", str(tmp_path / "no")]) == 2
    assert main(["report", record(tmp_path, RANDOM, 1), "--against", "rnd"]) == 2
    with pytest.raises(SystemExit):
        main(["report", str(tmp_path), "--fail-under", "80"])
    printed = capsys.readouterr().err
    for message in ("no results of mc2 tasks", "does not exist", "have only random", "80% is 0.8"):
        assert message in printed


@pytest.fixture
def nasty(tmp_path):
    record(tmp_path, RANDOM, 18, model=NASTY, wrong=f"</pre><script>alert(1)</script>{NASTY}")
    record(tmp_path, RANDOM, 20)
    report(tmp_path, *(f"--{name}={tmp_path}/out.{name}" for name in ("markdown", "csv", "html")))
    return tmp_path


def test_names_stay_text_in_markdown_and_csv(nasty):
    escaped = r'| =1+1 \<img src=x onerror="document.title=1"\> \|\[a\](b) \$x^\$ | random |'
    assert escaped in (nasty / "out.markdown").read_text()
    assert (
        next(csv.DictReader((nasty / "out.csv").read_text().splitlines()))["model"] == f"'{NASTY}"
    )


def test_latex_compiles_with_any_name(nasty):
    record(nasty, RANDOM, 9, model="[a]_b & 5% #{\\input{x}} ~ é 中 \U0001f600 --")
    report(nasty, f"--latex={nasty}/tables.tex", f"--plots={nasty}/plots")
    text = (nasty / "tables.tex").read_text()
    assert r"{}[a]\_b \& 5\% \#\{\textbackslash{}input\{x\}\} \textasciitilde{} é [U+4E2D]" in text
    assert (nasty / "plots/exact_match_by_setting.pdf").read_bytes().startswith(b"%PDF")
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex to compile it")
    (nasty / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{tables}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=nasty, check=True, timeout=60)


def test_rows_that_people_can_read(tmp_path):
    for port in (1, 2):
        arguments = {"model": "m", "base_url": f"http://localhost:{port}"}
        flags = {"system_instruction": "/no_think", "options": {"label": f"Q{port} on Ollama"}}
        record(tmp_path, RANDOM, 4, model_args=arguments, **flags)
    figures = report(tmp_path)
    assert [(cell["model"], cell["setting"]) for cell in figures["cells"]] == [
        (f"Q{port} on Ollama", "random system='/no_think'") for port in (1, 2)
    ]
    assert figures["notes"][0] == (
        "Q1 on Ollama was run with backend=ScriptedModel base_url=http://localhost:1 name=m."
    )


def test_what_a_chat_api_hides_is_not_claimed_and_prompts_are_sized_alike(tmp_path):
    tracker = EvaluationTracker(output_path=str(tmp_path))
    flags = {"apply_chat_template": True, "evaluation_tracker": tracker}
    save(run_api("local-chat-completions", "", **flags)[0], tracker)
    replies = iter(["<think>Hm</think>{}", "<think>\n</think>{}", "<think>Hm"])
    model = ScriptedModel(lambda doc: next(replies).format(doc["target"]))
    record(tmp_path, "mc2_scan_add_jump_random", 0, lm=model, limit=3, apply_chat_template=True)
    figures = report(tmp_path)
    served, local = figures["cells"]
    assert (served["thought"], served["cut_off"], served["no_answer"]) == (None, 1, 0)
    assert (local["thought"], local["cut_off"]) == (2 / 3, 1 / 3)
    assert served["prompt_characters"] == local["prompt_characters"]
    assert "100% of its replies were cut off" in "".join(figures["notes"])


@pytest.mark.parametrize("log_samples", [True, False])
def test_a_score_with_many_unfinished_thoughts_gets_no_rank_and_no_pass(log_samples, tmp_path):
    for model, count in {"a": 0, "b": 1, "cut": 2}.items():
        logged = {"log_samples": log_samples or model != "cut", "num_fewshot": 0}
        record(tmp_path, RANDOM, 40 - count, model, "<think>Hm", limit=40, **logged)
    (ranking,) = report(tmp_path)["rankings"]
    assert [one["rank"] for one in ranking["standings"]] == [1, 1, None]
    assert ranking["left_out"] == {"cut": "5% of its replies were cut off or end inside thinking"}
    gate = ["report", str(tmp_path), "--fail-under=0.5"]
    assert [main(gate), main([*gate, "--models=a,b"])] == [3, 0]


def test_a_reply_with_text_but_no_answer_is_not_blamed_on_hidden_thinking(tmp_path):
    tracker = EvaluationTracker(output_path=str(tmp_path))
    flags = {"apply_chat_template": True, "evaluation_tracker": tracker}
    save(run_api("local-chat-completions", "I cannot say.", **flags)[0], tracker)
    figures = report(tmp_path)
    assert figures["cells"][0]["no_answer"] == 1
    assert "were cut off" not in "".join(figures["notes"])
