"""`python -m studies.subs`: does augmentation help a trained parser, as its papers say?

It trains a small LSTM with attention on what `mc2 augment` writes, and scores it with `mc2 score`.
Each finished run is kept in results/subs, so the same command resumes.
"""

import argparse
import contextlib
import io
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from mc2_tasks.cli import main
from mc2_tasks.core.files import read_json_lines, write_whole
from mc2_tasks.results.loading import load_runs
from studies.lstm import parse, train

FOLDER = Path("results/subs")
SPLITS = ("scan_right", "scan_around_right", "geoquery_funql")
# The kind of augmentation, and whether the new rows that equal a test input are kept.
VARIANTS = {
    "none": ("subs", False),
    "SUBS": ("subs", False),
    "SUBS with test inputs": ("subs", True),
    "GECA": ("geca", False),
    "GECA with test inputs": ("geca", True),
}
UPDATES = 1500


def _mc2(*arguments: object) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if main(list(map(str, arguments))):
            raise SystemExit(1)
    return printed.getvalue()


def _rows(path: Path) -> list[dict[str, Any]]:
    return [row for _, row in read_json_lines(path)]


def training_rows(split: str, variant: str) -> list[tuple[str, str]]:
    """Write a variant's training set, in which the original rows come first, and read it back."""
    kind, keeps = VARIANTS[variant]
    path, flag = FOLDER / split / "train.jsonl", f"--{'no-' * keeps}drop-test-inputs"
    printed = _mc2("augment", f"mc2_{split}", "-o", path, "--augment", kind, flag)
    original = int(re.findall(r"(\d+) from the training set", printed)[0])
    rows = _rows(path)[: original if variant == "none" else None]
    return [(row["input"], row["target"]) for row in rows]


def score(split: str, variant: str, seed: int, part: str, updates: int) -> float:
    """Train one model, unless its result is there already, and give its exact match."""
    task, output = f"mc2_{split}_random", FOLDER / split / f"{variant}-{seed}-{part}-{updates}"
    if not list(output.glob("*/results_*")):
        _mc2("select", task, "-o", output, "--num_fewshot", 0, "--part", part)
        items = _rows(output / f"{task}.jsonl")
        model = train(training_rows(split, variant), seed, updates)
        replies = parse(model, [item["input"] for item in items])
        lines = (json.dumps(item | {"reply": r}) for item, r in zip(items, replies, strict=True))
        write_whole(output / "replies.jsonl", "\n".join(lines))
        _mc2("score", task, output / "replies.jsonl", "-o", output, "--model", f"LSTM, {variant}")
    (run,) = load_runs([output]).runs
    return next(iter(run.scores.values()))


def table(splits: Sequence[str], seeds: Sequence[int], part: str, updates: int) -> Iterator[str]:
    """Give each variant's mean exact match, with each seed's if there are several."""
    yield f"| Split | {' | '.join(VARIANTS)} |\n|---|{'---:|' * len(VARIANTS)}"
    for split in splits:
        cells = []
        for variant in VARIANTS:
            scores = [100 * score(split, variant, seed, part, updates) for seed in seeds]
            each = f" ({', '.join(f'{value:.1f}' for value in scores)})" * (len(seeds) > 1)
            cells.append(f"{fmean(scores):.1f}{each}")
        yield f"| `{split}` | {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m studies.subs", description=__doc__)
    parser.add_argument("--splits", nargs="+", choices=SPLITS, default=SPLITS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--part", choices=("test", "dev"), default="test")
    parser.add_argument("--updates", type=int, default=UPDATES)
    for line in table(**vars(parser.parse_args())):
        print(line, flush=True)
