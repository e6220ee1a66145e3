"""`mc2 report`."""

import sys
from argparse import ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from mc2_tasks.cli.arguments import Commands, add_command
from mc2_tasks.cli.output import print_table, printable
from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.storage.files import write_whole

if TYPE_CHECKING:
    from mc2_tasks.report.board import Board

EXIT_GATE_FAILED = 1
EXIT_UNDECIDED = 3
DEFAULT_BASELINES = ["random", "global", "mc2"]


def fraction(text: str) -> float:
    """An argument type: a number from 0 to 1."""
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError(f"{text} is not a fraction from 0 to 1 (80% is 0.8)")
    return float(text)


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "report", run)
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="from --output_path")
    parser.add_argument(
        "--against",
        type=lambda text: text.split(","),
        metavar="METHOD,...",
        help=f"methods to compare with (default: {','.join(DEFAULT_BASELINES)})",
    )
    parser.add_argument(
        "--metric",
        metavar="NAME",
        help="what is ranked and gated (default: exact_match, or else gold_bits_per_byte)",
    )
    for name in ("markdown", "csv", "json", "html"):
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help="also write this format")
    gate = parser.add_argument_group("a gate for CI")
    gate.add_argument("--baseline", type=Path, metavar="DIR", help="fail on a significant drop")
    gate.add_argument("--min-drop", type=fraction, metavar="X", help="of at least this much")
    gate.add_argument("--fail-under", type=fraction, metavar="X", help="fail on a score below X")
    gate.add_argument("--fail-over", type=float, metavar="X", help="or above X, if lower is better")


def run(args: Namespace) -> int:
    """Turn lm_eval's results into a leaderboard.

    Exits with 1 if the gate fails, and with 3 if a file is broken or the gate meets a cell that is
    missing or not comparable.
    """
    from mc2_tasks.report import formats
    from mc2_tasks.report.board import arrange
    from mc2_tasks.report.figures import compute_figures
    from mc2_tasks.report.runs import load_runs
    from mc2_tasks.report.tables import tables

    if args.min_drop is not None and not args.baseline:
        raise UserError("--min-drop needs --baseline.")
    loaded = load_runs(args.folders, apart_from=[args.baseline] if args.baseline else [])
    board = arrange(loaded)
    methods = sorted({row.method for row in board.rows})
    if absent := [method for method in args.against or () if method not in methods]:
        raise UserError(f"--against {absent[0]}: the runs have only {', '.join(methods)}.")
    figures = compute_figures(board, args.against or DEFAULT_BASELINES)
    if args.metric not in (None, *(names := [metric.name for metric in figures.metrics])):
        raise UserError(f"--metric {args.metric}: the runs have only {', '.join(names)}.")
    made = tables(figures, args.metric)

    for table in made:
        print(f"\n{printable(table.title)}\n")
        print_table(table.header, table.rows, table.labels)
    for note in figures.notes:
        print(f"\n{printable(note)}")
    writers = {"markdown": formats.as_markdown, "csv": formats.as_csv, "json": formats.as_json}
    for name, writer in writers.items():
        if path := getattr(args, name):
            write_whole(path, printable(writer(figures, made)))
    if args.html:
        from mc2_tasks.report.page import as_html

        for run in board.cells.values():
            if run.log and run.benchmark and run.benchmark.caution:
                warn_once(run.benchmark.caution)
        write_whole(args.html, printable(as_html(board, figures, made, args.metric)))
    return _gate(board, loaded.broken, args)


def _gate(board: "Board", broken: list[str], args: Namespace) -> int:
    from mc2_tasks.report.board import arrange
    from mc2_tasks.report.gate import check_bounds, check_drops
    from mc2_tasks.report.runs import load_runs

    failures = check_bounds(board, args.fail_under, args.fail_over, args.metric)
    undecided = list(broken)
    if args.baseline:
        if args.baseline.resolve() in [folder.resolve() for folder in args.folders]:
            warn_once(
                f"{args.baseline} is both results and baseline, so it is compared with itself"
            )
        before = load_runs([args.baseline], apart_from=args.folders)
        verdict = check_drops(board, arrange(before), args.min_drop or 0, args.metric)
        failures += verdict.failures
        undecided += [*before.broken, *verdict.undecided]
    for message in (*failures, *undecided):
        print(f"mc2: {printable(message)}", file=sys.stderr)
    if failures or undecided:
        return EXIT_GATE_FAILED if failures else EXIT_UNDECIDED
    if args.baseline or (args.fail_under, args.fail_over) != (None, None):
        print("\nThe gate passed.")
    return 0
