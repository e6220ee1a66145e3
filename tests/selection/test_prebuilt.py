"""The selections that ship are a cache: they equal what is computed, and serve nothing else."""

import lzma
import re

import pytest

from mc2_tasks.cli import main
from mc2_tasks.core.examples import Example
from mc2_tasks.core.options import parse_options
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.selection import prebuilt
from mc2_tasks.selection.matchers.vector import VectorMatcher
from mc2_tasks.tasks.catalogue import Catalogue, load_plans
from tests.lm import evaluate, prompts, signature
from tests.support import SMALL_ENCODER, forbid, scan_rows, write_rows

pytestmark = pytest.mark.slow

NOT_AT_HAND = {"cfq_mcd2", "cfq_mcd3"}
LOADING = "mc2_tasks.selection.models.model.HelperModel.loading"


def plan_of(task, shots=1, **options):
    return load_plans(Catalogue(parse_options(options)), [task], shots)[0]


def test_every_file_was_built_by_todays_selection_code():
    for path in prebuilt.files():
        expected = prebuilt.key(prebuilt.read(path)["decided_by"])
        assert path.name.split(".")[2] == expected, "run `make prebuilt`"


def test_the_files_are_small_and_hold_no_text():
    assert sum(path.stat().st_size for path in prebuilt.files()) < 1_000_000
    for path in prebuilt.files():
        columns = lzma.decompress(path.read_bytes()).decode().partition('"columns"')[2]
        assert set(re.findall(r"[g-z]+", columns.lower())) == {"null"}


@pytest.mark.parametrize("split", sorted(all_splits().keys() - NOT_AT_HAND))
def test_every_default_item_is_prebuilt(split, real_data, monkeypatch):
    forbid(monkeypatch, LOADING)
    for suffix in ("", "_cm", "_global"):
        plan = plan_of(f"mc2_{split}{suffix}")
        plan.select(plan.items)
        assert plan.demonstrations.engine.counts["prebuilt"] > 100
        assert plan.demonstrations.engine.counts["computed"] == 0


def test_the_real_helper_models_choose_the_same(real_data):
    tasks = "mc2_geoquery_tmcd1,mc2_geoquery_tmcd1_cm,mc2_geoquery_tmcd1_global"
    shipped, computed = (evaluate(tasks, {"prebuilt": flag}, limit=12) for flag in (True, False))
    for task in tasks.split(","):
        assert prompts(shipped, task) == prompts(computed, task)
        assert signature(shipped, task) == signature(computed, task)


def test_a_run_needs_no_hub_and_computes_nothing(monkeypatch, caplog):
    forbid(monkeypatch, LOADING)
    forbid(monkeypatch, "socket.socket.connect")
    assert len(prompts(evaluate("mc2_scan_add_jump"), "mc2_scan_add_jump")) == 1000
    assert "were computed" not in caplog.text


@pytest.mark.parametrize(
    "changed",
    [
        {"prebuilt": False},
        {"visit": "dfs"},
        {"precision": "bfloat16"},
        {"part": "dev"},
        {"shots": 2},
    ],
    ids=str,
)
def test_any_other_setting_is_computed(changed, monkeypatch):
    forbid(monkeypatch, LOADING)
    plan = plan_of("mc2_scan_add_jump", **changed)
    with pytest.raises(AssertionError, match="loading was called"):
        plan.select(plan.items[:3])


def test_other_selection_code_is_served_nothing(monkeypatch):
    plan = plan_of("mc2_scan_add_jump")
    forbid(monkeypatch, LOADING)
    monkeypatch.setattr(prebuilt, "CHOICES_VERSION", prebuilt.CHOICES_VERSION + 1)
    with pytest.raises(AssertionError, match="loading was called"):
        plan.select(plan.items[:3])


def test_only_examples_that_can_be_chosen_are_encoded(tmp_path, monkeypatch):
    rows = [row for row in scan_rows(400) if "and" not in row.input.split()]
    others = [Example(f"word{number}", "WALK") for number in range(50)]
    options = {
        "train": write_rows(tmp_path / "train.jsonl", rows + others),
        "test": write_rows(tmp_path / "test.jsonl", [Example("look after run", "RUN LOOK")]),
        "embedding_model": SMALL_ENCODER,
    }

    def selection(cache):
        monkeypatch.setenv("MC2_CACHE_DIR", str(tmp_path / cache))
        plan = plan_of("mc2_custom_global", **options)
        return plan.prompt(plan.items[0]).prompt, plan.demonstrations.engine._matcher._wanted.sum()

    prompt, encoded = selection("narrow")
    monkeypatch.setattr(VectorMatcher, "narrow", lambda *_: None)
    assert selection("whole") == (prompt, len(rows) + 50)
    assert encoded <= len(rows)


def test_the_list_shows_what_is_prebuilt(capsys):
    assert main(["list"]) == 0
    listed = capsys.readouterr().out
    assert re.search(r"mc2_scan_mcd1 .* yes ", listed)
    assert re.search(r"mc2_cfq_mcd2 .* no ", listed)
