"""Gathers the runs of a contest's entrants, and finds on which columns they can be compared."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from mc2_tasks.data.splitting.splits import CONTROL
from mc2_tasks.report.analysis.board import Board, Column
from mc2_tasks.report.analysis.contests import Contest
from mc2_tasks.report.analysis.estimates import Seeds, over_seeds
from mc2_tasks.report.analysis.scores import aligned
from mc2_tasks.report.statistics.paired import ByCluster, Mean
from mc2_tasks.results.metrics import Metric

# One entrant's runs on each column: a list of seeds for each of the contest's `fixed`.
Runs = Mapping[Column, Sequence[Seeds]]


def runs_of(board: Board, contest: Contest, entrant: str) -> Runs:
    """Look up an entrant's runs, on the columns where it has them for all of `contest.fixed`."""
    own = [contest.rows[entrant].get(fixed, {}) for fixed in contest.fixed]
    return {
        column: [[board.cells[row, column] for row in rows[column]] for rows in own]
        for column in own[0]
        if all(column in rows for rows in own)
    }


def columns_of(board: Board, entrants: Sequence[Runs]) -> list[Column]:
    """List the columns that any entrant has. A control is no split in its own right."""
    columns = [column for column in board.columns if any(column in runs for runs in entrants)]
    return [column for column in columns if column.kind != CONTROL] or columns


def columns_that_count(
    board: Board, entrants: Sequence[Runs], *, of_most: bool = True
) -> tuple[Column, ...]:
    """Choose each split's largest column that two entrants share, of the splits that most have."""
    columns = columns_of(board, entrants)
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
    if not of_most:
        return tuple(column for column in columns if column in best)
    owned = (
        tuple(column for column in columns if column in best and column in runs)
        for runs in entrants
    )
    counts = Counter(filter(None, owned))
    return max(counts, key=lambda some: (counts[some], len(some)))


def testable_means(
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
