import csv
import gzip
import json
import math
import random
import subprocess
import sys

import pyarrow
import pyarrow.parquet
import pytest

from mc2_tasks import is_correct
from mc2_tasks.cli import main
from mc2_tasks.core.errors import UserError
from mc2_tasks.data.augment.augment import augment, augmented_split
from mc2_tasks.data.benchmarks import all_splits, scan
from tests.lm import evaluate, manager, prompts, signature
from tests.support import read_jsonl, reference, write_jsonl

pytestmark = pytest.mark.slow


def row(text, program, *spans):
    tree = [{"span": [first, last], "type": label} for first, last, label in spans]
    return {"input": text, "target": program, "gold_spans": tree}


def big(noun):
    spans = (0, 2, "span"), (1, 2, "span"), (1, 1, "big"), (2, 2, noun)
    return row(f"find big {noun}", f"big({noun}(all))", *spans)


LARGE_TEXAN_CITIES = row(
    "list large cities in texas",
    "answer(big(city(loc(id('texas')))))",
    *[(0, 4, "span"), (1, 4, "span"), (1, 1, "big"), (2, 4, "span"), (2, 2, "city")],
    *[(3, 4, "span"), (3, 3, "loc"), (4, 4, "id#'texas'")],
)
LAKES_FIRST = row("lakes huge", "big(lake(all))", (0, 1, "span"), (0, 0, "lake"), (1, 1, "big"))


@pytest.fixture
def run(tmp_path):
    """The new rows that `mc2 augment` writes for these."""

    def new_rows(rows, *flags, file=None):
        train = file or write_jsonl(tmp_path / "train.jsonl", rows)
        output = tmp_path / "out.jsonl"
        assert main(["augment", "mc2_custom", f"--train={train}", f"-o={output}", *flags]) == 0
        written = [(one["input"], one["target"]) for one in read_jsonl(output)]
        assert set(written[: len(rows)]) == {(one["input"], one["target"]) for one in rows}
        return written[len(rows) :]

    return new_rows


def test_the_host_keeps_its_words_for_the_predicate_and_takes_the_argument(run):
    assert set(run([big("rivers"), LARGE_TEXAN_CITIES, LAKES_FIRST])) == {
        ("find big cities in texas", "big(city(loc(id('texas'))))"),
        ("list large rivers", "answer(big(rivers(all)))"),
    }  # `lakes` stands on a side where the others have no words, and the other way round


def test_a_call_with_no_words_of_its_own_is_not_given_away(run):
    unsaid = big("lakes") | {"target": "big(lakes(loc(id('ohio'))))"}
    assert run([big("rivers"), unsaid]) == []


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"input": "big lakes"}, "[0, 2] is not a range within its 2 words"),
        (row("a b c", "f(g)", (0, 1, "span"), (1, 2, "span")), "[0, 1] crosses the span [1, 2]"),
        ({"target": "big(ponds(all))"}, "labelled 'lakes', which its target lacks"),
        ({"target": "big(lakes(all)"}, "its target is not calls"),
        ({"target": "big(" * 500 + "lakes" + ")" * 500}, "at most 100 deep"),
        ({"gold_spans": [{"span": [0], "type": "span"}]}, "is not a list of"),
        ({"gold_spans": "0-2"}, "is not a list of"),
        *((row("a b c", "f(g)", (0, end, "span")), "is not a list of") for end in (1.5, math.inf)),
    ],
)
def test_a_faulty_tree_is_named_and_its_row_kept_but_not_swapped(damage, cause, run, capsys):
    assert len(run([big("rivers"), big("lakes") | damage, LARGE_TEXAN_CITIES])) == 2
    printed = capsys.readouterr()
    assert "train.jsonl, line 2" in printed.err
    assert cause in printed.err
    assert "1 rows have a faulty tree" in printed.out


def test_trees_are_read_from_every_format(run, tmp_path):
    rows = [big("rivers"), LARGE_TEXAN_CITIES, {"input": "no tree", "target": "x"}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "t.parquet")
    with (tmp_path / "t.csv").open("w", encoding="utf-8-sig", newline="") as file:
        cells = ([r["input"], r["target"], json.dumps(r.get("gold_spans"))] for r in rows)
        csv.writer(file, delimiter=";").writerows([["Input", "Target", " Gold_Spans"], *cells])
    assert run(rows, file=tmp_path / "t.csv") == run(rows, file=tmp_path / "t.parquet") == run(rows)
    assert len(run(rows)) == 2
    loose = row(
        "find big rivers", "big(rivers(all))", (1.0, 2, "span"), (1, 1, " big"), (2, 2.0, "rivers")
    )
    assert run([loose, *rows[1:]]) == run(rows)


def test_the_cap_takes_a_seeded_sample_whatever_the_order_of_the_file(run, capsys):
    rows = [big(f"n{number}") | {"input": f"v{number} big n{number}"} for number in range(2000)]
    sample = run(rows, "--max-rows=50")  # of four million
    assert len(set(sample)) == 50
    assert "capped by --max-rows 50" in capsys.readouterr().out
    assert run(random.Random(0).sample(rows, len(rows)), "--max-rows=50") == sample
    assert run(rows, "--max-rows=50", "--seed=1") != sample


def test_geoquery_against_the_authors_rows(real_data):
    made = augment(all_splits()["geoquery_funql"], "subs")
    ours = {(one.input, one.target.replace("'", "")) for one in (*made.train, *made.new)}
    with gzip.open(reference("subs_geoquery_template.tsv.gz"), "rt") as file:
        theirs = {tuple(line.rstrip("\n").split("\t")) for line in file}
    assert len(ours & theirs) > 0.96 * max(len(ours), len(theirs))
    assert len(made.faults) == 10
    for program in {one.target for one in made.new}:
        assert is_correct("geoquery_funql", program, program)


def test_a_benchmarks_faulty_trees_are_counted_but_not_named(real_data, tmp_path, capsys):
    assert main(["augment", "mc2_geoquery_funql", "--max-rows=1", "-o", f"{tmp_path}/x"]) == 0
    printed = capsys.readouterr()
    assert "10 rows have a faulty tree" in printed.out
    assert printed.err == ""


def test_scan_rows_are_right_by_the_published_grammar(real_data):
    made = augment(all_splits()["scan_right"], "subs")
    assert len(made.train) + len(made.new) == 20_460
    with gzip.open(reference("scan_all.txt.gz"), "rt") as file:
        actions = dict(line[4:].replace("I_TURN_", "").split(" OUT: ") for line in file)
    for new in made.new:
        assert new.target == scan.targets()[new.input]
        assert scan.expand(new.target) == actions[new.input].replace("I_", "").split()


@pytest.mark.parametrize(("name", "dropped"), [("scan_right", 4188), ("geoquery_funql", 92)])
def test_the_pool_gains_no_test_input(name, dropped, real_data, caplog):
    split = all_splits()[name]
    pool = augmented_split(split, "subs").pool()
    assert set(split.pool().examples) < set(pool.examples)
    added = set(pool.inputs) - set(split.pool().inputs)
    tested = {pool.primitives_of(item.input) for item in split.test_examples()}
    assert not tested & set(map(pool.primitives_of, added))
    assert f"leaving out {dropped} with" in caplog.text


def test_the_option_changes_the_prompts_and_the_signature(tmp_path):
    test = [{"input": text, "target": "x"} for text in ("list the large rivers", "cities in texas")]
    options = {
        "train": write_jsonl(tmp_path / "train.jsonl", [big("rivers"), LARGE_TEXAN_CITIES]),
        "test": write_jsonl(tmp_path / "test.jsonl", test),
    }
    task = "mc2_custom_random"
    plain, grown = (evaluate(task, options | {"augment": value}) for value in (None, "subs"))
    for prompt in prompts(grown, task).values():
        assert "Input: find big cities in texas" in prompt
        assert "Input: list large rivers" not in prompt
    assert signature(grown, task)["tested"] == signature(plain, task)["tested"]
    assert "augment:subs" in signature(grown, task)["how"]
    assert "augment" not in signature(plain, task)["how"]


@pytest.mark.parametrize("task", ["mc2_cogs", "mc2_geoquery_sql_cover", "mc2_custom"])
def test_a_split_without_trees_refuses(task, own_data):
    with pytest.raises(UserError, match="needs span trees"):
        manager(own_data | {"augment": "subs"}).load(task)


def test_the_input_file_is_never_overwritten(tmp_path, capsys):
    train = write_jsonl(tmp_path / "train.jsonl", [big("rivers")])
    assert main(["augment", "mc2_custom", "--train", train, "-o", train]) == 2
    assert read_jsonl(train) == [big("rivers")]


def test_mc2_imports_neither_companion(tmp_path):
    script = (
        "import sys; from mc2_tasks.cli import main;"
        "assert not main(['select', 'mc2_scan_right_random', '--limit=1', '-o', sys.argv[1]]);"
        "assert not {'mc2_tasks.data.augment', 'mc2_tasks.experiments.seqzero.parser'}"
        " & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
