"""Finds a column among a row's cells, by a name in any case or spacing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.primitives import collapse_whitespace, fold

Cells = Sequence[tuple[str, Any]]  # each with the name of its column
# Each row after its place in the file. For a row that cannot be read, the message that says why.
Records = Iterator[tuple[str, Cells | str]]


@dataclass(frozen=True)
class FileLayout:
    """What a user says about their file."""

    columns: Sequence[str]  # those to read; without a header, numbers from 1
    header: bool = True
    quoting: str | None = None  # `csv` or `none`; None if they did not say
    encoding: str | None = None
    may_be_empty: Sequence[str] = ()  # of `columns`
    optional: Sequence[str] = ()  # further columns to read if the file has them
    # The scorer of a file of examples, whose second column is the target. It says what a list is.
    scorer: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)  # the column of `database` and the like
    takes_chats: bool = False  # a row may be a conversation, in place of the first two columns
    keeps_all: bool = False  # whether every other column is wanted too
    skips_bad_rows: bool = False
    max_rows: int | None = None

    @property
    def needed(self) -> list[str]:
        """The columns that a table must have."""
        return [*self.columns, *self.labels.values()]


def plain_name(name: str) -> str:
    """Convert a column's name to the form in which names are compared."""
    return fold(collapse_whitespace(name))


def positions_of(names: Sequence[str], column: str) -> list[int]:
    """Find a column among `names`: by its exact name, or else in any case and spacing."""
    exact, wanted = [at for at, name in enumerate(names) if name == column], plain_name(column)
    return exact or [at for at, name in enumerate(names) if plain_name(name) == wanted]


def position_of(names: Sequence[str], column: str, where: str) -> int:
    """Refuses a column that is missing or named twice."""
    match positions_of(names, column):
        case [position]:
            return position
        case []:
            raise UserError(
                f"{where}: there is no column {column!r} among {excerpt(', '.join(names))}. "
                "The options input_column, target_column and context_column choose among them. "
                "If the columns have no names, give header=false."
            )
        case _:
            raise UserError(f"{where}: more than one column is named {column!r}.")


def value_of(cells: Cells, column: str, where: str) -> Any:
    """`translation.en` is the column of that name, or else the field `en` of `translation`."""
    names = [name for name, _ in cells]
    outer, dot, inner = column.partition(".")
    if dot and not positions_of(names, column) and positions_of(names, outer):
        nested = cells[position_of(names, outer, where)][1]
        # JSON's objects arrive as pairs, and Parquet's as dictionaries.
        if isinstance(nested, tuple | dict):
            fields = list(nested.items()) if isinstance(nested, dict) else nested
            return value_of(fields, inner, f"{where}, in {outer!r}")
    return cells[position_of(names, column, where)][1]
