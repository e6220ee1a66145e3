"""The report as Markdown, CSV and JSON."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import asdict

from mc2_tasks.report.figures import Cell, Figures, Versus
from mc2_tasks.report.tables import Table


def as_markdown(figures: Figures, tables: Sequence[Table]) -> str:
    """The tables and the notes."""
    blocks = []
    for table in tables:
        rule = ["---" if at < table.labels else "---:" for at in range(len(table.header))]
        header, *rows = ([*map(_markdown_text, line)] for line in (table.header, *table.rows))
        grid = "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *rows))
        blocks.append(f"### {_markdown_text(table.title)}\n\n{grid}")
    if figures.notes:
        blocks.append("\n".join(f"- {_markdown_text(note)}" for note in figures.notes))
    return "\n\n".join(blocks) + "\n"


def _markdown_text(text: str) -> str:
    """Escapes what could make markup or a link. An underscore inside a word cannot."""
    markup = r"[\\`*\[\]<>|&~#$@!:]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\."
    return re.sub(markup, r"\\\g<0>", " ".join(text.split()))


def as_csv(figures: Figures, _tables: Sequence[Table]) -> str:
    """A line for each cell, with two columns for each setting that it is compared with."""
    records = [
        {name: _csv_text(value) for name, value in (_exact_match(cell) | _other(cell)).items()}
        for cell in figures.cells
    ]
    # Format 1's columns keep their places.
    columns = [name for part in (_exact_match, _other) for c in figures.cells for name in part(c)]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(columns)), lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def _exact_match(cell: Cell) -> dict[str, object]:
    names = (
        "model",
        "setting",
        "split",
        "items",
        "exact_match",
        "low",
        "high",
        "edit_similarity",
        "well_formed",
        "shots",
        "prompt_characters",
    )
    record = {name: getattr(cell, name) for name in names} | _paired("", cell.against)
    return record | {part: cell.signature[part] for part in ("tested", "how")}


def _other(cell: Cell) -> dict[str, object]:
    record: dict[str, object] = {"cut_off": cell.cut_off, "no_answer": cell.no_answer}
    if found := cell.relabelled:
        record |= {"taught items": found.taught_items, "score on taught items": found.on_taught}
        drop = vars(found.against_plain) if found.against_plain else {}
        record |= {f"relabelling {name}": value for name, value in drop.items()}
    for name, score in cell.metrics.items():
        if name not in ("exact_match", "well_formed"):
            record |= {name: score.value, f"{name} low": score.low, f"{name} high": score.high}
            record |= _paired(f"{name} ", score.against)
    return record


def _paired(prefix: str, against: Sequence[Versus]) -> dict[str, object]:
    record: dict[str, object] = {}
    for versus in against:
        record[f"{prefix}difference from {versus.setting}"] = versus.difference
        record[f"{prefix}p against {versus.setting}"] = versus.p_value
    return record


def _csv_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+@-]", value) else value


def as_json(figures: Figures, _tables: Sequence[Table]) -> str:
    """Every figure."""
    return json.dumps(asdict(figures), indent=2) + "\n"
