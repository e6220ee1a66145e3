"""`python -m studies.verdict`: what it costs, in each mode, to tell MC² from random on COGS.

Each finished run is kept in results/verdict, so the same command resumes.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np

from mc2_tasks.core.files import write_whole
from mc2_tasks.report.statistics.intervals import ALPHA
from mc2_tasks.report.statistics.paired import Paired
from studies.common import evaluate

TASKS = ("mc2_cogs", "mc2_cogs_random")
METRICS = {"likelihood": ("gold_bits_per_byte", "greedy_match"), "generate": ("exact_match",)}
SIZES = (5, 10, 15, 20, 25, 30, 40, 50, 60, 80, 100, 125, 150, 200, 250, 300, 400, 600, 1000)
POWER, RESAMPLES = 0.8, 1000


def _run(model: str, task: str, mode: str, items: int) -> dict[str, Any]:
    path = Path("results/verdict") / model.replace("/", "__") / f"{task}-{mode}-{items}.json"
    if not path.exists():
        evaluate("dummy", task, items, mode=mode)  # fills the cache, so that selection is not timed
        start = time.process_time()
        samples = evaluate(model, task, items, mode=mode)
        scores = {name: [sample[name] for sample in samples] for name in METRICS[mode]}
        write_whole(path, json.dumps({"seconds": time.process_time() - start, **scores}))
    return dict(json.loads(path.read_text()))


def _items_needed(ours: list[float], theirs: list[float]) -> int | None:
    """Find the fewest items with which a resample of these is significant four times in five."""
    both, chance = np.array([ours, theirs]), np.random.default_rng(0)
    for size in SIZES:
        draws = (both[:, chance.integers(len(ours), size=size)] for _ in range(RESAMPLES))
        if np.mean([Paired.of(*draw).p_value() < ALPHA for draw in draws]) >= POWER:
            return size
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--items", type=int, default=150)
    args = parser.parse_args()
    for mode, metrics in METRICS.items():
        ours, theirs = (_run(args.model, task, mode, args.items) for task in TASKS)
        seconds = (ours["seconds"] + theirs["seconds"]) / 2 / args.items
        for name in metrics:
            print(
                f"{name}: MC² {np.mean(ours[name]):.3f}, random {np.mean(theirs[name]):.3f}; "
                f"{seconds:.1f} processor seconds an item; "
                f"{_items_needed(ours[name], theirs[name])} items needed",
                flush=True,
            )
