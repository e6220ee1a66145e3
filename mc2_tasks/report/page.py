"""The report as one self-contained page. It has no script, and its policy allows none."""

import base64
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from mc2_tasks.report.board import Board
from mc2_tasks.report.figures import Figures, right_items
from mc2_tasks.report.plots import plots
from mc2_tasks.report.tables import Table

WRONG_ANSWERS_SHOWN = 100  # for each cell, to keep the page small
REPLY_CHARACTERS_SHOWN = 4000


def as_html(board: Board, figures: Figures, tables: Sequence[Table], metric: str | None) -> str:
    """`metric` is the one to plot, or None for each mode's headline."""
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template("page.html").render(
        figures=figures,
        tables=tables,
        plots={
            title: base64.b64encode(svg).decode()
            for title, svg in plots(board, figures, metric).items()
        },
        wrong={
            board.name(row, column): [
                {**item._asdict(), "reply": reply, "prompt": prompt}
                for item, reply, prompt, is_right in zip(
                    run.log.items,
                    run.log.replies,
                    run.log.prompts(),
                    right_items(run.log),
                    strict=False,
                )
                if not is_right
            ]
            for row, column, run in board.filled()
            if run.log
        },
        most_wrong=WRONG_ANSWERS_SHOWN,
        most_characters=REPLY_CHARACTERS_SHOWN,
    )
