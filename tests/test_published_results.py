"""docs/results.md shows what `python -m studies` prints, from the runs' own scores."""

import json
import shlex
from pathlib import Path

import pytest
from filelock import FileLock

from mc2_tasks.results.signatures import read_spec
from studies.output import plot_sizes, table
from studies.runs import ITEMS, Run, Store
from studies.tables import BITS, STUDIES, Study
from studies.tasks.true_trees import by_grammar
from tests.support import ROOT, write_jsonl

PUBLISHED = Store(ROOT / "studies/scores", ROOT / "results")


def test_the_page_has_every_table_as_printed():
    page = (ROOT / "docs/results.md").read_text("utf-8")
    tables = [made for study in STUDIES.values() if (made := table(study, PUBLISHED))]
    assert tables
    for made in tables:
        assert f"\n\n{made}\n\n" in page


def test_every_kept_run_is_of_its_study_and_pairs_with_its_row():
    runs = {run.name: run for study in STUDIES.values() for run in study.runs}
    items = {}
    for path in PUBLISHED.scores.glob("*/*.json"):
        kept, run = json.loads(path.read_text("utf-8")), runs[f"{path.parent.name}/{path.stem}"]
        assert shlex.split(kept["command"]) == run.command(Path("results"))
        tested = read_spec(kept["signature"]).signed
        assert tested["items"].startswith(f"{ITEMS}@")
        if "relabel" not in tested:
            assert items.setdefault(tested["split"], tested["items"]) == tested["items"]


@pytest.fixture
def commands(monkeypatch):
    """Stands in for lm_eval, which gives `mc2_b` worse scores and is killed during `mc2_killed`."""
    tasks = []

    def lm_eval(command, check):
        tasks.append(task := command[command.index("--tasks") + 1])
        (folder := Path(command[-1]) / "model").mkdir(parents=True)
        results = {"configs": {task: {"metadata": {"mc2_signature": {}}}}}
        (folder / "results_1.json").write_text(json.dumps(results))
        if task == "mc2_killed":
            raise KeyboardInterrupt
        scores = {"mc2_b": [0.5, 0.7, 0.9]}.get(task, [0.1, 0.2, 0.3])
        samples = [{"doc_id": at, "metrics": [BITS], BITS: scores[at]} for at in (2, 0, 1)]
        write_jsonl(folder / "samples_1.jsonl", samples)

    monkeypatch.setattr("subprocess.run", lm_eval)
    return tasks


def test_each_run_is_made_once(commands, tmp_path):
    store = Store(tmp_path / "scores", tmp_path / "logs")
    row = {name: Run("135M", f"mc2_{name}") for name in ("a", "b", "killed", "taken")}
    for name in ("a", "b", "a"):
        store.make(row[name])
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            store.make(row["killed"])
    with FileLock(store.logs / f"{row['taken'].name}.lock"):
        store.make(row["taken"])
    assert commands == ["mc2_a", "mc2_b", "mc2_killed", "mc2_killed"]
    assert store.read(row["b"], BITS) == [0.5, 0.7, 0.9]
    printed = table(Study(BITS, "a", {"row": row, "empty": {"a": row["taken"]}}), store)
    assert printed.splitlines()[2:] == ["| row | 0.200 | 0.700 (p = 0.26) | not run | not run |"]


def test_the_plot_shows_the_sizes_that_were_run(tmp_path):
    plot_sizes(PUBLISHED, path := tmp_path / "sizes.svg")
    assert ">135M<" in path.read_text("utf-8")


def test_true_trees_follow_the_grammar():
    primitives = ["jump", "around left", "twice", "after", "walk", "left"]
    assert by_grammar("", primitives) == [
        [["jump", "around left"], "twice"],
        "after",
        ["walk", "left"],
    ]
