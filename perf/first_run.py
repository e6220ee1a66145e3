"""The first run of a split, with an empty cache: with the prebuilt selections, and without."""

import contextlib
import os
import pkgutil
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from mc2_tasks import Selector
from mc2_tasks.core.folders import cache_dir
from mc2_tasks.core.options import parse_options
from mc2_tasks.core.spec import FileSpec
from mc2_tasks.data.files.examples import layout_of, read_examples
from mc2_tasks.tasks.catalogue import Catalogue, load_plans
from perf.common import (
    BENCHMARKS,
    cold_cache,
    has_rows,
    in_new_process,
    peak_memory,
    read_data,
    timed,
)

OWN_ROWS, OWN_ITEMS = 5000, 100
THREAD_SETTINGS = (
    {"OMP_NUM_THREADS": "1"},
    {"OMP_NUM_THREADS": "2"},
    {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"},
)
STAGES = {
    "chunking": "mc2_tasks.selection.chunkers.language_model.LanguageModel._race",
    "encoding": "mc2_tasks.selection.matchers.encoder.Encoder.encode",
    "of both, matrix products": "mc2_tasks.selection.models.onednn._OneDnnLinear.forward",
}


@contextlib.contextmanager
def _clocked(target: str, spent: dict[str, float]) -> Iterator[None]:
    """Add the seconds of every call of this method to `spent`."""
    original = pkgutil.resolve_name(target)

    def method(*arguments: Any) -> Any:
        seconds, result = timed(lambda: original(*arguments))
        spent[target] += seconds
        return result

    with mock.patch(target, method):
        yield


def _profiled(work: Callable[[], object]) -> str:
    """How long it takes, with importing and loading the helper models, and where the time goes."""
    spent: dict[str, float] = defaultdict(float)

    def clocked_work() -> None:
        with contextlib.ExitStack() as clocks:
            for target in STAGES.values():
                clocks.enter_context(_clocked(target, spent))
            work()

    seconds, _ = timed(clocked_work)
    stages = "; ".join(f"{stage} {spent[target]:.0f} s" for stage, target in STAGES.items())
    return f"{seconds:.0f} s ({stages}), {peak_memory()}"


def _prompts(split: str, *, prebuilt: bool, items: int | None = None) -> list[str]:
    (plan,) = load_plans(Catalogue(parse_options({"prebuilt": prebuilt})), [f"mc2_{split}"])
    return [prompted.prompt for prompted in plan.prompts(plan.items[:items])]


def _prebuilt(split: str) -> str:
    reading = read_data(split)
    seconds, prompts = timed(lambda: _prompts(split, prebuilt=True))
    return (
        f"{split}: {len(prompts)} prompts in {seconds:.1f} s after {reading:.1f} s to read the "
        f"data, {peak_memory()}"
    )


def _computed(split: str, items: int | None = None) -> str:
    read_data(split)
    computed: list[str] = []
    profile = _profiled(lambda: computed.extend(_prompts(split, prebuilt=False, items=items)))
    same = sum(map(str.__eq__, computed, _prompts(split, prebuilt=True, items=items)))
    return f"{split}: {profile}; {same} of {len(computed)} prompts equal the prebuilt ones"


def _own_rows() -> str:
    rows = read_examples(os.environ["ROWS"], layout_of(FileSpec(), "auto"))
    inputs, pool = [row.input for row in rows[:OWN_ITEMS]], rows[OWN_ITEMS:][:OWN_ROWS]
    profile = _profiled(lambda: Selector(pool).select_many(inputs))
    return f"{len(inputs)} inputs, from {len(pool)} rows: {profile}"


def run_prebuilt() -> None:
    for split in BENCHMARKS:
        with cold_cache():
            in_new_process(_prebuilt, split)


def run_computed() -> None:
    """Time selection that is not prebuilt. Its vectors are kept for the later parts."""
    usual = cache_dir()
    with cold_cache():  # the splits have no text in common, so it is cold for each
        for split in BENCHMARKS:
            in_new_process(_computed, split)
        present = shutil.ignore_patterns(*(path.name for path in usual.glob("*")))
        shutil.copytree(cache_dir(), usual, ignore=present, dirs_exist_ok=True)


def run_own_rows() -> None:
    if has_rows():
        with cold_cache():
            in_new_process(_own_rows)


def run_threads() -> None:
    """Time a small split, while another program keeps one core busy."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            for settings in THREAD_SETTINGS:
                print(settings)
                with mock.patch.dict(os.environ, settings), cold_cache():
                    in_new_process(_computed, "geoquery_tmcd1", 30)
        finally:
            neighbour.kill()
