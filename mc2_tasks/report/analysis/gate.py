"""Checks for CI. The gate passes only if it compared every new score and found none worse."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.roles import OF_A_SUCCESSOR
from mc2_tasks.report.analysis.board import Board, Column, Fields, Row, arrange
from mc2_tasks.report.analysis.scores import pair
from mc2_tasks.report.statistics.intervals import ALPHA, holm
from mc2_tasks.report.statistics.paired import Paired
from mc2_tasks.results.loading import Loaded, Wanted, load_runs
from mc2_tasks.results.metrics import Metric
from mc2_tasks.results.runs import Run

Place = tuple[Row, Fields, str | None, str | None]


@dataclass(frozen=True)
class GateResult:
    """What the gate found. It passes if there is no failure and nothing is undecided."""

    failures: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)  # cells that are missing or not comparable
    compared: list[str] = field(default_factory=list)


class _Match(NamedTuple):
    """A new score with its counterpart in the baseline."""

    row: str  # the new run's model and setting
    name: str
    metric: Metric
    now: Run
    before: Run


class _Test(NamedTuple):
    name: str
    metric: Metric
    paired: Paired


def check_bounds(
    board: Board, floor: float | None, ceiling: float | None, metric_name: str | None
) -> list[str]:
    """Give a message for each cell under `floor` or, where lower is better, over `ceiling`."""
    failures = []
    for row, column, run in board.filled():
        if (floor, ceiling) == (None, None) or (metric := run.metric(metric_name)) is None:
            continue
        side, bound = ("under", floor) if metric.higher_is_better else ("over", ceiling)
        if bound is None:
            raise UserError(
                f"{board.name(row, column)} is judged by {metric.name}, which needs --fail-{side}. "
                "--metric chooses another."
            )
        score = run.scores[metric]
        if score < bound if metric.higher_is_better else score > bound:
            failures.append(f"{board.name(row, column)}: {score:.4g} is {side} {bound:g}.")
    return failures


def flawed(board: Board) -> list[str]:
    """Give a message for each score that can pass no gate."""
    return [f"{board.name(row, col)}: {run.flaw}." for row, col, run in board.filled() if run.flaw]


def check_against(
    baseline: Path,
    folders: Sequence[Path],
    shown: Loaded,
    wanted: Wanted,
    min_drop: float,
    metric_name: str | None,
) -> GateResult:
    """Gate the runs that were loaded from `folders` against those in `baseline`.

    Either may lie inside the other, and no run counts for both sides.
    """
    others = [folder.resolve() for folder in folders if folder.resolve() != baseline.resolve()]
    if not others:
        raise UserError(
            f"{baseline} is both the results and the baseline, so there is nothing to compare."
        )
    new = shown if len(others) == len(folders) else load_runs(others, [baseline], shown.redact)
    sources = {run.source.resolve() for run in new.runs}
    loaded = load_runs([baseline], redact=shown.redact)
    old = replace(loaded, runs=[run for run in loaded.runs if run.source.resolve() not in sources])
    # The baseline may be an earlier checkpoint, under another name.
    is_named = any(run.model in wanted.get("model", ()) for run in old.runs)
    old = old.narrowed(wanted if is_named else {**wanted, "model": ()})
    return check_drops(arrange(new.narrowed(wanted)), old, min_drop, metric_name)


def check_drops(
    board: Board, before: Loaded, min_drop: float, metric_name: str | None
) -> GateResult:
    """Test each new score against the baseline's, and also their means.

    Seven small splits that each fall a little are one large fall. The scores and the means share
    the 5% of false alarms equally, and each half is divided by Holm's method.
    """
    result = GateResult(undecided=list(before.broken))
    matches = list(_matches(board, arrange(before), metric_name, result.undecided))
    if not matches and not result.undecided:
        result.undecided.append("the baseline has no run with this metric, method and split.")
    result.compared.extend(match.name for match in matches)
    singly = [_test(match.name, [match]) for match in matches]
    families = list(filter(None, (singly, _tests_of_means(matches))))
    for tests in families:
        p_values = holm([test.paired.p_value("less") for test in tests])
        for (name, metric, paired), p_value in zip(tests, p_values, strict=True):
            drop = -paired.gain
            if drop <= 0 or drop < min_drop:
                continue
            size = f"{metric.show(drop)} points" if metric.is_share else f"by {metric.show(drop)}"
            verb = "dropped" if metric.higher_is_better else "rose"
            change, corrected = f"{name}: {metric.name} {verb} {size}", p_value * len(families)
            lowest_p = len(families) * len(tests) * 0.5**paired.effective_items
            if corrected < ALPHA:
                result.failures.append(f"{change} (p = {corrected:.2g}).")
            elif lowest_p >= ALPHA:  # not even the loss of every item would be significant
                items = f"{paired.effective_items:.3g}"
                result.undecided.append(f"{change}, on too few items to test ({items}).")
    return result


def _test(name: str, matches: Sequence[_Match]) -> _Test:
    metric = matches[0].metric
    paired = pair([match.now for match in matches], [match.before for match in matches], metric)
    assert paired  # `_matches` gives only runs that can be paired
    return _Test(name, metric, paired)


def _tests_of_means(matches: Sequence[_Match]) -> list[_Test]:
    """Test the mean of all scores, and each row's own, whose fall another's rise could hide."""
    groups = defaultdict(list)
    for match in matches:
        groups[match.metric, match.row].append(match)
        groups[match.metric, ""].append(match)
    tests = []
    for (_, row), members in groups.items():
        if row and len(members) > 1:
            tests.append(_test(f"{row}, the mean of {len(members)} splits", members))
        elif len({member.row for member in members}) > 1:
            tests.append(_test(f"the mean of all {len(members)} scores", members))
    return tests


def _matches(
    board: Board, baseline: Board, metric_name: str | None, undecided: list[str]
) -> Iterator[_Match]:
    """Find each new score's counterpart. Any score of either side that has none is undecided."""
    earlier, models, used = _checkpoints(baseline), {row.model for row in baseline.rows}, set()
    for row, column, now in board.filled():
        metric = now.metric(metric_name)
        if metric is None:
            continue
        # A new checkpoint may have a new name, and is then compared with the only one before it.
        former = replace(row, model=min(models)) if len(models) == 1 else row
        candidates, name = earlier[_place(former, column, now)], board.name(row, column)
        before = next(iter(candidates.values())) if len(candidates) == 1 else candidates.get(former)
        if before is None:
            undecided.append(
                f"{name}: not compared, since the baseline has no such run. Add one to the "
                "baseline, or leave this one out with --models, --methods or --splits."
            )
            continue
        used.add(id(before))
        if before.flaw:
            undecided.append(f"{name}: the baseline's score is no measure, since {before.flaw}.")
        elif pair([now], [before], metric):
            yield _Match(f"{row.model}, {board.rows[row]}", name, metric, now, before)
        else:
            undecided.append(f"{name}: not comparable without two logs of the same items.")
    for row, column, before in baseline.filled():
        if before.metric(metric_name) and id(before) not in used:
            alike = any((r.method, c.split) == (row.method, column.split) for r, c in board.cells)
            reason = "not comparable: the items, pool or settings differ" if alike else "missing"
            undecided.append(f"{baseline.name(row, column)}: {reason}.")


def _checkpoints(board: Board) -> defaultdict[Place, dict[Row, Run]]:
    """Group the cells that differ only in their checkpoint."""
    found = defaultdict[Place, dict[Row, Run]](dict)
    for row, column, run in board.filled():
        found[_place(row, column, run)][row] = run
    return found


def _place(row: Row, column: Column, run: Run) -> Place:
    # The run's own row and pool, since its cell's can depend on the runs beside it.
    own = replace(Row.of(run), model=row.model).without(*OF_A_SUCCESSOR)
    return own, column.tested, run.pool, run.variant.get("yaml")
