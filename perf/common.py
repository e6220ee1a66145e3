"""What the benchmarks share."""

import contextlib
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar
from unittest import mock

from mc2_tasks.core.query import Query, make_query
from mc2_tasks.data.benchmarks import all_splits

BENCHMARKS = os.environ.get("SPLITS", "scan_mcd1 cogs cfq_mcd1").split()
ITEMS = 200

Result = TypeVar("Result")


def queries_of(name: str) -> list[Query]:
    return [
        make_query(item.input, all_splits()[name].benchmark.primitives)
        for item in all_splits()[name].test_examples()[:ITEMS]
    ]


def has_rows() -> bool:
    """Whether a file of a user's rows is named. If not, it says so."""
    if "ROWS" not in os.environ:
        print("Not run: set ROWS to a file with the columns input and target.")
    return "ROWS" in os.environ


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def read_data(split: str) -> float:
    """Read a split, so that what is timed next leaves that out. Returns the seconds it took."""
    return timed(lambda: (all_splits()[split].pool(), all_splits()[split].test_examples()))[0]


@contextlib.contextmanager
def cold_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, MC2_CACHE_DIR=folder):
        yield


def in_new_process(work: Callable[..., str | None], *arguments: object) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        print(process.submit(work, *arguments).result() or "done")


def peak_memory() -> str:
    """Linux only. Unlike getrusage's figure, this one is not inherited from the parent."""
    kilobytes = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]
    return f"{int(kilobytes) * 1024 / 1e9:.2f} GB"
