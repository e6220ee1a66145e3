"""How far up the levels of `mc2_fresh` and `mc2_chains` each model gets."""

from collections import defaultdict
from dataclasses import dataclass

from mc2_tasks.data.benchmarks import TIERS
from mc2_tasks.report.analysis.board import Board, Column, spell
from mc2_tasks.results.metrics import EXACT_MATCH, Metric
from mc2_tasks.scoring.likelihood import GREEDY_MATCH


@dataclass(frozen=True)
class Reach:
    """The highest level at which a model gets at least half of the items right."""

    model: str
    setting: str
    metric: Metric
    level: int | None
    levels_run: list[int]
    family: str  # the benchmark's title


def level_of(column: Column) -> int | None:
    return TIERS[column.split].number if column.split in TIERS else None


def family_of(column: Column) -> str:
    """Name the generated benchmark that a column tests, such as Chains, or give "" if none."""
    return TIERS[column.split].benchmark.title if column.split in TIERS else ""


def kind_of(column: Column) -> str:
    """Name what sets a level's items apart from the default ones, such as `fresh_seed=7`."""
    tested = dict(column.tested)
    return spell({n: tested[n] for n in ("fresh_seed", "part") if tested.get(n, "0") != "0"})


def find_reaches(board: Board) -> list[Reach]:
    """Of several runs on one level, such as under two limits, the largest counts."""
    scores: dict[tuple[str, str, Metric, str], dict[int, float]] = defaultdict(dict)
    for row, column, run in sorted(board.filled(), key=lambda cell: cell[2].items):
        metric = run.metric(EXACT_MATCH.name) or run.metric(GREEDY_MATCH)
        level = level_of(column)
        if level and metric and not run.flaw:
            setting = f"{board.rows[row]} {kind_of(column)}".rstrip()
            scores[row.model, setting, metric, family_of(column)][level] = run.scores[metric]
    reaches = [
        Reach(*key[:3], max((n for n in own if own[n] >= 0.5), default=None), sorted(own), key[3])
        for key, own in scores.items()
    ]
    return sorted(reaches, key=lambda reach: (reach.family, -(reach.level or 0)))
