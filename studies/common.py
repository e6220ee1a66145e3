"""What the studies share."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from mc2_tasks.core.options import parse_options
from mc2_tasks.harness.runner import ModelFlags, Runner
from mc2_tasks.pipeline.catalogue import Catalogue, load_plans
from mc2_tasks.report.statistics import NOISE, Paired


def evaluate(model: str, task: str, items: int, **options: object) -> list[dict[str, Any]]:
    """The samples of a run on lm-eval's `hf` backend, in float32 on the CPU."""
    (plan,) = load_plans(Catalogue(parse_options(options)), [task])
    flags = ModelFlags(
        "dummy" if model == "dummy" else "hf",
        {"pretrained": model, "dtype": "float32"},
        batch_size=1 if options.get("mode") == "likelihood" else 8,
        device="cpu",
    )
    with tempfile.TemporaryDirectory() as folder, Runner.resuming(flags, Path(folder)) as runner:
        return runner.run(plan, items).samples


def p_value(ours: ArrayLike, theirs: ArrayLike) -> float:
    """McNemar's exact test, or for continuous scores the paired t-test."""
    paired = Paired.of(ours, theirs)
    if paired.is_right_or_wrong or np.ptp(paired.gains) < NOISE:
        return paired.p_value()
    return float(stats.ttest_1samp(paired.gains, 0).pvalue)
