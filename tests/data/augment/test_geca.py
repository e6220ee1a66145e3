import tracemalloc

import pytest

from mc2_tasks import Example
from mc2_tasks.cli import main
from mc2_tasks.data.augment import geca
from mc2_tasks.data.augment.augment import augment
from mc2_tasks.data.benchmarks import all_splits
from tests.lm import evaluate, signature
from tests.report.runs import record, report
from tests.support import forbid, read_jsonl, write_jsonl

ROWS = [
    {"input": "rivers in new york", "target": "river(loc('new york'))"},
    {"input": "rivers in ohio", "target": "river(loc('ohio'))"},
    {"input": "how big is ohio", "target": "size('ohio')"},
]


def test_a_fragment_goes_into_its_partners_other_templates_whatever_the_order(tmp_path):
    written = []
    for rows in (ROWS, ROWS[::-1]):
        train, output = write_jsonl(tmp_path / "train.jsonl", rows), tmp_path / "out.jsonl"
        assert (
            main(["augment", "mc2_custom", "--augment=geca", "--train", train, f"-o={output}"]) == 0
        )
        written.append(read_jsonl(output)[len(ROWS) :])
    assert written == [[{"input": "how big is new york", "target": "size('new york')"}]] * 2


def test_it_makes_every_command_with_jump_and_no_wrong_row():
    split = all_splits()["scan_add_jump"]
    assert set(augment(split, "geca").new) == set(split.test_examples())


def test_the_pool_is_made_once_and_holds_no_test_input(tmp_path, monkeypatch, caplog):
    tests = [{"input": "How big is New York?", "target": "size('ohio')"}]
    options = {
        name: write_jsonl(tmp_path / f"{name}.jsonl", rows)
        for name, rows in {"train": ROWS, "test": tests}.items()
    } | {"augment": "geca", "k": 3}
    how = signature(evaluate("mc2_custom_random", options), "mc2_custom_random")["how"]
    assert "GECA adds 0 rows to the pool's 3, leaving out 1" in caplog.text
    assert "|augment:geca|" in how

    forbid(monkeypatch, "mc2_tasks.data.augment.augment.geca_swaps")
    record(tmp_path / "results", "mc2_custom_cover", 1, options=options)
    (cell,) = report(tmp_path / "results")["cells"]
    assert (cell["gold_shown"], cell["on_the_rest"]) == (1, None)


@pytest.mark.parametrize("limit", ["MAX_TOKENS", "MAX_FRAGMENTS", "MAX_PAIRS"])
def test_a_set_past_a_limit_is_refused(limit, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(geca, limit, 3)
    train = write_jsonl(tmp_path / "train.jsonl", ROWS)
    assert (
        main(["augment", "mc2_custom", "--augment=geca", "--train", train, f"-o={tmp_path}/o"]) == 2
    )
    assert "too large for GECA" in capsys.readouterr().err


def test_memory_does_not_grow_with_the_length_of_templates():
    long = Example("a b", " ".join(f"w{number}" for number in range(100)))
    tracemalloc.start()
    geca.geca_swaps([long], span_tokens=4)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10e6  # 80,000 templates of 400 bytes each would take 40 MB
