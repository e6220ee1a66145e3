"""The report's tables, and their text formats."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from mc2_tasks.benchmarks import all_splits
from mc2_tasks.core.signature import Signature
from mc2_tasks.report.figures import Cell, Figures

Line = Sequence[str]


@dataclass(frozen=True)
class Table:
    """Text in rows and columns, ready for any format."""

    title: str
    header: Line
    rows: Sequence[Line]
    labels: int  # how many columns on the left hold names and not figures


def tables(figures: Figures) -> list[Table]:
    """Those that have something to show."""
    made = [_headline(figures), _details(figures), _comparisons(figures), *_breakdowns(figures)]
    return [table for table in made if table.rows]


def _percent(share: float | None) -> str:
    return _number(None if share is None else 100 * share, 1)


def _number(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def _place(cell: Cell) -> list[str]:
    return [cell.model, cell.setting, cell.split]


def _headline(figures: Figures) -> Table:
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for cell in figures.cells:
        score = f"{_percent(cell.exact_match)} ({_percent(cell.low)}-{_percent(cell.high)})"
        rows.setdefault((cell.model, cell.setting), {})[cell.split] = score
    lines = [
        [*row, *(found.get(split, "-") for split in figures.splits)] for row, found in rows.items()
    ]
    return Table("Exact match, % (95% interval)", ["model", "setting", *figures.splits], lines, 2)


def _details(figures: Figures) -> Table:
    header = ["model", "setting", "split", "items", "exact match", "edit similarity"]
    header += ["well formed", "shots", "prompt chars"]
    lines = [
        [
            *_place(cell),
            str(cell.items),
            *map(_percent, (cell.exact_match, cell.edit_similarity, cell.well_formed)),
            _number(cell.shots, 1),
            _number(cell.prompt_characters, 0),
        ]
        for cell in sorted(figures.cells, key=lambda cell: figures.splits.index(cell.split))
    ]
    return Table("Accuracy and prompt size", header, lines, 3)


def _comparisons(figures: Figures) -> Table:
    header = ["model", "setting", "split", "against", "points", "wins", "losses", "p"]
    lines = [
        [
            *_place(cell),
            versus.setting,
            f"{100 * versus.difference:+.1f}",
            *map(str, (versus.wins, versus.losses)),
            f"{versus.p_value:.2g}",
        ]
        for cell in sorted(figures.cells, key=lambda cell: figures.splits.index(cell.split))
        for versus in cell.against
    ]
    return Table("Paired on the same items (exact McNemar test, uncorrected)", header, lines, 4)


def _breakdowns(figures: Figures) -> list[Table]:
    by_title = defaultdict(list)
    for cell in figures.cells:
        if cell.breakdown:
            split = Signature.from_json(cell.signature).tested["split"]
            by_title[all_splits()[split].benchmark.title].append(cell)
    return [_breakdown(title, cells) for title, cells in by_title.items()]


def _breakdown(title: str, cells: Sequence[Cell]) -> Table:
    # A column is named by its setting, and by its model and split where those vary.
    varies = [len({_place(cell)[at] for cell in cells}) > 1 or at == 1 for at in range(3)]
    names = [", ".join(p for p, v in zip(_place(cell), varies, strict=True) if v) for cell in cells]
    lines = [
        [parts[0].category, parts[0].case or "all", *(f"{p.right}/{p.items}" for p in parts)]
        for parts in zip(*(cell.breakdown for cell in cells), strict=True)
    ]
    return Table(
        f"{title} by category and case, right/items", ["category", "case", *names], lines, 2
    )


def as_markdown(figures: Figures) -> str:
    blocks = []
    for table in tables(figures):
        rule = ["---" if at < table.labels else "---:" for at in range(len(table.header))]
        header, *rows = ([*map(_markdown_text, line)] for line in (table.header, *table.rows))
        grid = "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *rows))
        blocks.append(f"### {table.title}\n\n{grid}")
    if figures.notes:
        blocks.append("\n".join(f"- {_markdown_text(note)}" for note in figures.notes))
    return "\n\n".join(blocks) + "\n"


def _markdown_text(text: str) -> str:
    """Escapes what could make markup or a link. An underscore inside a word cannot."""
    markup = r"[\\`*\[\]<>|&~#$@!:]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\."
    return re.sub(markup, r"\\\g<0>", " ".join(text.split()))


def as_csv(figures: Figures) -> str:
    """A line for each cell, with two columns for each setting that it is compared with."""
    records = []
    for cell in figures.cells:
        record = {k: v for k, v in vars(cell).items() if not isinstance(v, list | dict)}
        for versus in cell.against:
            record[f"difference from {versus.setting}"] = versus.difference
            record[f"p against {versus.setting}"] = versus.p_value
        record |= {part: cell.signature[part] for part in ("tested", "how")}
        records.append({name: _csv_text(value) for name, value in record.items()})
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list({name: 0 for one in records for name in one}), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def _csv_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+@-]", value) else value


def as_json(figures: Figures) -> str:
    return json.dumps(asdict(figures), indent=2) + "\n"
