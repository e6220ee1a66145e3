"""What the studies share."""

import contextlib
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from mc2_tasks.cli import main
from mc2_tasks.pipeline.catalogue import tasks
from mc2_tasks.report.statistics import NOISE, Paired
from mc2_tasks.storage.files import read_json_lines


def evaluate(model: str, task: str, items: int, **options: object) -> list[dict[str, Any]]:
    """The samples of one run of `mc2 compare` on a task's test items, in float32 on the CPU."""
    split, method = tasks()[task]
    flags = {"methods": method, "k": "none", "seeds": 1234, "part": "test", "limit": items}
    flags |= {"model": "dummy" if model == "dummy" else "hf", "device": "cpu", **options}
    flags["model_args"] = f"pretrained={model},dtype=float32"
    flags["batch_size"] = 1 if options.get("mode") == "likelihood" else 8
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        if main(["compare", split, "-o", folder, *(f"--{k}={v}" for k, v in flags.items())]):
            raise SystemExit(1)
        (log,) = Path(folder).glob("*/samples_*.jsonl")
        return [sample for _, sample in read_json_lines(log)]


def p_value(ours: ArrayLike, theirs: ArrayLike) -> float:
    """McNemar's exact test, or for continuous scores the paired t-test."""
    paired = Paired.of(ours, theirs)
    if paired.is_right_or_wrong or np.ptp(paired.gains) < NOISE:
        return paired.p_value()
    return float(stats.ttest_1samp(paired.gains, 0).pvalue)
