"""Checks for CI: no significant drop from a baseline, and no score under a floor."""

from dataclasses import dataclass, field, replace

from mc2_tasks.report.board import Board, pair
from mc2_tasks.report.statistics import holm

ALPHA = 0.05


@dataclass(frozen=True)
class Verdict:
    failures: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)  # cells that are missing or not comparable


def check_floor(board: Board, floor: float) -> list[str]:
    return [
        f"{board.name(row, column)}: {run.exact_match:.4g} is under {floor:g}."
        for row, column, run in board.filled()
        if run.exact_match < floor
    ]


def check_drops(board: Board, baseline: Board, min_drop: float) -> Verdict:
    """Every cell of the baseline must be here too. New cells have nothing to drop from."""
    verdict, tests = Verdict(), {}
    # A new checkpoint has a new name, so where each side has one model, the two are compared.
    old, new = ({row.model for row in side.rows} for side in (baseline, board))
    # Not by column, which for a zero-shot or augmented run depends on the runs beside it.
    current = {(row, column.tested, run.pool): run for row, column, run in board.filled()}
    for row, column, before in baseline.filled():
        name = baseline.name(row, column)
        place = replace(row, model=min(new)) if len(old) == len(new) == 1 else row
        if (now := current.get((place, column.tested, before.pool))) is None:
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
