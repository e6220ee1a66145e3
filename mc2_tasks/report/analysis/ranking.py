"""Ranks the entrants of a contest by paired tests."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from mc2_tasks.report.analysis.board import Board, Column, Row
from mc2_tasks.report.analysis.contests import (
    MODEL,
    SETTING,
    Contest,
    find_contests,
    joined,
    kind_in_words,
)
from mc2_tasks.report.analysis.entrants import (
    columns_of,
    columns_that_count,
    runs_of,
    testable_means,
)
from mc2_tasks.report.analysis.estimates import Estimate, estimate
from mc2_tasks.report.analysis.scores import is_right_or_wrong
from mc2_tasks.report.statistics.intervals import ALPHA, holm
from mc2_tasks.report.statistics.paired import Mean, Paired
from mc2_tasks.results.metrics import Metric
from mc2_tasks.results.runs import Run
from mc2_tasks.tasks.catalogue import split_groups

AVERAGE = "average"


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
    runs_by_score: dict[str, list[str]]  # the cells behind each of `scores`


@dataclass(frozen=True)
class Lead:
    """The gap between two ranked entrants, and its p-value after Holm's correction."""

    ahead: str
    behind: str
    gap: float
    p_value: float
    items_needed: int | None  # of each split, for a gap of this size to be found four times in five
    bound: float | None  # the gap is at most this, with one-sided 95% confidence
    items_to_settle: int | None  # of each split, to tell whether the gap is within the margin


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
    margin: float  # how much worse than the best a cheaper setting may be
    # What the verdict holds for, such as `With the setting topk`. Empty if it is the only one.
    scope: str
    averaged: list[str]  # the models or settings that each score is the mean of, if several
    dropped: list[str]  # those of `left_out` that `mc2 compare` found beaten
    fixed: str  # the one model or setting that all scores are of, or else how many there are
    kind: str  # of test, such as `part=dev`

    @property
    def entrant(self) -> str:
        return MODEL if self.model is None else SETTING

    @property
    def held(self) -> str:
        """Whichever of models and settings it does not rank."""
        return SETTING if self.model is None else MODEL

    @property
    def subject(self) -> str:
        """Say what is ranked and what is held fixed, as in `Models, all with the setting topk`."""
        held = (
            f"each averaged over {self.fixed}"
            if self.averaged
            else f"all with the {self.held} {self.fixed}"
        )
        return f"{self.entrant.capitalize()}s, {held} {kind_in_words(self.kind)}".rstrip()

    def short(self, column: str) -> str:
        """Name a column without what `subject` says of all of them."""
        return column.replace(" part=dev", "")

    def prompt_sizes(self) -> tuple[str, dict[str, float | None]]:
        """Give a unit and each entrant's mean prompt size: tokens, if all have a count."""
        ranked = [standing for standing in self.standings if standing.rank]
        if all(
            standing.prompt_tokens is not None
            for standing in ranked or self.standings
            if standing.runs
        ):
            return "tokens", {standing.name: standing.prompt_tokens for standing in self.standings}
        return "characters", {
            standing.name: standing.prompt_characters for standing in self.standings
        }


def rank_models(board: Board, metric_name: str | None) -> list[Ranking]:
    """Rank the models under each setting that has several of them, or several seeds to pool."""
    contests = find_contests(board, metric_name, MODEL)
    return [
        _ranking(board, contest, None, is_alone=len(contests) == 1)
        for contest in contests
        if len(contest.rows) > 1 or _has_seeds(contest)
    ]


def rank_settings(
    board: Board, metric_name: str | None, margin: float | None = None, fewest: int = 2
) -> list[Ranking]:
    """Rank the settings of each model that has at least `fewest`."""
    contests = find_contests(board, metric_name, SETTING)
    return [
        _ranking(board, contest, margin, is_alone=len(contests) == 1)
        for contest in contests
        if len(contest.rows) >= fewest
    ]


def rank_overall(board: Board, metric_name: str | None, margin: float | None) -> list[Ranking]:
    """Rank the models by their mean over the settings, and the settings over the models."""
    return [
        _ranking(board, contest, margin, is_alone=False)
        for entrant in (MODEL, SETTING)
        for contest in joined(find_contests(board, metric_name, entrant))
    ]


def _has_seeds(contest: Contest) -> bool:
    by_column = (rows for own in contest.rows.values() for rows in own.values())
    return any(len(seeds) > 1 for rows in by_column for seeds in rows.values())


def _ranking(board: Board, contest: Contest, margin: float | None, *, is_alone: bool) -> Ranking:
    metric, entrants = (
        contest.metric,
        {name: runs_of(board, contest, name) for name in contest.rows},
    )
    columns = columns_of(board, list(entrants.values()))
    ranked = columns_that_count(board, list(entrants.values()))
    parts = {board.columns[column]: (column,) for column in columns} | _groups(ranked)
    ranked_by = next(
        (name for name, members in parts.items() if set(members) == set(ranked)), AVERAGE
    )
    parts[ranked_by] = ranked
    scores = {
        name: {
            part: estimate([seeds for column in members for seeds in runs[column]], metric)
            for part, members in parts.items()
            if runs.keys() >= set(members)
        }
        for name, runs in entrants.items()
    }

    def cells_in(name: str, some: Sequence[Column]) -> list[tuple[Row, Column]]:
        own = contest.rows[name].values()
        return [(row, column) for column in some for rows in own for row in rows.get(column, ())]

    cells = {name: cells_in(name, ranked) for name in entrants}
    sizes = {name: _sizes([board.cells[cell] for cell in cells[name]]) for name in entrants}

    def merit(name: str) -> tuple[float, float]:
        """Sort the best first. Of settings with equal scores, that is the cheapest."""
        score = scores[name][ranked_by].value if ranked_by in scores[name] else None
        sign, (tokens, characters) = -1 if metric.higher_is_better else 1, sizes[name]
        cost = (tokens or characters or math.inf) if contest.entrant == SETTING else 0
        return math.inf if score is None else sign * round(score, 12), cost

    dropped = [name for name in entrants if any(board.cells[at].dropped for at in cells[name])]
    names = sorted(entrants, key=lambda name: (name in dropped, merit(name)))
    if margin is None:
        margin = metric.usual_margin(merit(names[0])[0])
    means, left_out = testable_means(
        board, {name: entrants[name] for name in names}, ranked, metric
    )
    if len(means) == 1 < len(entrants) and not dropped:
        left_out[means.popitem()[0]] = f"no other {contest.entrant} to compare with"
    is_counted = all(
        len(seeds) == 1 and is_right_or_wrong(seeds[0], metric)
        for name in means
        for seeds in entrants[name][ranked[0]]
    )
    leads = _leads(means, metric, margin, is_counted=is_counted)
    ranks = dict.fromkeys(means, 1)
    for lead in leads:
        ranks[lead.behind] += lead.p_value < ALPHA

    other, kind = SETTING if contest.entrant == MODEL else MODEL, kind_in_words(contest.kind)
    fixed = f"{len(contest.fixed)} {other}s" if contest.fixed[1:] else contest.fixed[0]
    model = None if contest.entrant == MODEL else fixed
    held = f"Averaged over {fixed}" if contest.fixed[1:] else f"With the {other} {fixed}"
    standings = [
        Standing(
            model or name,
            ranks.get(name),
            scores[name],
            name,
            [board.name(*cell) for cell in cells[name]],
            *sizes[name],
            {
                part: [board.name(*at) for at in cells_in(name, parts[part])]
                for part in scores[name]
            },
        )
        for name in names
    ]
    return Ranking(
        setting=contest.kind if model else f"{fixed} {contest.kind}".rstrip(),
        metric=metric,
        ranked_by=ranked_by,
        columns=list(parts),
        standings=standings,
        counted=[board.columns[column] for column in ranked],
        left_out=left_out,
        leads=leads,
        model=model,
        margin=margin,
        scope="" if is_alone else f"{held} {kind}".rstrip(),
        averaged=list(contest.fixed) if len(contest.fixed) > 1 else [],
        dropped=dropped,
        fixed=fixed,
        kind=contest.kind,
    )


def _sizes(runs: Sequence[Run]) -> tuple[float | None, float | None]:
    """Give the mean prompt's tokens and characters, where every run has them."""
    tokens = [run.prompt_tokens for run in runs if run.prompt_tokens is not None]
    characters = [run.log.prompt_characters for run in runs if run.log]
    return (
        fmean(tokens) if len(tokens) == len(runs) > 0 else None,
        fmean(characters) if len(characters) == len(runs) > 0 else None,
    )


def _groups(columns: Sequence[Column]) -> dict[str, tuple[Column, ...]]:
    """List the groups of which every split is among `columns`, each once."""
    groups = {
        name: (tuple(column for column in columns if column.split in splits), sorted(splits))
        for name, splits in split_groups().items()
    }
    return {
        name: members
        for name, (members, splits) in groups.items()
        if sorted(column.split for column in members) == splits
    }


def _leads(
    means: Mapping[str, Mean], metric: Metric, margin: float, *, is_counted: bool
) -> list[Lead]:
    """Test every pair of `means`, which has the best first, with Holm's correction."""
    pairs = {
        (ahead, behind): Paired(
            means[ahead], means[behind], metric.higher_is_better, metric.is_share, is_counted
        )
        for ahead, behind in itertools.combinations(means, 2)
    }
    p_values, leads = holm([paired.p_value() for paired in pairs.values()]), []
    for ((ahead, behind), paired), p_value in zip(pairs.items(), p_values, strict=True):
        gap, (_, bound) = max(paired.gain, 0), paired.interval(2 * ALPHA) or (None, None)
        needed = paired.items_to_show_gain(len(pairs)) if p_value >= ALPHA and gap else None
        to_settle = paired.items_to_bound_gain(margin) if gap < margin else needed
        leads.append(Lead(ahead, behind, gap, p_value, needed, bound, to_settle))
    return leads
