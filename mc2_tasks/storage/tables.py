"""Reads named columns of text from a user's CSV, TSV, JSON, JSON Lines or Parquet file."""

import itertools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.storage.columns import Cells, FileLayout, Records, positions_of, value_of
from mc2_tasks.storage.delimited import read_delimited
from mc2_tasks.storage.files import read_text
from mc2_tasks.storage.json_rows import as_json, read_json
from mc2_tasks.storage.parquet import read_parquet

FAULTS_SHOWN = 5
_READERS: dict[str, Callable[[Path, FileLayout], Records]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".parquet": read_parquet,
}


class Row(NamedTuple):
    """A row that is not blank."""

    where: str  # its file and place, for messages
    texts: list[str]  # in the layout's columns
    cells: Cells  # all that were read

    def optional(self, column: str) -> Any:
        """A cell that need not be text. None if it is empty, or if there is no such column."""
        names = [name for name, _ in self.cells]
        value = value_of(self.cells, column, self.where) if positions_of(names, column) else None
        return None if _is_empty(value) else value


Check = Callable[[Row], None]  # raises UserError for a row that is bad for the caller's own reason


def read_columns(path: Path, layout: FileLayout, check: Check | None = None) -> list[Row]:
    """A table's rows. Bad ones are named together, and refused or skipped as the layout says."""
    if (reader := _READERS.get(_suffix(path))) is None:
        raise UserError(
            f"{path}: the name must end in one of {', '.join(_READERS)}, or that and .gz. "
            "Two text files with one example a line are given as INPUTS+TARGETS."
        )
    if not layout.header and reader is not read_delimited:
        raise UserError(f"{path}: header=false is for CSV and TSV files.")
    return _rows(str(path), reader(path, layout), layout, check)


def read_parallel(
    inputs: Path, targets: Path, layout: FileLayout, check: Check | None = None
) -> list[Row]:
    """Two text files as a table: each line of one goes with the same line of the other."""
    if tables := [path for path in (inputs, targets) if _suffix(path) in _READERS]:
        raise UserError(f"{tables[0]} is a table, not a text file with one example a line.")
    if len(layout.columns) > 2:
        raise UserError(f"{inputs} and {targets} are text files, which have no context_column.")
    sides = [read_text(path).rstrip().split("\n") for path in (inputs, targets)]
    if len(sides[0]) != len(sides[1]):
        raise UserError(
            f"{inputs} has {len(sides[0])} lines and {targets} has {len(sides[1])}. "
            "Each input needs its target on the same line."
        )
    records: Records = (
        (f"line {number}", list(zip(layout.columns, pair, strict=True)))
        for number, pair in enumerate(zip(*sides, strict=True), 1)
    )
    return _rows(f"{inputs}+{targets}", records, layout, check)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _rows(file: str, records: Records, layout: FileLayout, check: Check | None) -> list[Row]:
    if layout.max_rows:  # counted first, since that is far faster than checking them
        counted = list(itertools.islice(records, layout.max_rows + 1))
        if len(counted) > layout.max_rows:
            raise UserError(f"{file} has more than the limit of {layout.max_rows:,} rows.")
        records = iter(counted)
    rows, faults = [], []
    for place, cells in records:
        if isinstance(cells, str):
            faults.append(cells)
        elif not all(_is_empty(value) for _, value in cells):
            where = f"{file}, {place}"
            try:
                row = Row(
                    where, [_text_of(cells, name, where, layout) for name in layout.columns], cells
                )
                if check:
                    check(row)
                rows.append(row)
            except UserError as fault:
                faults.append(str(fault))
    if not rows:  # then one fault, such as a column's name, is likely to be the cause of all
        raise UserError(faults[0] if faults else f"{file} has no rows.")
    if faults:
        _refuse_or_warn(file, faults, len(rows) + len(faults), layout)
    return rows


def _refuse_or_warn(file: str, faults: Sequence[str], total: int, layout: FileLayout) -> None:
    more = [f"and {len(faults) - FAULTS_SHOWN} more."] if faults[FAULTS_SHOWN:] else []
    listed = "".join(f"\n  {line}" for line in (*faults[:FAULTS_SHOWN], *more))
    if not layout.skips_bad_rows:
        raise UserError(
            f"{file} has bad rows, {len(faults)} of {total}:{listed}\n"
            "Mend them, or give bad_rows=skip to leave them out."
        )
    warn_once(f"{file}: bad rows were skipped, {len(faults)} of {total}:{listed}")


def _text_of(cells: Cells, column: str, where: str, layout: FileLayout) -> str:
    value = value_of(cells, column, where)
    if _is_empty(value):
        raise UserError(f"{where}: the {column!r} cell is empty.")
    if isinstance(value, list | tuple | dict) and column == layout.json_column:
        return as_json(value)
    if isinstance(value, list | tuple | dict | bytes):
        raise UserError(
            f"{where}: the {column!r} cell holds a list, object or bytes, not text. "
            f"A name such as {column}.en reaches into an object, and scorer=json takes one as "
            "the target."
        )
    text = json.dumps(value) if isinstance(value, bool) else str(value)
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UserError(f"{where}: the {column!r} cell holds half a surrogate pair.") from None
    return text.replace("\r\n", "\n").strip()


def _is_empty(value: object) -> bool:
    return value is None or value != value or not str(value).strip()  # NaN differs from itself
