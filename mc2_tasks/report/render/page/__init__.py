"""The report as one page that needs no network. Its tables show without its script."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from mc2_tasks.report.analysis.board import Board
from mc2_tasks.report.analysis.findings import Findings, ranked
from mc2_tasks.report.render.detail_tables import general_tables
from mc2_tasks.report.render.page.data import page_data
from mc2_tasks.report.render.plots import plots
from mc2_tasks.report.render.table import Figure, Table, without_shared
from mc2_tasks.report.render.tables import further_tables, main_tables

MAX_BYTES = 24_500_000
_MARKUP_BYTES = 1000  # round each cell's data, and its entry in the index


@dataclass(frozen=True)
class View:
    """All that the page shows of one metric."""

    metric: str
    is_headline: bool
    is_share: bool
    main: list[Table]
    further: list[Table]
    plots: dict[str, str]


def as_html(
    board: Board,
    findings: Findings,
    metric: str | None,
    curves: Sequence[str] = (),
    items: str = "open",
) -> str:
    """Render the page.

    Args:
        metric: The one that `findings` ranks by, or None for each run's headline.
        curves: What to plot the scores against, besides the usual plots.
        items: Which test items the page holds: "all", "none", or those that are "open".
    """
    jinja = Environment(
        loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined
    )
    template = jinja.get_template("page.html")
    script, style = (
        (files(__name__) / name).read_text(encoding="utf-8") for name in ("page.js", "page.css")
    )
    headlines, views = {headline.name for headline in findings.headlines(metric)}, []
    for name, is_share in {metric.name: metric.is_share for metric in findings.metrics}.items():
        own = findings if headlines == {name} else ranked(findings, board, name)
        drawn = plots(board, own, name, curves, for_page=True)
        main, further = (
            list(map(without_shared, make(own, name))) for make in (main_tables, further_tables)
        )
        images = {title: _base64(svg) for title, svg in drawn.items()}
        views.append(View(name, name in headlines, is_share, main, further, images))
    fixed = {
        "findings": findings,
        "numbers": {cell.name: number for number, cell in enumerate(findings.cells)},
        "views": sorted(views, key=lambda view: not view.is_headline),
        "general": list(map(without_shared, general_tables(findings))),
        "bars": _bars,
        "style": style,
        "script": script,
        "script_digest": _base64(hashlib.sha256(script.encode()).digest()),
    }
    taken = len(template.render(fixed, data=None).encode()) + _MARKUP_BYTES * len(findings.cells)
    data = page_data(board, MAX_BYTES - taken, items)
    return template.render(fixed, data=data)


def _bars(table: Table, is_share: bool) -> dict[tuple[int, int], str]:
    """For each score, where its interval lies on the table's scale, as CSS."""

    def ends(figure: Figure) -> list[float]:
        return [
            figure.value if end is None else end for end in (figure.low, figure.value, figure.high)
        ]

    numbers = [0, *(end for figure in table.figures.values() for end in ends(figure))]
    least, span = min(numbers), 1 if is_share else (max(numbers) - min(numbers) or 1)
    return {
        place: "--l:{:.1%};--v:{:.1%};--h:{:.1%}".format(
            *((end - least) / span for end in ends(figure))
        )
        for place, figure in table.figures.items()
    }


def _base64(raw: bytes) -> str:
    return base64.b64encode(raw).decode()
