"""`python -m studies.forecast`: `forecast` against `cover` and Set-BSR at k=8, in likelihood mode.

Each finished run is kept in results/forecast, so the same command resumes.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

from mc2_tasks.report.logs import prompt_of
from mc2_tasks.storage.files import write_whole
from studies.common import evaluate, p_value

SPLITS = ("geoquery_tmcd2", "scan_mcd2", "cogs", "slog")
METHODS = ("cover", "setbsr", "forecast")
OPTIONS = {"mode": "likelihood", "k": 8, "token_model": "FacebookAI/roberta-base"}


def _run(model: str, task: str, items: int) -> dict[str, list[float]]:
    path = Path("results/forecast") / model.replace("/", "__") / f"{task}-{items}.json"
    if not path.exists():
        samples, tokenizer = (
            evaluate(model, task, items, **OPTIONS),
            AutoTokenizer.from_pretrained(model),
        )
        scores = {
            "bits": [sample["gold_bits_per_byte"] for sample in samples],
            "greedy": [sample["greedy_match"] for sample in samples],
            "tokens": [len(tokenizer.encode(prompt_of(sample))) for sample in samples],
        }
        write_whole(path, json.dumps(scores))
    return dict(json.loads(path.read_text()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--items", type=int, default=100)
    parser.add_argument(
        "--methods", nargs="+", default=METHODS, help="the last is the one on trial"
    )
    args = parser.parse_args()
    print("| Split | Method | Bits a byte | p | Greedy matches | Prompt tokens |")
    print("|---|---|---:|---:|---:|---:|")
    for split in SPLITS:
        runs = {name: _run(args.model, f"mc2_{split}_{name}", args.items) for name in args.methods}
        for name, run in runs.items():
            p = p_value(runs[args.methods[-1]]["bits"], run["bits"])
            shown = "" if name == args.methods[-1] else f"{p:.2g}"
            print(
                f"| `{split}` | `{name}` | {np.mean(run['bits']):.3f} | {shown} "
                f"| {sum(run['greedy']):.0f} | {np.mean(run['tokens']):.0f} |",
                flush=True,
            )
