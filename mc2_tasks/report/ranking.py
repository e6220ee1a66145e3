"""Ranks models against each other, one setting at a time."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np
from scipy import stats

from mc2_tasks.core.identity import role_of
from mc2_tasks.core.roles import OF_THE_MODEL, Role
from mc2_tasks.pipeline.catalogue import split_groups
from mc2_tasks.report.board import Board, Column, Fields, Row, spell, unusual
from mc2_tasks.report.metrics import Metric
from mc2_tasks.report.runs import Run
from mc2_tasks.report.scores import bounds_of
from mc2_tasks.report.statistics import ALPHA, ItemScores, Paired, holm, interval_of

AVERAGE = "average"


@dataclass(frozen=True)
class Estimate:
    """A score with its 95% interval. With several seeds, their number and standard deviation."""

    value: float
    low: float | None
    high: float | None
    seeds: int = 1
    spread: float | None = None


@dataclass(frozen=True)
class Standing:
    """A model's rank is one more than the number of models that are significantly better."""

    model: str
    rank: int | None  # None if it lacks a split or a sample log
    scores: dict[str, Estimate]  # by split or group


@dataclass(frozen=True)
class Ranking:
    """The models that were run with one setting, the best first."""

    setting: str
    metric: Metric
    ranked_by: str  # one of `columns`
    columns: list[str]
    standings: list[Standing]


Entrant = tuple[str, Fields]
Seeds = Mapping[Column, Sequence[Run]]


def rank_models(board: Board, metric_name: str | None) -> list[Ranking]:
    """One ranking for each setting that has several models, or several seeds to pool."""
    found: dict[tuple[str, Metric], dict[Entrant, dict[Column, list[Run]]]] = defaultdict(dict)
    for row, column, run in board.filled():
        if metric := run.metric(metric_name):
            setting, entrant = _setting_and_entrant(row, column)
            found[setting, metric].setdefault(entrant, {}).setdefault(column, []).append(run)
    return [
        _ranking(board, setting, metric, dict(zip(_names(list(runs)), runs.values(), strict=True)))
        for (setting, metric), runs in found.items()
        if len(runs) > 1 or any(len(seeds) > 1 for one in runs.values() for seeds in one.values())
    ]


def _setting_and_entrant(row: Row, column: Column) -> tuple[str, Entrant]:
    details = unusual(row.without(*OF_THE_MODEL, Role.SEED))
    details |= {name: value for name, value in column.tested if role_of(name) is Role.KIND}
    own = tuple(field for field in row.details if role_of(field[0]) in OF_THE_MODEL)
    return f"{row.method} {spell(details)}".rstrip(), (row.model, own)


def _names(entrants: Sequence[Entrant]) -> Iterator[str]:
    for model, details in entrants:
        shared = set.intersection(*(set(others) for name, others in entrants if name == model))
        yield f"{model} {spell(dict(set(details) - shared))}".rstrip()


def _ranking(board: Board, setting: str, metric: Metric, entrants: Mapping[str, Seeds]) -> Ranking:
    columns = [one for one in board.columns if any(one in runs for runs in entrants.values())]
    # Models are ranked on the columns that most of them have.
    counts = Counter(tuple(one for one in columns if one in runs) for runs in entrants.values())
    ranked = max(counts, key=lambda some: (counts[some], len(some)))
    parts = {board.columns[column]: (column,) for column in columns} | _groups(ranked)
    ranked_by = next(
        (name for name, members in parts.items() if set(members) == set(ranked)), AVERAGE
    )
    parts[ranked_by] = ranked

    scores, values = {}, {}
    for name, runs in entrants.items():
        scores[name] = {
            part: _average([runs[column] for column in members], metric)
            for part, members in parts.items()
            if runs.keys() >= set(members)
        }
        pooled = [_pooled(runs.get(column, ()), metric) for column in ranked]
        if all(one is not None for one in pooled):
            values[name] = [one for one in pooled if one is not None]

    ranks, sign = _ranks(values, metric), -1 if metric.higher_is_better else 1
    order = {name: sign * own[ranked_by].value for name, own in scores.items() if ranked_by in own}
    names = sorted(entrants, key=lambda name: order.get(name, math.inf))
    standings = [Standing(name, ranks.get(name), scores[name]) for name in names]
    return Ranking(setting, metric, ranked_by, list(parts), standings)


def _groups(columns: Sequence[Column]) -> dict[str, tuple[Column, ...]]:
    """The groups of which every split is among `columns`, once."""
    groups = {
        name: (tuple(column for column in columns if column.split in splits), sorted(splits))
        for name, splits in split_groups().items()
    }
    return {
        name: members
        for name, (members, splits) in groups.items()
        if sorted(column.split for column in members) == splits
    }


def _pooled(seeds: Sequence[Run], metric: Metric) -> ItemScores | None:
    """Each item's mean over the seeds. The items stay the sample: a seed adds none."""
    logged = [
        run.log.scores[metric.name] for run in seeds if run.log and metric.name in run.log.scores
    ]
    return np.mean(logged, axis=0) if seeds and len(logged) == len(seeds) else None


def _average(splits: Sequence[Sequence[Run]], metric: Metric) -> Estimate:
    """Each split counts equally. Their intervals are joined as in Zou and Donner (2008)."""
    means, margins = [], []
    for seeds in splits:
        means.append(mean := fmean(run.scores[metric] for run in seeds))
        if len(seeds) == 1:
            bounds = bounds_of(seeds[0], metric)
        else:
            bounds = None if (pooled := _pooled(seeds, metric)) is None else interval_of(pooled)
        margins += [(mean - bounds[0], bounds[1] - mean)] if bounds else []
    value, low, high = fmean(means), None, None
    if len(margins) == len(splits):
        below, above = (math.hypot(*side) / len(splits) for side in zip(*margins, strict=True))
        low, high = metric.within_range((value - below, value + above))
    if len(splits) > 1 or len(splits[0]) == 1:
        return Estimate(value, low, high)
    return Estimate(
        value, low, high, len(splits[0]), stdev(run.scores[metric] for run in splits[0])
    )


def _ranks(values: Mapping[str, Sequence[ItemScores]], metric: Metric) -> dict[str, int]:
    pairs = list(itertools.combinations(values, 2))
    tests = [_test(values[one], values[other], metric) for one, other in pairs]
    ranks = dict.fromkeys(values, 1)
    for (one, other), (gain, _), p in zip(pairs, tests, holm([p for _, p in tests]), strict=True):
        if p < ALPHA:
            ranks[other if gain > 0 else one] += 1
    return ranks


def _test(
    ours: Sequence[ItemScores], theirs: Sequence[ItemScores], metric: Metric
) -> tuple[float, float]:
    """Our mean gain over the splits, and its p-value: by a t-test stratified by split."""
    splits = [Paired.of(*both, metric.higher_is_better) for both in zip(ours, theirs, strict=True)]
    gain = fmean(one.gains.mean() for one in splits)
    variance = sum(one.gains.var(ddof=1) / len(one.gains) for one in splits if len(one.gains) > 1)
    if len(splits) == 1 or variance < 1e-20:
        joined = Paired.of(np.concatenate(ours), np.concatenate(theirs))
        return gain, joined.p_value() if gain else 1.0
    freedom = sum(len(one.gains) - 1 for one in splits)
    return gain, 2 * float(stats.t.sf(abs(gain) * len(splits) / math.sqrt(variance), freedom))
