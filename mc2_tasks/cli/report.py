"""`mc2 report`."""

import gc
import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from mc2_tasks.cli.arguments import Commands, add_command, names
from mc2_tasks.cli.output import (
    WIDTH,
    print_notes,
    print_report_table,
    until_the_pipe_closes,
)
from mc2_tasks.core.errors import UserError, printable
from mc2_tasks.core.files import write_whole

if TYPE_CHECKING:
    from mc2_tasks.report.analysis.board import Board
    from mc2_tasks.results.loading import Loaded, Wanted

EXIT_GATE_FAILED = 1
EXIT_UNDECIDED = 3
FORMATS = {
    "markdown": "Markdown",
    "latex": "LaTeX",
    "csv": "CSV",
    "json": "JSON",
    "html": "a web page",
}
NARROWING = ("model", "method", "split")
CURVES = ("k", "tokens", "cost", "thinking", "step", "size", "level")
MORE = "--all adds every metric, the paired tests and the breakdowns."


def fraction(text: str) -> float:
    """Parse an argument that is a number from 0 to 1."""
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError(f"{text} is not a fraction from 0 to 1 (80% is 0.8)")
    return float(text)


def bound(text: str) -> float:
    """Parse an argument that is a finite number, which a score can be compared with."""
    if not math.isfinite(float(text)):
        raise ArgumentTypeError(f"{text} is not a finite number")
    return float(text)


def add_margin(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--margin",
        type=fraction,
        metavar="X",
        help="how much worse than the best a cheaper setting may be (default: 0.05, five points)",
    )


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands,
        "report",
        run,
        "mc2 report results --html report.html",
        "--all --metric --against --html --markdown --latex --baseline --fail-under",
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="from --output_path")
    parser.add_argument("--all", action="store_true", help="every table, not only the answer")
    parser.add_argument(
        "--curve",
        action="append",
        default=[],
        choices=CURVES,
        help="plot the scores against this; step and size are read from the models' names",
    )
    parser.add_argument(
        "--against",
        type=names,
        metavar="METHOD,...",
        help="methods to compare with (default: random,global,mc2)",
    )
    parser.add_argument(
        "--metric",
        metavar="NAME",
        help="what is ranked and gated (default: exact_match, or else gold_bits_per_byte)",
    )
    add_margin(parser)
    parser.add_argument(
        "--items",
        choices=("open", "all", "none"),
        default="open",
        help="which test items the page holds; open leaves out SLOG's and those of private seeds",
    )
    for name in NARROWING:
        parser.add_argument(
            f"--{name}s", type=names, metavar="NAME,...", help=f"only these {name}s"
        )
    for name, title in FORMATS.items():
        parser.add_argument(
            f"--{name}", type=Path, metavar="FILE", help=f"also write the report as {title}"
        )
    parser.add_argument("--plots", type=Path, metavar="DIR", help="save the plots as SVG and PDF")
    gate = parser.add_argument_group("a gate for CI")
    gate.add_argument(
        "--baseline", type=Path, metavar="DIR", help="fail on a significant drop from these results"
    )
    gate.add_argument(
        "--min-drop", type=fraction, metavar="X", help="let drops smaller than X pass"
    )
    gate.add_argument("--fail-under", type=fraction, metavar="X", help="fail on a score below X")
    gate.add_argument(
        "--fail-over",
        type=bound,
        metavar="X",
        help="fail on a score above X, where lower is better",
    )


def run(args: Namespace) -> int:
    """Turn lm_eval's results into a leaderboard.

    Exits with 1 if the gate fails, and with 3 if a file is broken or the gate cannot compare a
    score with its baseline.
    """
    from mc2_tasks.report.publishing import Report
    from mc2_tasks.report.render.table import fitted
    from mc2_tasks.results.loading import load_runs

    if args.min_drop is not None and not args.baseline:
        raise UserError("--min-drop needs --baseline.")
    gc.set_threshold(100_000)  # or the collector walks a large board's samples again and again
    loaded = load_runs(args.folders, apart_from=[args.baseline] if args.baseline else [])
    wanted = {name: getattr(args, f"{name}s") or () for name in NARROWING}
    report = Report.of(loaded, wanted, args.metric, args.margin, args.against or (), args.curve)
    tables, notes = report.tables(every=args.all), list(report.findings.notes)
    for name in FORMATS:
        path = getattr(args, name)
        if path and name == "html":
            write_whole(path, report.page(args.items))
        elif path:
            report.write(path, name, [fitted(table, WIDTH) for table in tables])
    if args.plots:
        report.write_plots(args.plots)
    elif args.curve and not args.html:
        first = args.folders[0]
        folder = (first if first.is_dir() else first.parent) / "plots"
        report.write_plots(folder)
        notes.append(f"The plots are in {folder}.")
    with until_the_pipe_closes():
        for table in tables:
            print_report_table(table)
        for note in notes if args.all else [*notes, MORE]:
            print()
            print_notes([note])
    return _gate(report.board, loaded, wanted, args)


def _gate(board: "Board", loaded: "Loaded", wanted: "Wanted", args: Namespace) -> int:
    from mc2_tasks.report.analysis import gate

    verdict = gate.GateResult()
    if args.baseline:
        verdict = gate.check_against(
            args.baseline, args.folders, loaded, wanted, args.min_drop or 0, args.metric
        )
    failures = gate.check_bounds(board, args.fail_under, args.fail_over, args.metric)
    failures, undecided = failures + verdict.failures, loaded.broken + verdict.undecided
    is_gated = args.baseline or (args.fail_under, args.fail_over) != (None, None)
    undecided += gate.flawed(board) if is_gated else []
    for message in (*failures, *undecided):
        print(f"mc2: {printable(message)}", file=sys.stderr)
    if failures or undecided:
        return EXIT_GATE_FAILED if failures else EXIT_UNDECIDED
    if is_gated:
        print("\nThe gate passed.")
    if args.baseline:
        print(f"Scores compared with the baseline: {len(verdict.compared)}.")
    return 0
