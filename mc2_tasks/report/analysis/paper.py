"""A paper's main table: each model's methods on each split, and which of them beat a baseline."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from mc2_tasks.report.analysis.board import Board, Column
from mc2_tasks.report.analysis.contests import SETTING, Contest, find_contests
from mc2_tasks.report.analysis.entrants import Runs, columns_that_count, runs_of, testable_means
from mc2_tasks.report.analysis.scores import is_right_or_wrong
from mc2_tasks.report.statistics.intervals import ALPHA, holm
from mc2_tasks.report.statistics.paired import Paired
from mc2_tasks.results.metrics import Metric
from mc2_tasks.results.runs import Run


@dataclass(frozen=True)
class Entry:
    """One score of the table."""

    value: float
    beats_baseline: bool
    is_flawed: bool  # so that it is no rival of the others


@dataclass(frozen=True)
class PaperTable:
    """One metric on one kind of test. Each row ends with its mean, if there are several splits."""

    metric: Metric
    kind: str
    splits: Mapping[str, int]  # each with its number of items
    blocks: Mapping[str, Mapping[str, Sequence[Entry | None]]]  # by model, and then by setting
    baseline: str | None  # the method that others were tested against
    runs: Sequence[Run]


def paper_tables(
    board: Board, metric: str | None, baselines: Sequence[str]
) -> Iterator[PaperTable]:
    """Make a table for each kind of test, the plain one first. The first baseline there counts."""
    by_kind = defaultdict(list)
    for contest in sorted(find_contests(board, metric, SETTING), key=lambda c: c.kind):
        by_kind[contest.kind, contest.metric].append(contest)
    methods = {row.method for row in board.rows}
    baseline = next((name for name in baselines if name in methods), None)
    for contests in by_kind.values():
        yield _table(board, contests, baseline)


def _table(board: Board, contests: Sequence[Contest], baseline: str | None) -> PaperTable:
    metric = contests[0].metric
    models = {c.fixed[0]: {name: runs_of(board, c, name) for name in c.rows} for c in contests}
    entrants = [runs for settings in models.values() for runs in settings.values()]
    columns = columns_that_count(board, entrants, of_most=False)
    parts = [*([column] for column in columns), *([list(columns)] if columns[1:] else [])]
    blocks = {}
    for model, settings in models.items():
        shown = {name: runs for name, runs in settings.items() if runs.keys() & set(columns)}
        entries = [_entries(board, shown, part, metric, baseline) for part in parts]
        blocks[model] = {name: [column.get(name) for column in entries] for name in shown}
    used = {column: [run for runs in entrants for run in _on(runs, [column])] for column in columns}
    sizes = {board.columns[column]: max(run.items for run in runs) for column, runs in used.items()}
    runs = [run for own in used.values() for run in own]
    return PaperTable(metric, contests[0].kind, sizes, blocks, baseline, runs)


def _entries(
    board: Board,
    settings: Mapping[str, Runs],
    columns: Sequence[Column],
    metric: Metric,
    baseline: str | None,
) -> dict[str, Entry]:
    """Score one model's settings on these columns, with Holm's correction over the settings."""
    means, _ = testable_means(board, settings, columns, metric)
    runs = {name: _on(own, columns) for name, own in settings.items() if own.keys() >= set(columns)}
    rivals = [name for name in means if runs[name][0].method == baseline]
    pairs = {}
    for name in (name for name in means if name not in rivals):
        # The baseline with as many demonstrations, or else the only one.
        k = runs[name][0].spec.selection.k
        alike = [rival for rival in rivals if runs[rival][0].spec.selection.k == k] or rivals
        if len(alike) == 1:
            both = runs[name] + runs[alike[0]]
            is_counted = len(both) == 2 and all(is_right_or_wrong(run, metric) for run in both)
            scale = metric.higher_is_better, metric.is_share, is_counted
            pairs[name] = Paired(means[name], means[alike[0]], *scale)
    p_values = dict(zip(pairs, holm([paired.p_value() for paired in pairs.values()]), strict=True))
    return {
        name: Entry(
            fmean(fmean(r.scores[metric] for r in _on(settings[name], [c])) for c in columns),
            name in pairs and pairs[name].gain > 0 and p_values[name] < ALPHA,
            any(run.flaw for run in own),
        )
        for name, own in runs.items()
    }


def _on(runs: Runs, columns: Sequence[Column]) -> list[Run]:
    return [run for column in columns for seeds in runs.get(column, ()) for run in seeds]
