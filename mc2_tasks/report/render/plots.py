"""The report's plots."""

import io
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mc2_tasks.report.analysis.board import Board
from mc2_tasks.report.analysis.curves import Curve, find_curve
from mc2_tasks.report.analysis.findings import Findings
from mc2_tasks.report.analysis.levels import level_of
from mc2_tasks.results.metrics import Metric

_STYLE: Any = {
    "text.parse_math": False,  # a model's name may hold a dollar sign
    "svg.fonttype": "none",
    "svg.hashsalt": "mc2",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
}
# On the page, which may be light or dark: no background, and a grey that shows on both.
_INKED = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
_ON_ANY_BACKGROUND: Any = {"savefig.transparent": True, **dict.fromkeys(_INKED, "#7b8594")}
_PANELS_ACROSS = 3
_LENGTH_BINS = 6
MOST_LINES = 12  # more cannot be told apart, so the plot against length is then left out


def plots(
    board: Board,
    findings: Findings,
    only: str | None,
    curves: Sequence[str] = (),
    kind: str = "svg",
    *,
    for_page: bool = False,
) -> dict[str, bytes]:
    """By title, for the metric `only` or else for each run's headline.

    The curves against k and against the level are drawn unasked, wherever those vary.
    """
    made: dict[str, bytes] = {}
    if len({dict(row.details).get("k") for row in board.rows} - {None}) > 1:
        curves = [*curves, "k"]
    if len(set(map(level_of, board.columns)) - {None}) > 1:
        curves = [*curves, "level"]
    for metric in findings.headlines(only):
        with matplotlib.rc_context(_STYLE | _ON_ANY_BACKGROUND if for_page else _STYLE):
            found = (find_curve(board, name, metric) for name in dict.fromkeys(curves))
            figures = {f"against {curve.axis}": _curve(curve) for curve in found if curve.panels}
            if not for_page:  # whose tables draw these as bars
                figures["by setting"] = _by_setting(findings, metric)
            if by_length := _by_length(board, metric):
                figures["against input length"] = by_length
            made |= {
                f"{metric.title} {name}": _saved(figure, kind) for name, figure in figures.items()
            }
    return made


def _curve(curve: Curve) -> Figure:
    """Points with their intervals, on a logarithmic axis where the numbers allow."""
    keys = list(dict.fromkeys(line for lines in curve.panels.values() for line in lines))
    figure, panels = _panels(list(curve.panels), height=2.8)
    labels, scale, drawn = _labels(keys), 100 if curve.metric.is_share else 1, {}
    for title, lines in curve.panels.items():
        panel = panels[title]
        ticks = sorted({x for points in lines.values() for x, _ in points})
        if curve.name != "level" and ticks[0] > 0 and ticks[-1] >= 4 * ticks[0]:
            panel.set_xscale("log")
        for line, points in lines.items():
            place = keys.index(line)
            xs, values = [x for x, _ in points], [scale * point.value for _, point in points]
            (drawn[labels[place]],) = panel.plot(xs, values, **_look(place))
            bounded = [(x, point.low, point.high) for x, point in points if point.low is not None]
            xs, lows, highs = np.array(bounded, float).reshape(-1, 3).T
            panel.vlines(xs, scale * lows, scale * highs, color=_look(place)["color"], alpha=0.4)
        ticks = ticks[:: 1 + len(ticks) // 8]
        panel.set_xticks(ticks, list(map(_short_number, ticks)))
        panel.minorticks_off()
        panel.set(xlabel=curve.axis, ylabel=curve.metric.heading.lower())
    _legend(figure, drawn)
    return figure


def _short_number(number: float) -> str:
    unit, suffix = next(((u, s) for u, s in ((1e9, "B"), (1e6, "M")) if number >= u), (1, ""))
    return f"{number / unit:.3g}{suffix}" if suffix else f"{number:.0f}"


def _look(place: int) -> dict[str, Any]:
    """Choose how to draw a line. No two of the first 210 look alike."""
    colour = matplotlib.colormaps["tab10"](place % 10)
    dashes = ["-", "--", ":"][place // 10 % 3]
    return {"color": colour, "marker": "osD^vPX"[place % 7], "ms": 4, "linestyle": dashes}


def _legend(figure: Figure, lines: Mapping[str, Any]) -> None:
    """Below the panels. The file grows to hold it."""
    across = max(1, int(figure.get_figwidth() * 13 / (max(map(len, lines)) + 8)))
    figure.legend(
        lines.values(),
        lines,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=across,
        frameon=False,
    )


def _by_setting(findings: Findings, metric: Metric) -> Figure:
    """Plot a panel for each split, and in it a point with its interval for each row."""
    cells = [cell for cell in findings.cells if cell.score(metric)]
    rows = list(dict.fromkeys((cell.model, cell.setting) for cell in cells))
    splits = [split for split in findings.splits if any(cell.split == split for cell in cells)]
    figure, panels = _panels(splits, height=0.9 + 0.22 * len(rows))
    points, scale = defaultdict(list), 100 if metric.is_share else 1
    for cell in cells:
        score, place = cell.metrics[metric.name], rows.index((cell.model, cell.setting))
        ends = (score.value if end is None else end for end in (None, score.low, score.high))
        points[cell.split].append((place, *(scale * end for end in ends)))
    # One scale, or a split at the floor would look as spread out as any other.
    highest = max(point[-1] for found in points.values() for point in found)
    for split, panel in panels.items():
        places, values, lows, highs = zip(*points[split], strict=True)
        colours = [_look(place)["color"] for place in places]
        panel.hlines(places, lows, highs, colors=colours)
        panel.scatter(values, places, c=colours, clip_on=False, zorder=3)
        panel.set(xlabel=f"{metric.heading.lower()} (95% interval)", ylim=(len(rows) - 0.5, -0.5))
        panel.set(xlim=(0, 1.05 * highest or 1), yticks=[])
    # As plain text, because matplotlib is slow to lay out hundreds of ticks.
    for panel in list(panels.values())[::_PANELS_ACROSS]:
        for place, label in enumerate(_labels(rows)):
            panel.text(
                -0.03, place, label, ha="right", va="center", transform=panel.get_yaxis_transform()
            )
    return figure


def _by_length(board: Board, metric: Metric) -> Figure | None:
    """Plot the score against the input's length. Gives None if no run logged its samples."""
    cells = [
        (row, column, run.log)
        for row, column, run in board.filled()
        if metric in run.scores
        and run.log
        and metric.name in run.log.scores
        and run.log.items[0].input
    ]
    rows = list(dict.fromkeys(row for row, *_ in cells))
    if not 0 < len(rows) <= MOST_LINES:
        return None
    labels = _labels([(row.model, board.rows[row]) for row in rows])
    splits = list(dict.fromkeys(board.columns[column] for _, column, _ in cells))
    figure, panels = _panels(splits, height=2.8)
    lines = {}
    for row, column, log in cells:
        values = log.scores[metric.name] * (100 if metric.is_share else 1)
        marks = list(zip((len(item.input.split()) for item in log.items), values, strict=True))
        place, panel = rows.index(row), panels[board.columns[column]]
        (lines[labels[place]],) = panel.plot(*_binned(marks), **_look(place))
        panel.set(xlabel="words in the input", ylabel=metric.heading.lower())
    _legend(figure, lines)
    return figure


def _binned(marks: Sequence[tuple[int, float]]) -> tuple[list[float], list[float]]:
    """Mean length and score in bins of about equal size. Equal lengths share a bin."""
    lengths, bins = sorted(length for length, _ in marks), defaultdict(list)
    for length, value in sorted(marks):
        middle_rank = (bisect_left(lengths, length) + bisect_right(lengths, length)) // 2
        bins[middle_rank * _LENGTH_BINS // len(lengths)].append((length, value))
    return (
        [fmean(length for length, _ in found) for found in bins.values()],
        [fmean(value for _, value in found) for found in bins.values()],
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


def _saved(figure: Figure, kind: str) -> bytes:
    output = io.BytesIO()
    undated = {"Date" if kind == "svg" else "CreationDate": None}
    figure.savefig(
        output, format=kind, metadata=undated, bbox_inches="tight" if figure.legends else None
    )
    return output.getvalue()
