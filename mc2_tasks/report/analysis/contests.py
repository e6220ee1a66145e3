"""Finds the runs that can be ranked against each other: models, or settings."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from mc2_tasks.core.roles import OF_THE_MODEL, Role, role_of
from mc2_tasks.report.analysis.board import Board, Column, Fields, Row, spell, unusual
from mc2_tasks.results.metrics import Metric

MODEL, SETTING = "model", "setting"

Model = tuple[str, Fields]  # its name and its own details
Rows = dict[Column, list[Row]]  # rows that differ only in their seeds


@dataclass(frozen=True)
class Contest:
    """Models under some settings, or settings under some models, on one kind of test."""

    entrant: str  # MODEL or SETTING
    fixed: Sequence[str]  # the settings or the models that each entrant's score is the mean of
    kind: str  # of test, such as `part=dev`. Empty for the plain one
    metric: Metric
    rows: Mapping[str, Mapping[str, Rows]]  # by entrant, and then by one of `fixed`


def find_contests(board: Board, metric_name: str | None, entrant: str) -> list[Contest]:
    """Make a contest of models for each setting, or one of settings for each model."""
    models = dict.fromkeys(map(_model, board.rows))
    names = dict(zip(models, _names(models), strict=True))
    found: dict[tuple[str, str, Metric], dict[str, dict[str, Rows]]] = defaultdict(dict)
    for row, column, run in board.filled():
        metric = run.metric(metric_name)
        if metric is None:
            continue
        if entrant == MODEL:  # a setting's name on the board depends on its model's other rows
            details = spell(unusual(row.without(*OF_THE_MODEL, Role.SEED)))
            name, fixed = names[_model(row)], f"{row.method} {details}".rstrip()
        else:
            name, fixed = board.setting(row, *OF_THE_MODEL, Role.SEED), names[_model(row)]
        kind = spell({key: value for key, value in column.tested if role_of(key) is Role.KIND})
        rows = found[fixed, kind, metric].setdefault(name, {fixed: {}})[fixed]
        rows.setdefault(column, []).append(row)
    return [
        Contest(entrant, [fixed], kind, metric, rows)
        for (fixed, kind, metric), rows in found.items()
    ]


def joined(contests: Sequence[Contest]) -> Iterator[Contest]:
    """Join the contests of each kind of test into one, where both models and settings vary.

    A mean is fair only over runs that every ranked entrant has. So the contests that are joined
    are those that make the largest full grid, and other entrants get no rank.
    """
    by_kind = defaultdict(list)
    for contest in contests:
        by_kind[contest.kind, contest.metric].append(contest)
    for (kind, metric), alike in by_kind.items():
        grids = [
            (len(contest.rows), [c for c in alike if c.rows.keys() >= contest.rows.keys()])
            for contest in alike
        ]
        grids = [(entrants, full) for entrants, full in grids if entrants > 1 and len(full) > 1]
        if not grids:
            continue
        _, members = max(grids, key=lambda grid: grid[0] * len(grid[1]))
        rows: dict[str, dict[str, Rows]] = defaultdict(dict)
        for member in members:
            for name, own in member.rows.items():
                rows[name].update(own)
        fixed = [member.fixed[0] for member in members]
        if any(_has_whole_column(own, fixed) for own in rows.values()):
            yield Contest(members[0].entrant, fixed, kind, metric, rows)


def kind_in_words(kind: str) -> str:
    """Turn fields such as `part=dev` into words for a title: "on the development items".

    The mode is left out, since the metric shows it, and so is the default seed.
    """
    fields = [field for field in kind.split() if field not in ("mode=likelihood", "fresh_seed=0")]
    others = " ".join(field for field in fields if field != "part=dev")
    words = ("on the development items" * ("part=dev" in fields), others and f"under {others}")
    return " ".join(filter(None, words))


def _has_whole_column(rows: Mapping[str, Rows], fixed: Sequence[str]) -> bool:
    return bool(set.intersection(*(set(rows.get(name, ())) for name in fixed)))


def _model(row: Row) -> Model:
    return row.model, tuple(field for field in row.details if role_of(field[0]) in OF_THE_MODEL)


def _names(models: Collection[Model]) -> Iterator[str]:
    for model, details in models:
        shared = set.intersection(*(set(others) for name, others in models if name == model))
        yield f"{model} {spell(dict(set(details) - shared))}".rstrip()
