"""The report as one page that needs no network. Its tables show without its script."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from mc2_tasks.report.board import Board
from mc2_tasks.report.findings import Findings
from mc2_tasks.report.page.data import page_data
from mc2_tasks.report.plots import plots
from mc2_tasks.report.tables import score_table, tables

MAX_BYTES = 24_500_000
_MARKUP_BYTES = 1000  # round each cell's data, and its entry in the index


def as_html(board: Board, findings: Findings, metric: str | None) -> str:
    """`metric` is the one to show first and to plot, or None for each run's headline."""
    jinja = Environment(
        loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined
    )
    template = jinja.get_template("page.html")
    script, style = (
        (files(__name__) / name).read_text(encoding="utf-8") for name in ("page.js", "page.css")
    )
    headlines = {found.name for run in board.cells.values() if (found := run.metric(metric))}
    fixed = {
        "findings": findings,
        "scores": [score_table(findings, one) for one in findings.metrics],
        "headlines": headlines,
        "tables": [table for table in tables(findings, metric) if not table.metric],
        "plots": {title: _base64(svg) for title, svg in plots(board, findings, metric).items()},
        "style": style,
        "script": script,
        "script_digest": _base64(hashlib.sha256(script.encode()).digest()),
    }
    taken = len(template.render(fixed, data=None).encode()) + _MARKUP_BYTES * len(findings.cells)
    return template.render(fixed, data=page_data(board, MAX_BYTES - taken))


def _base64(raw: bytes) -> str:
    return base64.b64encode(raw).decode()
