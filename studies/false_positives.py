"""`python -m studies.false_positives`: how often two equally good models are told apart.

Each line is a way in which a folder of results can look. It should be 5% or less.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mc2_tasks.core.examples import effective_items
from mc2_tasks.core.options import spec_of
from mc2_tasks.report.analysis.board import arrange
from mc2_tasks.report.analysis.gate import check_drops
from mc2_tasks.report.analysis.ranking import rank_models
from mc2_tasks.report.statistics.intervals import ItemScores
from mc2_tasks.results.loading import Loaded
from mc2_tasks.results.logs import Log, LoggedItem
from mc2_tasks.results.metrics import BITS, EXACT_MATCH, Metric
from mc2_tasks.results.runs import Run
from mc2_tasks.results.secrets import Redactor

Chance = np.random.Generator


def made_up_run(
    model: str,
    scores: ItemScores,
    split: str = "a",
    metric: Metric = EXACT_MATCH,
    repeats: ArrayLike = 1,
    first_item: int | None = None,
    cluster_size: int = 0,
) -> Run:
    """Make a run with a score for each item, or for each of the items' `repeats`.

    Splits have no item in common, unless they number theirs from a `first_item`.
    """
    counts = np.asarray(repeats) if np.ndim(repeats) else np.full(len(scores), repeats)
    rows = (np.repeat(scores, counts) if len(scores) == len(counts) else scores).astype(float)
    numbers = np.repeat(np.arange(len(counts)), counts) + (first_item or 0)
    prefix = split if first_item is None else ""
    items = tuple(
        LoggedItem(
            f"{prefix}{n:05}", "", "", "", "", str(n // cluster_size) if cluster_size else ""
        )
        for n in numbers
    )
    log = Log(
        Path(), items, np.zeros(0, np.int32), {metric.name: rows}, [], [], [], None, 0, None, None
    )
    signed = {"version": "2", "split": split, "items": f"{len(rows)}@{split}", "method": "m"}
    spec = replace(spec_of({}, name=model, split=split, method="m"), signed=signed)
    mean, sizes = {metric: float(rows.mean())}, (len(counts), effective_items(counts.tolist()))
    return Run(Path(model), 0, spec, {}, mean, {}, *sizes, log=log)


def loaded(runs: Sequence[Run]) -> Loaded:
    return Loaded(list(runs), [], [], Redactor())


def ranks(runs: Sequence[Run]) -> dict[str, int | None]:
    (ranking,) = rank_models(arrange(loaded(runs)), None)
    return {standing.model: standing.rank for standing in ranking.standings}


def gate_fails(now: Sequence[Run], before: Sequence[Run]) -> bool:
    return bool(check_drops(arrange(loaded(now)), loaded(before), 0, None).failures)


def _answers(chance: Chance, items: int) -> dict[str, ItemScores]:
    """Two models that have the same chance on each item."""
    ease = chance.uniform(size=items)
    return {model: (chance.uniform(size=items) < ease).astype(float) for model in "AB"}


def _told_apart(runs: Sequence[Run]) -> bool:
    return 2 in ranks(runs).values()


def _limits(chance: Chance) -> bool:
    both = _answers(chance, 1000).items()
    return _told_apart([made_up_run(m, own[:limit]) for m, own in both for limit in (1, 1000)])


def _filters(chance: Chance) -> bool:
    runs = [made_up_run(model, own) for model, own in _answers(chance, 300).items()]
    return _told_apart([replace(run, filter=name) for run in runs for name in ("one", "other")])


def _uneven_splits(chance: Chance) -> bool:
    splits = {"a": _answers(chance, 5), "b": _answers(chance, 1000)}
    return _told_apart(
        [made_up_run(m, both[m], name) for name, both in splits.items() for m in "AB"]
    )


def _repeated_rows(chance: Chance) -> bool:
    return _told_apart([made_up_run(m, own, repeats=7) for m, own in _answers(chance, 100).items()])


def _uneven_repeats(chance: Chance) -> bool:
    repeats = chance.geometric(0.15, 100)
    both = _answers(chance, 100).items()
    return _told_apart([made_up_run(model, own, repeats=repeats) for model, own in both])


def _templates(chance: Chance, count: int, *, is_told: bool = True) -> bool:
    """Each model knows some templates of ten items, and then gets nine in ten of them right."""
    both = {
        model: (chance.uniform(size=10 * count) < 0.9 * knows.repeat(10)).astype(float)
        for model, knows in _answers(chance, count).items()
    }
    return _told_apart([made_up_run(m, own, cluster_size=10 * is_told) for m, own in both.items()])


def _overlapping(chance: Chance) -> list[list[Run]]:
    """Make two models' runs on seven splits of the same 60 rows, as GeoQuery's are."""
    return [
        [made_up_run(model, own[at : at + 30], str(at), first_item=at) for at in range(0, 35, 5)]
        for model, own in _answers(chance, 60).items()
    ]


def _separate(chance: Chance) -> list[list[Run]]:
    splits = [_answers(chance, 100) for _ in range(7)]
    return [[made_up_run(m, both[m], str(at)) for at, both in enumerate(splits)] for m in "AB"]


def _skewed_bits(chance: Chance) -> bool:
    both = chance.lognormal(-1, 0.8, 100) * chance.lognormal(0, 0.4, (2, 100))
    now, before = ([made_up_run("A", own, metric=BITS)] for own in both)
    return gate_fails(now, before)


CASES: dict[str, Callable[[Chance], bool]] = {
    "ranks, with `--limit 1` beside 1,000 items": _limits,
    "ranks, with two filters on 300 items": _filters,
    "ranks, on splits of 5 and 1,000 items": _uneven_splits,
    "ranks, on 100 items of 7 rows each": _repeated_rows,
    "ranks, on 100 items of 1 to about 30 rows": _uneven_repeats,
    "ranks, on 5 templates of 10 items": lambda chance: _templates(chance, 5),
    "ranks, on 69 templates of 10 items": lambda chance: _templates(chance, 69),
    "ranks, on seven splits that share items": lambda c: _told_apart([*chain(*_overlapping(c))]),
    "the gate, on seven splits that share items": lambda c: gate_fails(*_overlapping(c)),
    "the gate, on seven splits of 100 items": lambda c: gate_fails(*_separate(c)),
    "the gate, on 100 skewed likelihoods": _skewed_bits,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m studies.false_positives", description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    print("| Verdict | False positives |\n|---|---:|")
    for name, case in CASES.items():
        chance = np.random.default_rng(0)
        print(f"| {name} | {np.mean([case(chance) for _ in range(trials)]):.1%} |", flush=True)
    untold = np.mean([_templates(chance, 69, is_told=False) for _ in range(trials)])
    print(f"\nOn 69 templates, with no clusters given: {untold:.1%}")
