"""Printing in which users' and models' text stays text."""

import contextlib
import os
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from tabulate import SEPARATING_LINE, tabulate

from mc2_tasks.core.errors import printable

if TYPE_CHECKING:
    from mc2_tasks.report.render.table import Table

WIDTH = 100  # of a screen


def print_notes(notes: Iterable[str]) -> None:
    """Each note from a new line, wrapped to the screen."""
    for note in notes:
        print(textwrap.fill(printable(note), WIDTH, break_long_words=False, break_on_hyphens=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> None:
    """Print a table whose first `labels` columns align left and the rest right. No cell is cut."""
    lines = [[printable(cell).replace("\n", " ") for cell in row] for row in (header, *rows)]
    sides = ["left" if column < labels else "right" for column in range(len(header))]
    # As a row, the header gets no padding of its own. The outer rules are then cut off.
    cells = [lines[0], SEPARATING_LINE, *lines[1:]]
    table = tabulate(cells, colalign=sides, disable_numparse=True, preserve_whitespace=True)
    print("\n".join(table.split("\n")[1:-1]))


def print_report_table(table: "Table") -> None:
    """Its verdict, its title, as many columns at a time as fit the screen, and its notes."""
    from mc2_tasks.report.render.table import fitted, in_parts

    table = fitted(table, WIDTH)
    for paragraph in filter(None, (*map(" ".join, table.verdict), table.title)):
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
    """Print a table of one row: the task, any counts, and its scores."""
    figures = [*map(str, counts.values()), *(f"{score:.4f}" for score in scores.values())]
    print_table(("task", *counts, *scores), [(task, *figures)])
