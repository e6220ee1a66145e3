"""Checks for CI: no significant drop from a baseline, and no score under a floor."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from mc2_tasks.report.board import TRAINED_FIELDS, Board, Column, Fields, Row, pair
from mc2_tasks.report.runs import Run
from mc2_tasks.report.statistics import holm

ALPHA = 0.05

Place = tuple[Row, Fields, str | None]


@dataclass(frozen=True)
class Verdict:
    """What the gate found. Both lists are empty if it passed."""

    failures: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)  # cells that are missing or not comparable


def check_floor(board: Board, floor: float) -> list[str]:
    """A message for each cell that scores under `floor`."""
    return [
        f"{board.name(row, column)}: {run.exact_match:.4g} is under {floor:g}."
        for row, column, run in board.filled()
        if run.exact_match < floor
    ]


def check_drops(board: Board, baseline: Board, min_drop: float) -> Verdict:
    """Every cell of the baseline must be here too. New cells have nothing to drop from."""
    verdict, tests = Verdict(), {}
    # A new checkpoint has a new name or new weights. Where each side has one, the two are compared.
    old, new = ({row.model for row in side.rows} for side in (baseline, board))
    earlier, later = _checkpoints(baseline), _checkpoints(board)
    for row, column, before in baseline.filled():
        name = baseline.name(row, column)
        renamed = replace(row, model=min(new)) if len(old) == len(new) == 1 else row
        candidates = later[_place(renamed, column, before)]
        is_sole = len(candidates) == len(earlier[_place(row, column, before)]) == 1
        now = next(iter(candidates.values())) if is_sole else candidates.get(renamed)
        if now is None:
            alike = any((r.method, c.split) == (row.method, column.split) for r, c in board.cells)
            reason = "not comparable: the items, pool or settings differ" if alike else "missing"
            verdict.undecided.append(f"{name}: {reason}.")
        elif (paired := pair(now, before)) is None:
            verdict.undecided.append(f"{name}: not comparable without both sample logs.")
        else:
            tests[name] = paired

    p_values = holm([paired.p_value("less") for paired in tests.values()])
    for (name, paired), p_value in zip(tests.items(), p_values, strict=True):
        if p_value < ALPHA and -paired.difference >= min_drop:
            drop = f"{-100 * paired.difference:.1f} points"
            verdict.failures.append(f"{name}: dropped {drop} (Holm-corrected p = {p_value:.2g}).")
    return verdict


def _checkpoints(board: Board) -> defaultdict[Place, dict[Row, Run]]:
    """The cells, with those together that differ only in how their training came out."""
    found = defaultdict[Place, dict[Row, Run]](dict)
    for row, column, run in board.filled():
        found[_place(row, column, run)][row] = run
    return found


def _place(row: Row, column: Column, run: Run) -> Place:
    details = tuple((name, value) for name, value in row.details if name not in TRAINED_FIELDS)
    # The run's own pool: the column of a zero-shot or augmented run depends on the runs beside it.
    return replace(row, details=details), column.tested, run.pool
