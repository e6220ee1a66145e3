"""From folders of results to a report's tables, files and plots."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mc2_tasks.core.errors import UserError, printable
from mc2_tasks.core.files import write_whole
from mc2_tasks.core.ownership import is_replaceable, write_ours
from mc2_tasks.report.analysis.board import Board, arrange
from mc2_tasks.report.analysis.curves import find_curve, require_points
from mc2_tasks.report.analysis.findings import Findings, compute_findings
from mc2_tasks.report.analysis.paper import paper_tables
from mc2_tasks.report.render import formats
from mc2_tasks.report.render.detail_tables import comparisons
from mc2_tasks.report.render.paper import paper_table
from mc2_tasks.report.render.table import Table
from mc2_tasks.report.render.tables import all_tables, main_tables
from mc2_tasks.results.loading import Loaded, Wanted

BASELINES = ("random", "global", "mc2")


@dataclass(frozen=True)
class Report:
    """Runs, and what they show about one metric."""

    board: Board
    findings: Findings
    metric: str | None
    against: Sequence[str] = ()  # the baselines, if the user named some
    curves: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        loaded: Loaded,
        wanted: Wanted,
        metric: str | None,
        margin: float | None,
        against: Sequence[str] = (),
        curves: Sequence[str] = (),
    ) -> "Report":
        """Analyse the `wanted` runs. Refuses a name that none of them has."""
        for name, values in wanted.items():
            _require_present(f"{name}s", values, (getattr(run, name) for run in loaded.runs))
        board = arrange(loaded.narrowed(wanted))
        if not board.cells:
            raise UserError("no run fits --models, --methods and --splits together.")
        _require_present("against", against, (row.method for row in board.rows))
        metrics = (metric.name for run in board.cells.values() for metric in run.scores)
        _require_present("metric", [metric] if metric else [], metrics)
        findings = compute_findings(board, against or BASELINES, metric, margin)
        for name in curves:
            require_points([find_curve(board, name, of) for of in findings.headlines(metric)], name)
        return cls(board, findings, metric, against, curves)

    def tables(self, *, every: bool) -> list[Table]:
        """Make every table, or only the answer and any paired tests that the user asked for."""
        if every:
            return all_tables(self.findings, self.metric)
        metrics = self.findings.headlines(self.metric) if self.against else []
        paired = (comparisons(self.findings, metric) for metric in metrics)
        return main_tables(self.findings, self.metric) + [table for table in paired if table.rows]

    def write(self, path: Path, format_name: str, tables: Sequence[Table]) -> None:
        """Write the tables as markdown, latex, csv or json. The first two open with a paper's."""
        if format_name in ("markdown", "latex"):
            found = paper_tables(self.board, self.metric, self.against or BASELINES)
            first, *others = [*map(paper_table, found), *tables]
            answer = tables[0].verdict
            others = [
                replace(table, verdict=()) if table is tables[0] else table for table in others
            ]
            tables = [replace(first, verdict=answer), *others]
        write_whole(path, printable(formats.RENDERERS[format_name](self.findings, tables)))

    def page(self, items: str = "open") -> str:
        """Make the HTML page, which holds the test items that `items` names."""
        from mc2_tasks.report.render.page import as_html  # matplotlib takes a second to import

        return printable(as_html(self.board, self.findings, self.metric, self.curves, items))

    def write_page_in(self, folder: Path) -> Path:
        """Write the page beside any of the user's own, and return its path."""
        names = itertools.chain(["report.html"], (f"report-{n}.html" for n in itertools.count(2)))
        name = next(name for name in names if is_replaceable(folder, name))
        write_ours(folder, {name: self.page().encode()})
        return folder / name

    def write_plots(self, folder: Path) -> None:
        """Write each plot as SVG and as PDF."""
        from mc2_tasks.report.render.plots import plots

        files = {
            re.sub(r"\W+", "_", title.lower()) + f".{kind}": content
            for kind in ("svg", "pdf")
            for title, content in plots(
                self.board, self.findings, self.metric, self.curves, kind
            ).items()
        }
        write_ours(folder, files)


def _require_present(flag: str, wanted: Iterable[str], present: Iterable[str]) -> None:
    found = sorted(set(present))
    absent = [name for name in wanted if name not in found]
    if absent:
        raise UserError(f"--{flag} {absent[0]}: the runs have only {', '.join(found)}.")
