"""Checks for CI: no significant drop from a baseline, and no score under a floor."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.roles import OF_A_SUCCESSOR
from mc2_tasks.report.board import Board, Column, Fields, Row, arrange, pair
from mc2_tasks.report.runs import Run, Wanted, load_runs
from mc2_tasks.report.statistics import ALPHA, holm

Place = tuple[Row, Fields, str | None]


@dataclass(frozen=True)
class Verdict:
    """What the gate found. Both lists are empty if it passed."""

    failures: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)  # cells that are missing or not comparable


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


def check_baseline(
    board: Board, folder: Path, wanted: Wanted, min_drop: float, metric_name: str | None
) -> Verdict:
    """Compare with the runs in `folder`. The board's own may lie there, and count as the oldest."""
    loaded, own = load_runs([folder]), {run.source.resolve() for run in board.cells.values()}
    runs = [replace(run, date=0) if run.source.resolve() in own else run for run in loaded.runs]
    if not any(run.model in wanted.get("model", ()) for run in runs):
        wanted = {**wanted, "model": ()}  # it may be an earlier checkpoint, under another name
    baseline = arrange(replace(loaded, runs=runs).narrowed(wanted))
    verdict = check_drops(board, baseline, min_drop, metric_name)
    return replace(verdict, undecided=[*loaded.broken, *verdict.undecided])


def check_drops(board: Board, baseline: Board, min_drop: float, metric_name: str | None) -> Verdict:
    """Every cell of the baseline must be here too. New cells have nothing to drop from."""
    verdict, tests = Verdict(), []
    # A new checkpoint has a new name or new weights. Where each side has one, the two are compared.
    old, new = ({row.model for row in side.rows} for side in (baseline, board))
    earlier, later = _checkpoints(baseline), _checkpoints(board)
    for row, column, before in baseline.filled():
        if (metric := before.metric(metric_name)) is None:
            continue
        name = baseline.name(row, column)
        renamed = replace(row, model=min(new)) if len(old) == len(new) == 1 else row
        candidates = later[_place(renamed, column, before)]
        # A lone checkpoint is compared with its successor, even if its own run stands beside that.
        is_sole = len(earlier[_place(row, column, before)]) == 1
        is_sole &= len(candidates) == 1 or renamed in candidates
        successors = {r: run for r, run in candidates.items() if is_sole or r == renamed}
        if not successors:
            alike = any((r.method, c.split) == (row.method, column.split) for r, c in board.cells)
            reason = "not comparable: the items, pool or settings differ" if alike else "missing"
            verdict.undecided.append(f"{name}: {reason}.")
        for successor, now in successors.items():
            if paired := pair(now, before, metric):
                label = f"{name}, against {board.rows[successor]}" if len(successors) > 1 else name
                tests.append((label, metric, paired))
            else:
                verdict.undecided.append(f"{name}: not comparable without both sample logs.")
    if not tests and not verdict.undecided:
        verdict.undecided.append("the baseline has no run with this metric, method and split.")

    p_values = holm([paired.p_value("less") for *_, paired in tests])
    for (name, metric, paired), p_value in zip(tests, p_values, strict=True):
        if p_value < ALPHA and (drop := abs(paired.difference)) >= min_drop:
            size = f"{metric.show(drop)} points" if metric.is_share else f"by {metric.show(drop)}"
            verdict.failures.append(
                f"{name}: {metric.name} {'dropped' if metric.higher_is_better else 'rose'} {size} "
                f"(Holm-corrected p = {p_value:.2g})."
            )
    return verdict


def _checkpoints(board: Board) -> defaultdict[Place, dict[Row, Run]]:
    """The cells, with those together that differ only in their checkpoint."""
    found = defaultdict[Place, dict[Row, Run]](dict)
    for row, column, run in board.filled():
        found[_place(row, column, run)][row] = run
    return found


def _place(row: Row, column: Column, run: Run) -> Place:
    # The run's own pool: the column of a zero-shot or augmented run depends on the runs beside it.
    return row.without(*OF_A_SUCCESSOR), column.tested, run.pool
