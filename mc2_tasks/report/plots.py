"""The page's plots, as SVG."""

import io
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mc2_tasks.report.board import Board
from mc2_tasks.report.figures import Figures

_STYLE: Any = {
    "text.parse_math": False,  # a model's name may hold a dollar sign
    "svg.hashsalt": "mc2",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
}
_PANELS_ACROSS = 3
_LENGTH_BINS = 6


def accuracy_plot(figures: Figures) -> bytes:
    """A panel for each split, and in it a point with its interval for each row."""
    rows = list(dict.fromkeys((cell.model, cell.setting) for cell in figures.cells))
    with matplotlib.rc_context(_STYLE):
        figure, panels = _panels(figures.splits, height=0.9 + 0.3 * len(rows))
        for cell in figures.cells:
            place, panel = rows.index((cell.model, cell.setting)), panels[cell.split]
            panel.hlines(place, 100 * cell.low, 100 * cell.high, color=f"C{place}")
            panel.plot(100 * cell.exact_match, place, "o", color=f"C{place}", clip_on=False)
        # One scale, or a split at the floor would look as spread out as any other.
        scale = (0, 105 * max(cell.high for cell in figures.cells))
        for panel in panels.values():
            panel.set_yticks(range(len(rows)), _labels(rows))
            panel.set(xlabel="exact match, % (95% interval)", ylim=(len(rows) - 0.5, -0.5))
            panel.set_xlim(scale)
        return _svg(figure)


def length_plot(board: Board) -> bytes | None:
    """Accuracy against the input's length. None if no run logged its samples."""
    cells = [cell for cell in board.filled() if cell[2].samples and cell[2].samples[0].input]
    if not cells:
        return None
    rows = list(board.rows)
    labels = _labels([(row.model, setting) for row, setting in board.rows.items()])
    with matplotlib.rc_context(_STYLE):
        splits = list(dict.fromkeys(board.columns[column] for _, column, _ in cells))
        figure, panels = _panels(splits, height=2.8 + 0.1 * len(rows))
        lines = {}
        for row, column, run in cells:
            marks = [(len(sample.input.split()), sample.correct) for sample in run.samples or ()]
            place, panel = rows.index(row), panels[board.columns[column]]
            (lines[labels[place]],) = panel.plot(*_binned(marks), "o-", color=f"C{place}", ms=3)
            panel.set(xlabel="words in the input", ylabel="exact match, %")
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=3, frameon=False)
        return _svg(figure)


def _binned(marks: Sequence[tuple[int, bool]]) -> tuple[list[float], list[float]]:
    """Mean length and accuracy in bins of about equal size. Equal lengths share a bin."""
    lengths, bins = sorted(length for length, _ in marks), defaultdict(list)
    for length, correct in sorted(marks):
        middle_rank = lengths.index(length) + lengths.count(length) // 2
        bins[middle_rank * _LENGTH_BINS // len(lengths)].append((length, correct))
    return (
        [fmean(length for length, _ in found) for found in bins.values()],
        [100 * fmean(correct for _, correct in found) for found in bins.values()],
    )


def _labels(rows: Sequence[tuple[str, str]]) -> list[str]:
    one_model = len({model for model, _ in rows}) == 1
    return [setting if one_model else f"{model}, {setting}" for model, setting in rows]


def _panels(titles: Sequence[str], height: float) -> tuple[Figure, dict[str, Axes]]:
    across = min(len(titles), _PANELS_ACROSS)
    down = -(-len(titles) // across)
    figure = Figure(figsize=(3 + 2.6 * across, height * down), layout="constrained")
    grid = list(figure.subplots(down, across, sharey=True, squeeze=False).flat)
    for spare in grid[len(titles) :]:
        spare.remove()
    for title, panel in zip(titles, grid, strict=False):
        panel.set_title(title)
        panel.grid(alpha=0.25)
    return figure, dict(zip(titles, grid, strict=False))


def _svg(figure: Figure) -> bytes:
    output = io.BytesIO()
    figure.savefig(output, format="svg", metadata={"Date": None})
    return output.getvalue()
