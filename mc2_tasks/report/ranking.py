"""Ranks the models that share a setting, and the settings that share a model."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np

from mc2_tasks.core.identity import role_of
from mc2_tasks.core.roles import OF_THE_MODEL, Role
from mc2_tasks.pipeline.catalogue import split_groups
from mc2_tasks.report.board import Board, Column, Fields, Row, spell, unusual
from mc2_tasks.report.metrics import Metric
from mc2_tasks.report.runs import Run
from mc2_tasks.report.scores import aligned, bounds_of
from mc2_tasks.report.statistics import ALPHA, NOISE, ItemScores, Stratified, holm, interval_of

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
    """An entrant's rank is one more than the number of others that are significantly better."""

    model: str
    rank: int | None  # None if it lacks a split or a sample log
    scores: dict[str, Estimate]  # by split or group
    name: str  # of the model, or of the setting
    runs: list[str]  # the cells that it rests on
    prompt_tokens: float | None  # the mean, where `mc2 compare` has counted them
    prompt_characters: float | None


@dataclass(frozen=True)
class Lead:
    """The gap between two ranked entrants, and its p-value after Holm's correction."""

    ahead: str
    behind: str
    gap: float
    p_value: float
    items_needed: int | None  # of each split, for a gap of this size to be found four times in five


@dataclass(frozen=True)
class Ranking:
    """The models that were run with one setting, or one model's settings. The best is first."""

    setting: str  # of a ranking of settings, only the kind of test, such as `part=dev`
    metric: Metric
    ranked_by: str  # one of `columns`
    columns: list[str]
    standings: list[Standing]
    counted: list[str]  # the columns that the ranks rest on
    left_out: dict[str, str]  # why each entrant without a rank has none
    leads: list[Lead]
    model: str | None  # None in a ranking of models

    @property
    def entrant(self) -> str:
        return "model" if self.model is None else "setting"

    @property
    def subject(self) -> str:
        """Such as `Models with topk k=8`."""
        if self.model is None:
            return f"Models with {self.setting}"
        return f"Settings of {self.model}" + (f" with {self.setting}" if self.setting else "")

    def prompt_sizes(self) -> tuple[str, dict[str, float | None]]:
        """A unit, and each entrant's mean prompt in it: tokens, if all the ranked have a count."""
        ranked = [one for one in self.standings if one.rank]
        if all(one.prompt_tokens is not None for one in ranked or self.standings if one.runs):
            return "tokens", {one.name: one.prompt_tokens for one in self.standings}
        return "characters", {one.name: one.prompt_characters for one in self.standings}


Model = tuple[str, Fields]  # its name and its own details
Seeds = Mapping[Column, Sequence[Run]]
Rows = dict[Column, list[Row]]  # one entrant's, which differ only in their seeds


def rank_models(board: Board, metric_name: str | None) -> list[Ranking]:
    """One ranking for each setting that has several models, or several seeds to pool."""
    found: dict[tuple[str, Metric], dict[Model, Rows]] = defaultdict(dict)
    for row, column, run in board.filled():
        if metric := run.metric(metric_name):
            details = unusual(row.without(*OF_THE_MODEL, Role.SEED)) | _kind_of_test(column)
            setting = f"{row.method} {spell(details)}".rstrip()
            rows = found[setting, metric].setdefault(_model(row), {})
            rows.setdefault(column, []).append(row)
    return [
        _ranking(board, None, setting, metric, dict(zip(_names(rows), rows.values(), strict=True)))
        for (setting, metric), rows in found.items()
        if len(rows) > 1 or any(len(seeds) > 1 for one in rows.values() for seeds in one.values())
    ]


def rank_settings(board: Board, metric_name: str | None, fewest: int = 2) -> list[Ranking]:
    """One ranking for each model and kind of test that has at least `fewest` settings."""
    models = dict.fromkeys(map(_model, board.rows))
    names = dict(zip(models, _names(models), strict=True))
    found: dict[tuple[str, str, Metric], dict[str, Rows]] = defaultdict(dict)
    for row, column, run in board.filled():
        if metric := run.metric(metric_name):
            settings = found[names[_model(row)], spell(_kind_of_test(column)), metric]
            rows = settings.setdefault(board.setting(row, *OF_THE_MODEL, Role.SEED), {})
            rows.setdefault(column, []).append(row)
    return [_ranking(board, *key, rows) for key, rows in found.items() if len(rows) >= fewest]


def _kind_of_test(column: Column) -> dict[str, str]:
    return {name: value for name, value in column.tested if role_of(name) is Role.KIND}


def _model(row: Row) -> Model:
    return row.model, tuple(field for field in row.details if role_of(field[0]) in OF_THE_MODEL)


def _names(models: Collection[Model]) -> Iterator[str]:
    for model, details in models:
        shared = set.intersection(*(set(others) for name, others in models if name == model))
        yield f"{model} {spell(dict(set(details) - shared))}".rstrip()


def _ranking(
    board: Board, model: str | None, setting: str, metric: Metric, rows: Mapping[str, Rows]
) -> Ranking:
    entrants = {
        name: {column: [board.cells[row, column] for row in own[column]] for column in own}
        for name, own in rows.items()
    }
    columns = [one for one in board.columns if any(one in runs for runs in entrants.values())]
    ranked = _columns_that_count(columns, list(entrants.values()))
    parts = {board.columns[column]: (column,) for column in columns} | _groups(ranked)
    ranked_by = next(
        (name for name, members in parts.items() if set(members) == set(ranked)), AVERAGE
    )
    parts[ranked_by] = ranked
    scores = {
        name: {
            part: estimate([runs[column] for column in members], metric)
            for part, members in parts.items()
            if runs.keys() >= set(members)
        }
        for name, runs in entrants.items()
    }
    values, left_out = _item_scores(board, entrants, ranked, metric)
    leads = _leads(values, metric)
    if len(values) == 1 < len(entrants):
        left_out[values.popitem()[0]] = (
            f"no other {'setting' if model else 'model'} to compare with"
        )
    ranks = dict.fromkeys(values, 1)
    for lead in leads:
        ranks[lead.behind] += lead.p_value < ALPHA

    sign = -1 if metric.higher_is_better else 1
    order = {name: sign * own[ranked_by].value for name, own in scores.items() if ranked_by in own}
    names = sorted(entrants, key=lambda name: order.get(name, math.inf))
    standings = []
    for name in names:
        own = [(row, column) for column in ranked for row in rows[name].get(column, ())]
        cells, sizes = [board.name(*place) for place in own], _sizes([board.cells[p] for p in own])
        standings.append(
            Standing(model or name, ranks.get(name), scores[name], name, cells, *sizes)
        )
    counted = [board.columns[column] for column in ranked]
    return Ranking(
        setting, metric, ranked_by, list(parts), standings, counted, left_out, leads, model
    )


def _sizes(runs: Sequence[Run]) -> tuple[float | None, float | None]:
    """The mean prompt's tokens and characters, where every run has them."""
    tokens = [run.prompt_tokens for run in runs if run.prompt_tokens is not None]
    characters = [run.log.prompt_characters for run in runs if run.log]
    return (
        fmean(tokens) if len(tokens) == len(runs) > 0 else None,
        fmean(characters) if len(characters) == len(runs) > 0 else None,
    )


def _columns_that_count(columns: Sequence[Column], entrants: Sequence[Seeds]) -> tuple[Column, ...]:
    """One column of each split that most entrants have: the largest that two of them share."""
    holders = {column: [runs[column] for runs in entrants if column in runs] for column in columns}

    def merit(column: Column) -> tuple[bool, int, int, int]:
        runs = [seeds[0] for seeds in holders[column]]
        return len(runs) > 1, runs[0].items, sum(bool(run.log) for run in runs), len(runs)

    splits = {column.split for column in columns}
    best = {max((one for one in columns if one.split == split), key=merit) for split in splits}
    owned = (tuple(one for one in columns if one in best and one in runs) for runs in entrants)
    counts = Counter(filter(None, owned))
    return max(counts, key=lambda some: (counts[some], len(some)))


def _item_scores(
    board: Board, entrants: Mapping[str, Seeds], columns: Sequence[Column], metric: Metric
) -> tuple[dict[str, list[ItemScores]], dict[str, str]]:
    """The scores on each column's items of those who can be ranked, and why the others cannot."""
    left_out = {}
    for name, runs in entrants.items():
        if lacking := [board.columns[column] for column in columns if column not in runs]:
            left_out[name] = f"no run on {', '.join(lacking)}"
        elif not all(aligned(runs[column], metric) for column in columns):
            left_out[name] = "no sample log"
    values: dict[str, list[ItemScores]] = {name: [] for name in entrants if name not in left_out}
    for column in columns:
        owners = [(name, run) for name in values for run in entrants[name][column]]
        if (scores := aligned([run for _, run in owners], metric)) is None:
            return {}, dict.fromkeys(
                entrants, f"the logs of {board.columns[column]} differ in items"
            )
        by_owner = defaultdict(list)
        for (name, _), own in zip(owners, scores, strict=True):
            by_owner[name].append(own.scores)
        for name, seeds in by_owner.items():
            values[name].append(np.mean(seeds, axis=0))  # a seed adds no item
    return values, left_out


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


def estimate(splits: Sequence[Sequence[Run]], metric: Metric) -> Estimate:
    """Each split counts equally. Their intervals are joined as in Zou and Donner (2008)."""
    means, margins = [], []
    for seeds in splits:
        means.append(mean := fmean(run.scores[metric] for run in seeds))
        if len(seeds) == 1:
            bounds = bounds_of(seeds[0], metric)
        elif logged := aligned(seeds, metric):
            bounds = interval_of(np.mean([one.scores for one in logged], axis=0), logged[0].repeats)
        else:
            bounds = None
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


def _leads(values: Mapping[str, Sequence[ItemScores]], metric: Metric) -> list[Lead]:
    """Every pair's gap, with Holm's correction over all pairs."""
    tested = {
        name: Stratified.of(splits, metric.higher_is_better) for name, splits in values.items()
    }
    pairs = list(itertools.combinations(tested, 2))
    tests = [tested[one].against(tested[other]) for one, other in pairs]
    leads = []
    for names, (gain, _), p_value in zip(pairs, tests, holm([p for _, p in tests]), strict=True):
        ahead, behind = names if gain >= 0 else names[::-1]
        is_open = p_value >= ALPHA and abs(gain) >= NOISE
        needed = tested[ahead].items_needed(tested[behind], len(pairs)) if is_open else None
        leads.append(Lead(ahead, behind, abs(gain), p_value, needed))
    return leads
