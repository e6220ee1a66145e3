"""The report's first paragraphs, and a paper's main table."""

import re
import shutil
import subprocess

import pytest

from mc2_tasks.report.statistics.intervals import show_p
from mc2_tasks.results.metrics import BITS, EXACT_MATCH
from tests.report.runs import record, record_bits, report

pytestmark = pytest.mark.slow

RIGHT = {  # of 40 items, under random and under cover
    "big_1": (20, 38),
    "middle": (10, 30),
    "odd": (16, 4),
}


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MC2_CACHE_DIR", str(folder / "cache"))
        for model, scores in RIGHT.items():
            for method, right in zip(("random", "cover"), scores, strict=True):
                for split, more in (("length", 0), ("add_jump", 2)):
                    record(folder, f"mc2_scan_{split}_{method}", right + more, model, limit=40)
    return folder


def test_the_answer_comes_first_and_then_its_exceptions(board, capsys):
    report(board)
    paragraphs = [" ".join(text.split()) for text in capsys.readouterr().out.strip().split("\n\n")]
    assert paragraphs[0].startswith("Averaged over 2 settings, the best model is big_1.")
    assert paragraphs[1].startswith("Averaged over 3 models, the best setting is cover.")
    assert paragraphs[2] == "No model scores higher than big_1 with any one setting."
    assert re.search(
        r"With odd, random is ahead by 30.0 points \(p = .*\), which is significant", paragraphs[3]
    )
    assert paragraphs[4].startswith("Models, each averaged over 2 settings.")
    assert not re.search("headline|corrected p|real", str(paragraphs))


def test_no_score_is_printed_twice(tmp_path, capsys):
    record_bits(tmp_path, "mc2_scan_length_random", [0.777] * 20)
    record_bits(tmp_path, "mc2_scan_length_cover", [0.111] * 20)
    report(tmp_path)
    assert capsys.readouterr().out.count("0.777 (") == 1


def test_rounding_never_contradicts_the_words():
    assert list(map(show_p, (0.04996, 0.0501, 0.012345))) == ["0.04996", "0.05", "0.012"]
    assert (EXACT_MATCH.show_gap(0.0003), BITS.show_gap(1e-4)) == (
        "less than 0.1 points",
        "less than 0.001",
    )


def test_markdown_opens_with_the_papers_table(board, tmp_path):
    report(board, f"--markdown={tmp_path}/a.md")
    text = (tmp_path / "a.md").read_text()
    header, _, *rows = re.findall(r"^\|.*", text, re.MULTILINE)[:8]
    assert header == "| Model | Method | scan_length | scan_add_jump | Mean |"
    assert rows[:2] == [
        "| big_1 | random | 50.0 | 55.0 | 52.5 |",
        "|  | cover | **95.0**† | **100.0**† | **97.5**† |",
    ]
    assert rows[4:] == [
        "| odd | random | **40.0** | **45.0** | **42.5** |",
        "|  | cover | 10.0 | 15.0 | 12.5 |",
    ]
    for fact in (
        "40 items of scan_length",
        "task version 2",
        "run with lm-eval",
        "greedy",
        "seed 1234",
        "Holm",
    ):
        assert fact in text.partition("**Method.**")[2].partition("\n")[0]
    assert text.count("the best model is") == 1
    report(board, f"--markdown={tmp_path}/a.md", "--against=cover")
    assert "| odd | random | **40.0**† |" in (tmp_path / "a.md").read_text()


def test_latex_opens_with_it_too_and_compiles(board, tmp_path):
    report(board, f"--latex={tmp_path}/a.tex")
    first = (tmp_path / "a.tex").read_text().partition(r"\end{table}")[0]
    assert (first.count(r"\midrule"), first.count(r"\textbf{97.5}$^\dagger$")) == (3, 1)
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    paper = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    paper += r"\begin{document}\input{a}\end{document}"
    subprocess.run(
        ["pdflatex", "-halt-on-error", paper], cwd=tmp_path, check=True, capture_output=True
    )
