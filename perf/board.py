"""The report on a board of 50 models, 3 settings and 7 splits, with 1,000 items in each cell.

The items and prompts are real. A made-up model's wrong reply is its gold with two words swapped.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from playwright.sync_api import sync_playwright

from mc2_tasks.core.files import replacing
from mc2_tasks.core.options import parse_options
from mc2_tasks.results.export import Export
from mc2_tasks.results.reply_file import Replies
from mc2_tasks.results.scored_replies import write_results
from mc2_tasks.scoring.scorer import FILTER, METRICS
from mc2_tasks.tasks.catalogue import Catalogue, load_plans
from perf.common import in_new_process, timed

MODELS = 50
# CFQ MCD2 and MCD3 need a download, so two other splits with 1,000 items stand in for them.
SPLITS = ("scan_mcd1", "scan_mcd2", "scan_mcd3", "cogs", "cfq_mcd1", "scan_length", "scan_add_jump")
SETTINGS = ("random", "topk", "cover")


def _write_board(folder: Path) -> None:
    tasks = [f"mc2_{split}_{method}" for split in SPLITS for method in SETTINGS]
    for plan in load_plans(Catalogue(parse_options({"matcher": "bm25"})), tasks):
        golds: list[str | None] = [item.example.target for item in plan.items]
        replies = Replies(golds)
        write_results(folder, "perfect", plan, plan.items, replies, Export())
        samples, results = sorted((folder / "perfect").iterdir(), reverse=True)
        for model in range(MODELS):
            _write_model(folder / f"{model:02}", model, plan.name, samples, results)
        shutil.rmtree(folder / "perfect")


def _write_model(folder: Path, model: int, task: str, samples: Path, results: Path) -> None:
    chance = random.Random(f"{model} {task}")
    records = [json.loads(line) for line in samples.read_text().splitlines()]
    for record in records:
        if chance.random() > 0.2 + 0.6 * model / MODELS:
            words = record["target"].split()
            one, other = chance.randrange(len(words)), chance.randrange(len(words))
            words[one], words[other] = words[other], words[one]
            record["resps"] = [[reply := " ".join(words)]]
            record["filtered_resps"] = [reply]
            record["doc"]["mc2"]["answers"][0]["span"] = reply
            record |= {"exact_match": 0.0, "edit_similarity": chance.random()}
    summary = json.loads(results.read_text())
    summary["config"]["model_args"]["model"] = f"model-{model:02}"
    summary["results"][task] = {
        f"{m},{FILTER}": fmean(record[m] for record in records) for m in METRICS
    }
    folder.mkdir(exist_ok=True)
    (folder / samples.name).write_text("".join(json.dumps(record) + "\n" for record in records))
    (folder / results.name).write_text(json.dumps(summary))


def _measure(folders: list[Path], page: Path) -> str:
    command = [Path(sys.executable).with_name("mc2"), "report", *folders, "--html", page]
    report = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    seconds, (_, status, usage) = timed(lambda: os.wait4(report.pid, 0))
    assert status == 0
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        opening, _ = timed(lambda: tab.goto(page.as_uri()))
    return (
        f"{len(folders)} models: {seconds:.0f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB, "
        f"a page of {page.stat().st_size / 1e6:.1f} MB that opens in {opening:.1f} s"
    )


def run() -> None:
    """Time the report on a large board, which is slow to write and so kept in results/board."""
    folder = Path("results/board").absolute()
    if not folder.exists():
        with replacing(folder) as scratch:
            in_new_process(_write_board, scratch)
    with tempfile.TemporaryDirectory() as scratch_folder:
        for count in (MODELS // 2, MODELS):
            print(_measure(sorted(folder.iterdir())[:count], Path(scratch_folder) / "page.html"))
