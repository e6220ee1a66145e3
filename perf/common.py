"""What the benchmarks share."""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import TypeVar
from unittest import mock

from mc2_tasks.benchmarks import all_splits
from mc2_tasks.core.query import Query, make_query

BENCHMARKS = ("scan_mcd1", "cogs", "cfq_mcd1")
ITEMS = 200

Result = TypeVar("Result")


def queries_of(name: str) -> list[Query]:
    return [
        make_query(item.input, all_splits()[name].benchmark.primitives)
        for item in all_splits()[name].test_examples()[:ITEMS]
    ]


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


@contextlib.contextmanager
def cold_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, MC2_CACHE_DIR=folder):
        yield
