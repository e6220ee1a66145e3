"""One run of `mc2 compare`, for the studies that need each item's scores."""

import contextlib
import sys
import tempfile
from pathlib import Path
from typing import Any

from mc2_tasks.cli import main
from mc2_tasks.core.files import read_json_lines
from mc2_tasks.tasks.catalogue import tasks


def evaluate(model: str, task: str, items: int, **options: object) -> list[dict[str, Any]]:
    """Run `mc2 compare` once on a task's test items, in float32 on the CPU, for its samples."""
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
