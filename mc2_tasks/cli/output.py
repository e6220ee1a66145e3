"""Printing in which users' and models' text stays text."""

import contextlib
import os
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mc2_tasks.report.render.table import Table

WIDTH = 100  # of a screen
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROL.sub(lambda char: ascii(char[0])[1:-1], text)


def print_notes(notes: Iterable[str]) -> None:
    """Each note from a new line, wrapped to the screen."""
    for note in notes:
        print(textwrap.fill(printable(note), WIDTH, break_long_words=False, break_on_hyphens=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> None:
    """The first `labels` columns go left and the rest right. No cell is cut or wrapped."""
    lines = [[printable(cell).replace("\n", " ") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = (
            cell.ljust(width) if column < labels else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        print("  ".join(cells).rstrip())


def print_report_table(table: "Table") -> None:
    """Its verdict, its title, as many columns at a time as fit the screen, and its notes."""
    from mc2_tasks.report.render.table import fitted, in_parts

    table = fitted(table, WIDTH)
    for paragraph in filter(None, (" ".join(table.verdict), table.title)):
        print()
        print_notes([paragraph])
    for part in in_parts(table, WIDTH):
        print()
        print_table(part.header, part.rows, part.labels)
    print_notes(table.notes)


@contextlib.contextmanager
def until_the_pipe_closes() -> Iterator[None]:
    """Stop printing, but carry on, once a reader such as `head` has had enough."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_scores(task: str, scores: Mapping[str, float], **counts: int) -> None:
    """A table of one row: the task, any counts, and its scores."""
    figures = [*map(str, counts.values()), *(f"{score:.4f}" for score in scores.values())]
    print_table(("task", *counts, *scores), [(task, *figures)])
