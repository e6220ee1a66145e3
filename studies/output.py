"""A study as a Markdown table, and the first one as a plot."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from mc2_tasks.report.statistics.intervals import interval_of
from mc2_tasks.report.statistics.paired import Paired
from studies.runs import Run, Store
from studies.tables import BITS, SETTINGS, SIZES, SPLITS, Study, settings


def table(study: Study, store: Store) -> str:
    """Rows with no two runs to compare are left out. Empty if that is all of them."""
    columns = list(dict.fromkeys(name for row in study.rows.values() for name in row))
    lines = [
        f"| {label} | {' | '.join(cells.get(name, '') for name in columns)} |"
        for label, row in study.rows.items()
        if (cells := _cells(study, row, store))
    ]
    header = [f"| | {' | '.join(columns)} |", "|---" + "|---:" * len(columns) + "|"]
    return "\n".join([*header, *lines]) if lines else ""


def _cells(study: Study, row: Mapping[str, Run], store: Store) -> dict[str, str]:
    made = {name: found for name, run in row.items() if (found := store.read(run, study.metric))}
    cells = {}
    for name, scores in made.items():
        cells[name] = format(np.mean(scores), ".3f" if study.metric == BITS else ".0%")
        if name != study.reference and study.reference in made:
            cells[name] += f" (p = {Paired.of(scores, made[study.reference]).p_value():.2g})"
    return dict.fromkeys(row, "not run") | cells if len(made) > 1 else {}


def plot_sizes(store: Store, path: Path) -> None:
    """Bits a byte against the model's size, with 95% intervals."""
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    for axes, (title, split) in zip(figure.subplots(1, len(SPLITS)), SPLITS.items(), strict=True):
        shown: dict[str, float] = {}
        for place, name in enumerate(SETTINGS):
            runs = {size: settings(size, split)[name] for size in SIZES}
            made = {size: found for size, run in runs.items() if (found := store.read(run, BITS))}
            ends = np.array([interval_of(np.array(text)) for text in made.values()]).reshape(-1, 2)
            apart = 1.02 ** (place - len(SETTINGS) // 2)  # so that the bars do not hide each other
            sizes = [SIZES[size] * apart for size in made]
            axes.errorbar(sizes, ends.mean(1), np.ptp(ends, 1) / 2, marker="o", label=name)
            shown |= {size: SIZES[size] for size in made}
        axes.set(title=title, xscale="log", xlabel="SmolLM2-Instruct, parameters")
        axes.set_xticks(list(shown.values()), list(shown))
        axes.minorticks_off()
    figure.axes[0].set_ylabel("gold bits per byte (lower is better)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    with matplotlib.rc_context({"svg.hashsalt": "mc2", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
