import json
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from mc2_tasks.cli import main
from mc2_tasks.core.errors import UserError
from mc2_tasks.data.splitting import file, folder
from tests.data.splitting.rows import ROWS
from tests.lm import evaluate, signature
from tests.report.runs import record, report
from tests.support import read_jsonl, write_jsonl, write_rows

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(Path("rows.jsonl"), ROWS)


def split(command):
    return main(["split", *command.split()])


def contents(name):
    files = filter(Path.is_file, Path(name).rglob("[!.]*"))
    return {str(path.relative_to(name)): path.read_bytes() for path in files}


def every_row(name):
    return [row for path in sorted(Path(name).glob("*.jsonl")) for row in read_jsonl(path)]


def test_it_writes_four_splits_and_measures_them_again_alike(capsys):
    assert split("rows.jsonl -o out") == 0
    printed, stored = capsys.readouterr().out, json.loads(Path("out/split.json").read_text())
    assert len(contents("out")) == 15
    assert (stored["format"], stored["reading"]) == (2, "calls")
    hard = stored["splits"]["compound"]
    assert "read as: calls" in printed
    assert next(iter(hard["commonest_unseen"])) in printed
    assert "hardly harder" not in printed
    assert split("--train out/compound/train.jsonl --test out/compound/test.jsonl") == 0
    assert f"{hard['compound_divergence']:.4f}" in capsys.readouterr().out


def test_tables_and_parallel_files_give_the_same_folder():
    Path("a.nl").write_text("".join(f"{one.input}\r\n" for one in reversed(ROWS)))
    Path("a+b.cm").write_text("\ufeff" + "\n".join(one.target for one in reversed(ROWS)) + "\n\n")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(map(vars, ROWS))), "rows.parquet")
    for number, source in enumerate(["rows.jsonl", "a.nl a+b.cm", "a.nl+a+b.cm", "rows.parquet"]):
        assert split(f"{source} -o out{number} --by length") == 0
        assert contents(f"out{number}") == contents("out0")


def test_other_columns_are_kept_and_repeats_counted():
    others = {"input": "a schema", "n": 1.5, "tags": [{"a": None}, True], "odd": "\ud800"}
    rows = [{"q": one.input, "target": one.target, **others} for one in [*ROWS, ROWS[0], ROWS[0]]]
    write_jsonl(Path("wide.jsonl"), rows)
    assert split("wide.jsonl -o out --by random --input_column q --context_column input") == 0
    (first,) = [row for row in every_row("out/random") if row["input"] == ROWS[0].input]
    others["original_input"] = others.pop("input")
    assert first == {**vars(ROWS[0]), "mc2_count": 3, **others}
    results = evaluate("mc2_custom_random", options={"data": "out/random"}, limit=1)
    assert "Context: a schema" in results["samples"]["mc2_custom_random"][0]["arguments"][0][0]


def test_class_labels_get_only_a_random_split(capsys):
    write_jsonl(Path("l.jsonl"), ({"input": f"q{n}", "target": f"label{n % 9}"} for n in range(50)))
    assert split("l.jsonl -o out") == 0
    assert "class labels" in " ".join(capsys.readouterr().out.split())
    assert [path.name for path in folder.kinds_in(Path("out"))] == ["random"]
    assert split("l.jsonl -o other --by compound") == 2
    assert not Path("other").exists()


def test_it_says_when_the_compound_split_is_no_harder(capsys):
    assert split("rows.jsonl -o out --by compound --divergence 0.01") == 0
    assert "hardly harder than a random one" in capsys.readouterr().out


def test_a_reading_in_a_file(capsys):
    Path("my.py").write_text("def flat(target):\n    return target.replace(')', '').split('(')\n")
    assert split("rows.jsonl -o out --by length --reading my.py:flat") == 0
    assert "read as: flat" in capsys.readouterr().out


def test_a_folder_is_replaced_whole_or_not_at_all(monkeypatch, capsys):
    assert split("rows.jsonl -o out --by random,length") == 0
    assert split("rows.jsonl -o out --by random --seed 5") == 0
    before = contents("out")
    assert len(before) == 4
    assert split("out/random/train.jsonl -o out") == split("rows.jsonl -o .") == 2
    assert capsys.readouterr().err.count("hoose a new folder") == 2

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    assert split("rows.jsonl -o out --by length") == 2
    assert contents("out") == before
    assert not list(Path().glob(".partial*"))


def edit(path):
    Path(path).write_text(Path(path).read_text().replace("}", ', "mine": 1}', 1))


@pytest.mark.parametrize(
    "change",
    [
        lambda: edit("out/random/test.jsonl"),
        lambda: edit("out/split.json"),
        lambda: Path("out/length").symlink_to(Path("elsewhere").resolve()),
        lambda: Path("out/notes").mkdir(),
        lambda: (
            shutil.rmtree("out"),
            Path("out").mkdir(),
            Path("out/split.json").write_text("{}"),
        ),
    ],
)
def test_only_what_we_wrote_and_is_unchanged_is_replaced(change, capsys):
    Path("elsewhere").mkdir()
    assert split("rows.jsonl -o out --by random") == 0
    change()
    before = contents("out"), sorted(Path("out").iterdir())
    assert split("rows.jsonl -o out --by random --seed 5") == 2
    assert "mc2 did not write it, or it has been changed since" in capsys.readouterr().err
    assert (contents("out"), sorted(Path("out").iterdir())) == before


def test_twins_stay_on_one_side():
    twins = [replace(row, input=f"The {row.input}!") for row in ROWS]
    write_rows(Path("twins.jsonl"), [*ROWS, *twins])
    assert split("twins.jsonl -o out --by random,length") == 0
    for path in Path("out").glob("*/*.jsonl"):
        assert set(Counter(row["target"] for row in read_jsonl(path)).values()) == {2}


@pytest.mark.parametrize(("flag", "scorer"), [("", "exact"), ("--scorer text", "text")])
def test_the_folder_remembers_its_scorer(flag, scorer):
    assert split(f"rows.jsonl -o out --by random {flag}") == 0
    for options, used in (({}, scorer), ({"scorer": "sql"}, "sql")):
        results = evaluate("mc2_custom_random", {"data": "out/random", **options}, limit=1)
        assert f"|scorer:{used}|" in signature(results, "mc2_custom_random")["tested"]


def test_the_files_that_macos_leaves_are_ignored():
    assert split("rows.jsonl -o out --by random") == 0
    record("results", "mc2_custom_random", 1, options={"data": "out/random"}, limit=2)
    for path in [*Path("out").rglob("*.json*"), *Path("results").rglob("*.json*")]:
        for name in (f"._{path.name}", ".DS_Store"):
            path.with_name(name).write_bytes(b"\0\5\26\7")
    assert main(["report", "results", "--fail-under=0.1"]) == 0
    assert split("rows.jsonl -o out --by random --seed 5") == 0


def test_merged_rows_keep_all_their_columns():
    rows = [{**vars(row), "id": number} for number, row in enumerate([*ROWS, ROWS[0], ROWS[0]])]
    write_jsonl(Path("ids.jsonl"), rows)
    assert split("ids.jsonl -o out --by random") == 0
    written = every_row("out/random")
    ids = [one["id"] for row in written for one in (row, *row.get("mc2_merged", ()))]
    assert (len(written), sorted(ids)) == (len(ROWS), list(range(len(rows))))


def test_bad_rows_are_listed_together_and_can_be_skipped(capsys, caplog):
    good = Path("rows.jsonl").read_text()
    long = json.dumps({"input": "word " * 2000, "target": "f(x)"})
    Path("bad.jsonl").write_text(f'{{"input": "cut", \n{{"input": "a"}}\n7\n{long}\n{good}')
    assert split("bad.jsonl -o out --by length") == 2
    message = capsys.readouterr().err
    assert "bad rows, 4 of 204" in message
    assert all(f"line {number}: " in message for number in (1, 2, 3, 4))
    assert split("bad.jsonl -o out --by length --bad_rows skip") == 0
    assert "skipped, 4 of 204" in caplog.text
    assert split("rows.jsonl -o clean --by length") == 0
    assert contents("out") == contents("clean")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("rows.jsonl", "give FILE -o DIR"),
        ("rows.jsonl rows.jsonl -o out", "is a table"),
        ("two.txt three.txt -o out", "two.txt has 2 lines and three.txt has 3"),
        ("two.txt none.txt -o out", "none.txt cannot be read"),
        ("rows.jsonl -o out --by mcd", "--by mcd is not a kind"),
        ("rows.jsonl -o out --reading my.py:f", "no Python file my.py"),
        ("rows.jsonl -o out", "more than the limit of 100 rows"),
        ("q.tsv -o out --quoting none", "no cell can hold the delimiter"),
    ],
)
def test_mistakes(command, message, capsys, monkeypatch):
    monkeypatch.setattr(file, "MAX_ROWS", 100)
    Path("two.txt").write_text("a\nb\n")
    Path("three.txt").write_text("a\nb\nc\n")
    Path("q.tsv").write_text("input\ttarget\na\tb\tc\n")
    assert split(command) == 2
    assert message in capsys.readouterr().err


def test_the_folder_runs_and_the_report_gives_the_gap_and_the_failing_compounds(capsys):
    assert split("rows.jsonl -o toy --by random,compound") == 0
    for kind, right in (("random", 36), ("compound", 10)):
        record("runs", "mc2_custom_cover", right, options={"data": f"toy/{kind}"}, limit=None)
    record("runs", "mc2_custom_cover", 5, options={"data": "toy/random", "part": "dev"}, limit=None)
    found = report(Path("runs"), "--all")
    assert sorted(found["splits"]) == ["toy/compound", "toy/random", "toy/random part=dev"]
    cells = {cell["split"]: cell for cell in found["cells"]}
    assert cells["toy/random part=dev"]["items"] == 20
    (gap,) = found["gaps"]
    # Newcombe's interval for 10/40 less 36/40, worked by hand from Wilson's two.
    assert [gap[name] for name in ("difference", "low", "high")] == pytest.approx(
        [-0.65, -0.774, -0.450], abs=1e-3
    )
    seen, unseen, *worst = cells["toy/compound"]["by_compound"]
    stored = json.loads(Path("toy/split.json").read_text())["splits"]["compound"]
    assert unseen["items"] == round(40 * stored["with_unseen_compound"]) == 40 - seen["items"]
    assert seen["right"] + unseen["right"] == 10
    wrong = [part["items"] - part["right"] for part in worst]
    assert wrong == sorted(wrong, reverse=True)
    printed = capsys.readouterr().out
    assert "-65.0 (-77.4 to -45.0)" in printed
    assert worst[0]["case"] in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": "out"}, "Name one of its splits: out/random"),
        ({"data": "out/random", "test": "rows.jsonl"}, "data cannot go with test"),
    ],
)
def test_mistakes_in_naming_the_folder(options, message):
    assert split("rows.jsonl -o out --by random --dev-share 0") == 0
    with pytest.raises(UserError, match=message):
        evaluate("mc2_custom_random", options=options)


def test_a_folder_of_a_later_release_is_refused():
    assert split("rows.jsonl -o out --by random") == 0
    Path("out/split.json").write_text('{"format": 3}')
    with pytest.raises(UserError, match="upgrade mc2-tasks"):
        folder.origin_of(Path("out/random"))
