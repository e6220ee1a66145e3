"""Ranks the entrants of a contest by paired tests."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from mc2_tasks.data.splitting.splits import CONTROL
from mc2_tasks.report.analysis.board import Board, Column
from mc2_tasks.report.analysis.contests import MODEL, SETTING, Contest, find_contests, joined
from mc2_tasks.report.analysis.estimates import Estimate, Seeds, estimate, over_seeds
from mc2_tasks.report.analysis.scores import aligned, is_right_or_wrong
from mc2_tasks.report.statistics.intervals import ALPHA, holm
from mc2_tasks.report.statistics.paired import ByCluster, Mean, Paired
from mc2_tasks.results.metrics import Metric
from mc2_tasks.results.runs import Run
from mc2_tasks.tasks.catalogue import split_groups

AVERAGE = "average"

# One entrant's runs on each column: a list of seeds for each of the contest's `fixed`.
Runs = Mapping[Column, Sequence[Seeds]]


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
    # What the verdict holds for, such as `With topk k=8`. Empty if the report has nothing else.
    scope: str
    averaged: list[str]  # the models or settings that each score is the mean of, if several
    dropped: list[str]  # those of `left_out` that `mc2 compare` found beaten

    @property
    def entrant(self) -> str:
        return MODEL if self.model is None else SETTING

    @property
    def subject(self) -> str:
        """Name the ranking, as in `Models with topk k=8`."""
        if self.model is None:
            return f"Models with {self.setting}"
        return f"Settings of {self.model}" + (f" with {self.setting}" if self.setting else "")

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
    metric, entrants = contest.metric, {name: _runs(board, contest, name) for name in contest.rows}
    columns = [column for column in board.columns if any(column in r for r in entrants.values())]
    columns = [column for column in columns if column.kind != CONTROL] or columns
    ranked = _columns_that_count(columns, list(entrants.values()))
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
    cells = {
        name: [
            (row, column)
            for column in ranked
            for rows in contest.rows[name].values()
            for row in rows.get(column, ())
        ]
        for name in entrants
    }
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
    means, left_out = _means(board, {name: entrants[name] for name in names}, ranked, metric)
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

    model, setting, scope = _headings(contest)
    standings = [
        Standing(
            model or name,
            ranks.get(name),
            scores[name],
            name,
            [board.name(*cell) for cell in cells[name]],
            *sizes[name],
        )
        for name in names
    ]
    return Ranking(
        setting=setting,
        metric=metric,
        ranked_by=ranked_by,
        columns=list(parts),
        standings=standings,
        counted=[board.columns[column] for column in ranked],
        left_out=left_out,
        leads=leads,
        model=model,
        margin=margin,
        scope="" if is_alone else scope,
        averaged=list(contest.fixed) if len(contest.fixed) > 1 else [],
        dropped=dropped,
    )


def _headings(contest: Contest) -> tuple[str | None, str, str]:
    """Give a ranking's `model`, `setting` and `scope`."""
    (fixed, *others), kind = contest.fixed, contest.kind
    if others:
        fixed = f"{len(contest.fixed)} {SETTING if contest.entrant == MODEL else MODEL}s"
    if contest.entrant == MODEL and not others:
        setting = f"{fixed} {kind}".rstrip()
        return None, setting, f"With {setting}"
    scope = f"{'Averaged over' if others else 'For'} {fixed}" + (f" with {kind}" if kind else "")
    if contest.entrant == MODEL:
        return None, f"{fixed} {kind}".rstrip(), scope
    return fixed, kind, scope


def _runs(board: Board, contest: Contest, entrant: str) -> Runs:
    """Look up an entrant's runs, on the columns where it has them for all of `contest.fixed`."""
    own = [contest.rows[entrant].get(fixed, {}) for fixed in contest.fixed]
    return {
        column: [[board.cells[row, column] for row in rows[column]] for rows in own]
        for column in own[0]
        if all(column in rows for rows in own)
    }


def _sizes(runs: Sequence[Run]) -> tuple[float | None, float | None]:
    """Give the mean prompt's tokens and characters, where every run has them."""
    tokens = [run.prompt_tokens for run in runs if run.prompt_tokens is not None]
    characters = [run.log.prompt_characters for run in runs if run.log]
    return (
        fmean(tokens) if len(tokens) == len(runs) > 0 else None,
        fmean(characters) if len(characters) == len(runs) > 0 else None,
    )


def _columns_that_count(columns: Sequence[Column], entrants: Sequence[Runs]) -> tuple[Column, ...]:
    """One column of each split that most entrants have: the largest that two of them share."""
    holders = {column: [runs[column] for runs in entrants if column in runs] for column in columns}

    def merit(column: Column) -> tuple[bool, int, int, int]:
        runs = [own[0][0] for own in holders[column]]
        return (
            len(runs) > 1,
            max(run.items for run in runs),
            sum(bool(run.log) for run in runs),
            len(runs),
        )

    splits = {column.split for column in columns}
    best = {
        max((column for column in columns if column.split == split), key=merit) for split in splits
    }
    owned = (
        tuple(column for column in columns if column in best and column in runs)
        for runs in entrants
    )
    counts = Counter(filter(None, owned))
    return max(counts, key=lambda some: (counts[some], len(some)))


def _means(
    board: Board, entrants: Mapping[str, Runs], columns: Sequence[Column], metric: Metric
) -> tuple[dict[str, Mean], dict[str, str]]:
    """Give the score of each entrant that can be tested, and the reason for each that cannot."""
    left_out = {}
    for name, runs in entrants.items():
        lacking = [board.columns[column] for column in columns if column not in runs]
        if lacking:
            left_out[name] = f"no run on {', '.join(lacking)}"
        elif flaws := [
            r.flaw for column in columns for seeds in runs[column] for r in seeds if r.flaw
        ]:
            left_out[name] = flaws[0]
        elif not all(aligned(seeds, metric) for column in columns for seeds in runs[column]):
            left_out[name] = "no sample log"
    splits: dict[str, list[ByCluster]] = defaultdict(list)
    for column in columns:
        owned = [(n, seeds) for n in entrants if n not in left_out for seeds in entrants[n][column]]
        logged = aligned([run for _, seeds in owned for run in seeds], metric)
        if logged is None:
            reason = f"the logs of {board.columns[column]} differ in items"
            return {}, dict.fromkeys(entrants, reason)
        remaining = iter(logged)
        for name, seeds in owned:
            splits[name].append(over_seeds(list(itertools.islice(remaining, len(seeds)))))
    return {name: Mean.of(own) for name, own in splits.items()}, left_out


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
