"""Whole runs, each in a process of its own, so that its peak memory means something."""

import sys
from collections.abc import Sequence

from mc2_tasks import Example, Selector
from mc2_tasks.core.tree import Nested
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.tasks.catalogue import Catalogue, load_plans
from perf.common import (
    BENCHMARKS,
    cold_cache,
    in_new_process,
    peak_memory,
    queries_of,
    read_data,
    timed,
)

GROWTH_QUERIES = 20


def _build_prompts(label: str, split: str, suffix: str) -> str:
    loading = read_data(split)
    (plan,) = load_plans(Catalogue({"prebuilt": False}), [f"mc2_{split}{suffix}"])
    seconds, prompts = timed(lambda: plan.prompts(plan.items))
    helpers = {
        "mc2_tasks.selection.matchers.encoder",
        "mc2_tasks.selection.chunkers.language_model",
    }
    return (
        f"{label}, {len(prompts)} prompts of {plan.name}: {seconds:.1f} s after "
        f"{loading:.1f} s to load the data; {len(helpers & sys.modules.keys())} helper models; "
        f"{peak_memory()}"
    )


def _halves(text: str, primitives: Sequence[str]) -> Nested:
    middle = len(primitives) // 2
    return (
        [_halves(text, primitives[:middle]), _halves(text, primitives[middle:])]
        if middle
        else primitives
    )


def _grow(size: int, rows: Sequence[Example], queries: Sequence[str]) -> str:
    """CFQ's rows, made distinct by a word that numbers each copy."""
    copies = (divmod(number, len(rows)) for number in range(size))
    pool = (Example(f"{rows[row].input} v{copy}", rows[row].target) for copy, row in copies)
    seconds, _ = timed(lambda: Selector(pool, chunker=_halves, matcher="bm25").select_many(queries))
    return f"{size:,} rows, BM25, {len(queries)} queries: {seconds:.1f} s, {peak_memory()}"


def run_tasks() -> None:
    for split in BENCHMARKS:
        for label in ("filling the cache", "second run"):
            in_new_process(_build_prompts, label, split, "")
    with cold_cache():
        in_new_process(_build_prompts, "cold", "cfq_mcd1", "_cover")


def run_growth() -> None:
    queries = [query.text for query in queries_of("cfq_mcd1")[:GROWTH_QUERIES]]
    for size in (10_000, 100_000, 1_000_000):
        in_new_process(_grow, size, all_splits()["cfq_mcd1"].pool().examples[:size], queries)


def _cover(name: str, size: int) -> str:
    rows, queries = all_splits()[name].pool().examples, [query.text for query in queries_of(name)]
    copies = (divmod(number, len(rows)) for number in range(size))
    pool = (
        Example(rows[row].input + f" v{copy}" * (copy > 0), rows[row].target)
        for copy, row in copies
    )
    selector = Selector(pool, "cover")
    selector.select("warm up")
    seconds, _ = timed(lambda: list(map(selector.select, queries)))
    return f"{name}, {size:,} rows: {1000 * seconds / len(queries):.1f} ms a query"


def run_cover() -> None:
    with cold_cache():
        for name, size in (("cogs", 24_155), ("cfq_mcd1", 300_000)):
            in_new_process(_cover, name, size)


def _forecast(size: int) -> str:
    rows = all_splits()["cfq_mcd1"].pool().examples[:size]
    queries = [query.text for query in queries_of("cfq_mcd1")]
    selector = Selector(rows, "forecast", k=8)
    fitting, _ = timed(lambda: selector.select("warm up"))
    seconds, _ = timed(lambda: selector.select_many(queries))
    return (
        f"{size:,} rows of CFQ: {fitting:.1f} s to fit, "
        f"{1000 * seconds / len(queries):.1f} ms a query, {peak_memory()}"
    )


def run_forecast() -> None:
    for size in (24_000, 95_743):
        in_new_process(_forecast, size)
