"""`python -m studies.forecast`: `forecast` against `cover` and Set-BSR at k=8, in likelihood mode.

Each finished run is kept in results/forecast, so the same command resumes.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

from mc2_tasks.core.files import write_whole
from mc2_tasks.report.statistics.paired import Paired
from mc2_tasks.results.logs import prompt_of
from studies.common import evaluate

SPLITS = ("geoquery_tmcd2", "scan_mcd2", "cogs", "slog")
METHODS = ("cover", "setbsr", "forecast")
OPTIONS = {"mode": "likelihood", "k": 8, "token_model": "FacebookAI/roberta-base"}

Scores = dict[str, list[float]]  # of each item, by metric


def _run(model: str, task: str, items: int) -> Scores:
    path = Path("results/forecast") / model.replace("/", "__") / f"{task}-{items}.json"
    if not path.exists():
        samples, tokenizer = (
            evaluate(model, task, items, **OPTIONS),
            AutoTokenizer.from_pretrained(model),
        )
        scores = {
            "bits": [sample["gold_bits_per_byte"] for sample in samples],
            "tokens": [len(tokenizer.encode(prompt_of(sample))) for sample in samples],
        }
        write_whole(path, json.dumps(scores))
    return dict(json.loads(path.read_text()))


def _joined(runs: list[Scores]) -> Scores:
    return {metric: [score for run in runs for score in run[metric]] for metric in runs[0]}


def _print_rows(split: str, runs: dict[str, Scores]) -> None:
    *_, on_trial = runs.values()
    for name, run in runs.items():
        p = "" if run is on_trial else f"{Paired.of(on_trial['bits'], run['bits']).p_value():.2g}"
        print(
            f"| {split} | `{name}` | {np.mean(run['bits']):.3f} | {p} "
            f"| {np.mean(run['tokens']):.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--items", type=int, default=100)
    parser.add_argument(
        "--methods", nargs="+", default=METHODS, help="the last is the one on trial"
    )
    args = parser.parse_args()
    print("| Split | Method | Bits a byte | p | Prompt tokens |")
    print("|---|---|---:|---:|---:|")
    splits = []
    for split in SPLITS:
        runs = {name: _run(args.model, f"mc2_{split}_{name}", args.items) for name in args.methods}
        _print_rows(f"`{split}`", runs)
        splits.append(runs)
    _print_rows("all", {name: _joined([runs[name] for runs in splits]) for name in args.methods})
