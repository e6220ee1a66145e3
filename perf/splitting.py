"""`mc2 split` on more and more of CFQ's rows, and the drawing of fresh languages."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

from mc2_tasks.cli import main
from mc2_tasks.core.examples import shown_fields
from mc2_tasks.core.spec import ItemSpec
from mc2_tasks.data.benchmarks import TIERS, all_splits
from mc2_tasks.data.benchmarks.benchmark import Tier
from mc2_tasks.tasks.fresh_data import FreshData
from perf.common import in_new_process, peak_memory, timed


def _split(file: Path, rows: int) -> str:
    with contextlib.redirect_stdout(io.StringIO()):
        seconds, status = timed(
            lambda: main(["split", str(file), "-o", str(file.with_name("out"))])
        )
    assert status == 0
    return f"{rows} rows, four splits: {seconds:.1f} s, {peak_memory()}"


def run() -> None:
    examples = all_splits()["cfq_mcd1"].pool().examples
    with tempfile.TemporaryDirectory() as folder:
        for rows in (5000, 20_000, len(examples)):
            lines = (json.dumps(shown_fields(example)) + "\n" for example in examples[:rows])
            (file := Path(folder, "rows.jsonl")).write_text("".join(lines))
            in_new_process(_split, file, rows)


def _seconds_to_draw(tier: Tier, seed: int) -> float:
    return timed(lambda: list(FreshData(tier, ItemSpec(fresh_seed=seed)).items))[0]


def run_fresh() -> None:
    for name, tier in TIERS.items():
        default, new = _seconds_to_draw(tier, 0), _seconds_to_draw(tier, 1)
        print(f"{name}: {default:.1f} s for the default seed, {new:.1f} s for another")
