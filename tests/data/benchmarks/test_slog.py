"""No test item of SLOG may be written here, or reach a message. Sentences below are made up."""

from collections import Counter

import pytest

from mc2_tasks import is_correct
from mc2_tasks.cli import main
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.data.benchmarks.slog import CATEGORIES
from tests.lm import evaluate

GOLD = "see ( agent = * owl , ccomp = fly ( agent = Zed , theme = ? ) )"


@pytest.mark.parametrize(
    ("reply", "correct"),
    [
        ("SEE(ccomp=fly(theme=?,agent=zed),agent=*owl)", True),
        (GOLD.replace("* ", ""), False),
        (GOLD.replace("agent = Zed , theme = ?", "theme = Zed , agent = ?"), False),
        (GOLD.replace("* owl", "* owl , agent = * owl"), False),
        ("a ( b = " * 1000 + "c" + " )" * 1000, False),
    ],
)
def test_only_case_spacing_and_the_order_of_roles_are_free(reply, correct):
    assert is_correct("slog", reply, GOLD) is correct


def test_the_categories_hold_all_17_cases(real_data):
    counts = Counter(one.case for one in all_splits()["slog"].test_examples())
    assert counts == {case: 1000 for cases in CATEGORIES.values() for case in cases}
    assert len(counts) == 17


def test_test_items_reach_the_disk_only_by_an_export(
    real_data, halving, cache_folder, tmp_path, caplog
):
    results = evaluate("mc2_slog", {"matcher": "bm25"}, limit=5)
    cached = b"".join(path.read_bytes() for path in cache_folder.glob("*.sqlite"))
    words = {word for one in results["samples"]["mc2_slog"] for word in one["doc"]["input"].split()}
    assert cached
    assert not sum(f'"{word}"'.encode() in cached for word in words)
    assert "do not publish" not in caplog.text
    main(["select", "mc2_slog", "--matcher=bm25", "--limit=1", f"-o={tmp_path}"])
    assert "do not publish" in caplog.text
