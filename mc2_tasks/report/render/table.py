"""A table of text for any format, and how it is made to fit a screen."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mc2_tasks.report.analysis.board import split_setting

LONG_VALUE, LONG_NAME = 16, 36  # in a table that is too wide, longer ones go into its notes

Line = Sequence[str]


class Figure(NamedTuple):
    """The numbers behind a score's text."""

    value: float
    low: float | None
    high: float | None
    is_best: bool  # in its column
    cells: Sequence[str] = ()  # the names of the runs that it is the mean of


@dataclass(frozen=True)
class Table:
    """Text in rows and columns, ready for any format."""

    title: str
    header: Line
    rows: Sequence[Line]
    labels: int  # how many columns on the left hold names and not figures
    figures: Mapping[tuple[int, int], Figure] = field(default_factory=dict)  # by row and column
    notes: Sequence[str] = ()
    verdict: Sequence[Sequence[str]] = ()  # paragraphs of sentences, which go before it
    blocks: Sequence[int] = ()  # the rows that start one
    method: str = ""  # a paragraph on how its figures were made

    @property
    def slug(self) -> str:
        """A name for links and LaTeX's labels."""
        return re.sub(r"[^a-z0-9]+", "-", self.title.lower()).strip("-")

    @property
    def subject(self) -> int:
        """The column that names what a row is about."""
        names = list(self.header[: self.labels])
        return next((names.index(n) for n in ("setting", "model") if n in names), self.labels - 1)

    def width(self, columns: Sequence[int] | None = None) -> int:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        return sum(widths[at] + 2 for at in columns or range(len(widths))) - 2

    def with_columns(self, kept: Sequence[int]) -> "Table":
        figures = self.figures.items()
        return replace(
            self,
            header=[self.header[at] for at in kept],
            rows=[[row[at] for at in kept] for row in self.rows],
            labels=sum(at < self.labels for at in kept),
            figures={(row, kept.index(at)): figure for (row, at), figure in figures if at in kept},
        )


def fitted(table: Table, width: int) -> Table:
    """If it is too wide, what all rows share goes into the notes, and then long names do."""
    for shorten in (without_shared, _with_footnotes):
        table = shorten(table) if table.width() > width else table
    return table


def without_shared(table: Table) -> Table:
    """Move the names and options that every row has out of a table and into a note."""
    rows, shared, kept = [list(row) for row in table.rows], [], list(range(len(table.header)))
    for at, heading in enumerate(table.header[: table.labels]):
        is_last = sum(cell < table.labels for cell in kept) == 1
        if len({row[at] for row in rows}) == 1 and not is_last and heading != "rank":
            shared.append(f"{heading} {rows[0][at]}")
            kept.remove(at)
            continue
        parts = [split_setting(row[at]) for row in rows]
        common = [cell for cell in parts[0][1:] if all(cell in others for others in parts)]
        shared += common
        for row, own in zip(rows, parts, strict=True):
            row[at] = " ".join(value for value in own if value not in common)
    notes = [f"In every row: {', '.join(dict.fromkeys(shared))}."] if shared else []
    return replace(table, rows=rows, notes=[*notes, *table.notes]).with_columns(kept)


def _with_footnotes(table: Table) -> Table:
    marks: dict[str, str] = {}

    def mark(text: str) -> str:
        return marks.setdefault(text, f"[{len(marks) + 1}]")

    def shortened(text: str) -> str:
        name, *options = split_setting(text)
        if len(name) > LONG_NAME:  # a name's end tells more than its folder or owner
            name = f"{mark(name)}...{name[7 - LONG_NAME :]}"
        pairs = [option.split("=", 1) for option in options]
        lengths = (
            len(key) + 2 + (3 if len(value) > LONG_VALUE else len(value)) for key, value in pairs
        )
        if options and len(name) + sum(lengths) > LONG_NAME:
            return f"{name} {mark(' '.join(options))}"
        short = (
            f"{key}={mark(value) if len(value) > LONG_VALUE else value}" for key, value in pairs
        )
        return " ".join([name, *short])

    header = list(map(shortened, table.header))
    rows = [[*map(shortened, row[: table.labels]), *row[table.labels :]] for row in table.rows]
    notes = [f"{number} {text}" for text, number in marks.items()]
    return replace(table, header=header, rows=rows, notes=[*notes, *table.notes])


def in_parts(table: Table, width: int) -> Iterator[Table]:
    """As many columns at a time as fit, each time with the rows' names."""
    names, part = list(range(table.labels)), list[int]()
    for at in range(table.labels, len(table.header)):
        if part and table.width([*names, *part, at]) > width:
            yield table.with_columns([*names, *part])
            part = []
        part.append(at)
    yield table.with_columns([*names, *part])
