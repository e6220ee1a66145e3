"""Checks for CI. The gate passes only what it has compared and found no worse."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.roles import OF_A_SUCCESSOR
from mc2_tasks.report.board import Board, Column, Fields, Row, arrange
from mc2_tasks.report.loading import Loaded, Wanted, load_runs
from mc2_tasks.report.metrics import Metric
from mc2_tasks.report.runs import Run
from mc2_tasks.report.scores import pair
from mc2_tasks.report.statistics import ALPHA, Paired, holm

Place = tuple[Row, Fields, str | None, str | None]


@dataclass(frozen=True)
class Verdict:
    """What the gate found. It passes if there is no failure and nothing is undecided."""

    failures: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)  # cells that are missing or not comparable
    compared: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # new cells, which the baseline lacks


def check_bounds(
    board: Board, floor: float | None, ceiling: float | None, metric_name: str | None
) -> list[str]:
    """A message for each cell under `floor` or, where lower is better, over `ceiling`."""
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


def load_baseline(folder: Path, results: Loaded, wanted: Wanted, *, is_results: bool) -> Loaded:
    """The runs in `folder`, less the results themselves if those lie inside it."""
    loaded = load_runs([folder], redact=results.redact)
    own = set() if is_results else {run.source.resolve() for run in results.runs}
    runs = [run for run in loaded.runs if run.source.resolve() not in own]
    if not any(run.model in wanted.get("model", ()) for run in runs):
        wanted = {**wanted, "model": ()}  # it may be an earlier checkpoint, under another name
    return replace(loaded, runs=runs).narrowed(wanted)


def check_drops(board: Board, before: Loaded, min_drop: float, metric_name: str | None) -> Verdict:
    """Test each of the baseline's cells against its successors, with Holm's correction."""
    verdict = Verdict(undecided=list(before.broken))
    tests = _tests(board, arrange(before), metric_name, verdict)
    if not tests and not verdict.undecided:
        verdict.undecided.append("the baseline has no run with this metric, method and split.")
    p_values = holm([paired.p_value("less") for *_, paired in tests])
    for (name, metric, paired), p_value in zip(tests, p_values, strict=True):
        verdict.compared.append(name)
        if (drop := -float(paired.gains.mean())) <= 0 or drop < min_drop:
            continue
        size = f"{metric.show(drop)} points" if metric.is_share else f"by {metric.show(drop)}"
        change = f"{name}: {metric.name} {'dropped' if metric.higher_is_better else 'rose'} {size}"
        if p_value < ALPHA:
            verdict.failures.append(f"{change} (Holm-corrected p = {p_value:.2g}).")
        elif len(tests) * 0.5 ** len(paired.gains) >= ALPHA:  # it could not have failed
            verdict.undecided.append(f"{change}, on too few items to test ({len(paired.gains)}).")
    return verdict


def _tests(
    board: Board, baseline: Board, metric_name: str | None, verdict: Verdict
) -> list[tuple[str, Metric, Paired]]:
    """The pairs to test. Whatever has no pair is noted in `verdict`."""
    tests, paired_cells = [], set()
    # A new checkpoint has a new name or new weights. Where each side has one, the two are compared.
    old, new = ({row.model for row in side.rows} for side in (baseline, board))
    earlier, later = _checkpoints(baseline), _checkpoints(board)
    for row, column, before in baseline.filled():
        if (metric := before.metric(metric_name)) is None:
            continue
        name = baseline.name(row, column)
        renamed = replace(row, model=min(new)) if len(old) == len(new) == 1 else row
        candidates = later[_place(renamed, column, before)]
        # Of several checkpoints, each that is run again is compared with itself. A checkpoint that
        # the baseline lacks is compared with the baseline's, if that has only one.
        is_sole = len(earlier[_place(row, column, before)]) == 1
        successors = {r: run for r, run in candidates.items() if is_sole or r == renamed}
        if not successors:
            alike = any((r.method, c.split) == (row.method, column.split) for r, c in board.cells)
            reason = "not comparable: the items, pool or settings differ" if alike else "missing"
            verdict.undecided.append(f"{name}: {reason}.")
        for successor, now in successors.items():
            paired_cells.add(id(now))
            if paired := pair(now, before, metric):
                label = f"{name}, against {board.rows[successor]}" if len(successors) > 1 else name
                tests.append((label, metric, paired))
            else:
                verdict.undecided.append(
                    f"{name}: not comparable without two logs of the same items."
                )
    for row, column, run in board.filled():
        if id(run) not in paired_cells:
            verdict.unchecked.append(board.name(row, column))
    return tests


def _checkpoints(board: Board) -> defaultdict[Place, dict[Row, Run]]:
    """The cells, with those together that differ only in their checkpoint."""
    found = defaultdict[Place, dict[Row, Run]](dict)
    for row, column, run in board.filled():
        found[_place(row, column, run)][row] = run
    return found


def _place(row: Row, column: Column, run: Run) -> Place:
    # The run's own row and pool, since its cell's can depend on the runs beside it.
    own = replace(Row.of(run), model=row.model).without(*OF_A_SUCCESSOR)
    return own, column.tested, run.pool, run.variant.get("yaml")
