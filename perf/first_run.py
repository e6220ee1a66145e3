"""The first run of a split, with an empty cache: with the prebuilt selections, and without."""

import os
import subprocess
import sys
from unittest import mock

from mc2_tasks.benchmarks import all_splits
from mc2_tasks.core.options import parse_options
from mc2_tasks.pipeline.catalogue import Catalogue, load_plans
from perf.common import BENCHMARKS, cold_cache, in_new_process, peak_memory, timed

THREAD_SETTINGS = (
    {"OMP_NUM_THREADS": "1"},
    {"OMP_NUM_THREADS": "2"},
    {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"},
)


def _first_run(split: str, is_prebuilt: bool, items: int | None = None) -> str:
    loading, _ = timed(lambda: (all_splits()[split].pool(), all_splits()[split].test_examples()))
    (plan,) = load_plans(Catalogue(parse_options({"prebuilt": is_prebuilt})), [f"mc2_{split}"])
    with cold_cache():
        seconds, prompts = timed(lambda: plan.prompts(plan.items[:items]))
    return (
        f"{plan.name}, prebuilt={is_prebuilt}: {len(prompts)} prompts in {seconds:.1f} s after "
        f"{loading:.1f} s to load the data; {peak_memory()}"
    )


def run_prebuilt() -> None:
    for split in BENCHMARKS:
        in_new_process(_first_run, split, True)


def run_computed() -> None:
    in_new_process(_first_run, BENCHMARKS[0], False)


def run_threads() -> None:
    """A small split, while another program keeps one core busy."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            for settings in THREAD_SETTINGS:
                print(settings)
                with mock.patch.dict(os.environ, settings):
                    in_new_process(_first_run, "geoquery_tmcd1", False, 30)
        finally:
            neighbour.kill()
