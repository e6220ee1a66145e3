"""`mc2 report`."""

import math
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mc2_tasks.cli.arguments import Commands, add_command, names
from mc2_tasks.cli.output import (
    WIDTH,
    print_notes,
    print_report_table,
    printable,
    until_the_pipe_closes,
)
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.files import write_whole
from mc2_tasks.core.ownership import write_ours

if TYPE_CHECKING:
    from mc2_tasks.report.analysis.board import Board
    from mc2_tasks.report.analysis.findings import Findings
    from mc2_tasks.report.render.table import Table
    from mc2_tasks.results.loading import Loaded, Wanted

EXIT_GATE_FAILED = 1
EXIT_UNDECIDED = 3
FORMATS = ("markdown", "latex", "csv", "json", "html")
NARROWING = ("model", "method", "split")
DEFAULT_BASELINES = ["random", "global", "mc2"]
CURVES = ("k", "tokens", "step", "size", "level")
MORE = "--all adds every metric, the paired tests and the breakdowns."


def fraction(text: str) -> float:
    """An argument type: a number from 0 to 1."""
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError(f"{text} is not a fraction from 0 to 1 (80% is 0.8)")
    return float(text)


def bound(text: str) -> float:
    """An argument type: a number that a score can be compared with."""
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
    parser = add_command(commands, "report", run)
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
        help=f"methods to compare with (default: {','.join(DEFAULT_BASELINES)})",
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
    for name in FORMATS:
        parser.add_argument(
            f"--{name}", type=Path, metavar="FILE", help=f"also write the report as {name}"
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

    Exits with 1 if the gate fails, and with 3 if a file is broken or the gate meets a cell that is
    missing or not comparable.
    """
    from mc2_tasks.report.analysis.board import arrange
    from mc2_tasks.report.analysis.findings import compute_findings
    from mc2_tasks.report.render.detail_tables import comparisons
    from mc2_tasks.report.render.table import fitted
    from mc2_tasks.report.render.tables import all_tables, main_tables
    from mc2_tasks.results.loading import load_runs

    if args.min_drop is not None and not args.baseline:
        raise UserError("--min-drop needs --baseline.")
    loaded = load_runs(args.folders, apart_from=[args.baseline] if args.baseline else [])
    wanted = {name: getattr(args, f"{name}s") or () for name in NARROWING}
    for name, values in wanted.items():
        _require_present(f"{name}s", values, (getattr(run, name) for run in loaded.runs))
    board = arrange(loaded.narrowed(wanted))
    if not board.cells:
        raise UserError("no run fits --models, --methods and --splits together.")
    _require_present("against", args.against, (row.method for row in board.rows))
    metrics = (metric.name for one in board.cells.values() for metric in one.scores)
    _require_present("metric", args.metric and [args.metric], metrics)
    findings = compute_findings(board, args.against or DEFAULT_BASELINES, args.metric, args.margin)
    made = (all_tables if args.all else main_tables)(findings, args.metric)
    if args.against and not args.all:
        paired = (comparisons(findings, metric) for metric in findings.headlines(args.metric))
        made += [table for table in paired if table.rows]

    written = _write_files(board, findings, [fitted(table, WIDTH) for table in made], args)
    with until_the_pipe_closes():
        for table in made:
            print_report_table(table)
        for note in (*findings.notes, *written, *([] if args.all else [MORE])):
            print()
            print_notes([note])
    return _gate(board, loaded, wanted, args)


def _require_present(flag: str, wanted: Sequence[str] | None, present: Iterable[str]) -> None:
    found = sorted(set(present))
    if absent := [name for name in wanted or () if name not in found]:
        raise UserError(f"--{flag} {absent[0]}: the runs have only {', '.join(found)}.")


def _write_files(
    board: "Board", findings: "Findings", tables: Sequence["Table"], args: Namespace
) -> list[str]:
    """Returns a note if it chose a place itself."""
    from mc2_tasks.report.analysis.curves import find_curve, require_points
    from mc2_tasks.report.render import formats

    for name in args.curve:
        require_points(
            [find_curve(board, name, one) for one in findings.headlines(args.metric)], name
        )
    for path, render in (
        (args.markdown, formats.as_markdown),
        (args.latex, formats.as_latex),
        (args.csv, formats.as_csv),
        (args.json, formats.as_json),
    ):
        if path:
            write_whole(path, printable(render(findings, tables)))
    if args.html:
        from mc2_tasks.report.render.page import as_html

        page = as_html(board, findings, args.metric, args.curve, args.items)
        write_whole(args.html, printable(page))
    if args.plots:
        _write_plots(args.plots, board, findings, args)
    elif args.curve and not args.html:
        first = args.folders[0]
        _write_plots(
            folder := (first if first.is_dir() else first.parent) / "plots", board, findings, args
        )
        return [f"The plots are in {folder}."]
    return []


def _write_plots(folder: Path, board: "Board", findings: "Findings", args: Namespace) -> None:
    from mc2_tasks.report.render.plots import plots

    write_ours(
        folder,
        {
            re.sub(r"\W+", "_", title.lower()) + f".{kind}": content
            for kind in ("svg", "pdf")
            for title, content in plots(board, findings, args.metric, args.curve, kind).items()
        },
    )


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
