"""Reads named columns of text from a user's CSV, TSV, Excel, JSON or Parquet file."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.files import read_text
from mc2_tasks.data.files.columns import Cells, FileLayout, Records, value_of
from mc2_tasks.data.files.delimited import read_delimited
from mc2_tasks.data.files.json_rows import read_json
from mc2_tasks.data.files.parquet import read_parquet
from mc2_tasks.data.files.rows import FileRow, is_empty, read_row, with_lists
from mc2_tasks.data.files.sheets import read_workbook

FAULTS_SHOWN = 5
_READERS: dict[str, Callable[[Path, FileLayout], Records]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".xlsx": read_workbook,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".parquet": read_parquet,
}


# Given all the rows, it makes a function that raises UserError for one that the caller cannot use.
Check = Callable[[Sequence[FileRow]], Callable[[FileRow], None]]


def read_columns(path: Path, layout: FileLayout, check: Check | None = None) -> list[FileRow]:
    """Read a table's rows. Bad ones are named together, and refused or skipped by the layout."""
    reader = _READERS.get(_suffix(path))
    if reader is None:
        raise UserError(
            f"{path}: the name must end in one of {', '.join(_READERS)}, or that and .gz. "
            "Two text files with one example a line are given as INPUTS+TARGETS."
        )
    has_only_text = reader in (read_delimited, read_workbook)
    if not (layout.header or has_only_text):
        raise UserError(f"{path}: header=false is for CSV, TSV and Excel files.")
    records = reader(path, layout)
    return _rows(
        str(path), with_lists(records, layout) if has_only_text else records, layout, check
    )


def read_parallel(
    inputs: Path, targets: Path, layout: FileLayout, check: Check | None = None
) -> list[FileRow]:
    """Two text files as a table: each line of one goes with the same line of the other."""
    tables = [path for path in (inputs, targets) if _suffix(path) in _READERS]
    if tables:
        raise UserError(f"{tables[0]} is a table, not a text file with one example a line.")
    if layout.needed[2:]:
        raise UserError(f"{inputs} and {targets} are text files, which have no further columns.")
    sides = [read_text(path, layout.encoding).rstrip().split("\n") for path in (inputs, targets)]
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


def _rows(file: str, records: Records, layout: FileLayout, check: Check | None) -> list[FileRow]:
    if layout.max_rows:  # counted first, since that is far faster than checking them
        counted = list(itertools.islice(records, layout.max_rows + 1))
        if len(counted) > layout.max_rows:
            raise UserError(f"{file} has more than the limit of {layout.max_rows:,} rows.")
        records = iter(counted)
    read = [
        _row(f"{file}, {place}", cells, layout)
        for place, cells in records
        if isinstance(cells, str) or not all(is_empty(value) for _, value in cells)
    ]
    if check:
        check_row = check([row for row in read if isinstance(row, FileRow)])
        read = [_checked(row, check_row) if isinstance(row, FileRow) else row for row in read]
    rows = [r for r in read if isinstance(r, FileRow)]
    faults = [r for r in read if isinstance(r, str)]
    if not rows:  # then one fault, such as a column's name, is likely to be the cause of all
        raise UserError(faults[0] if faults else f"{file} has no rows.")
    for column in layout.may_be_empty:  # a mistyped name must not pass for empty cells
        if not any(row.texts[layout.columns.index(column)] for row in rows):
            value_of(rows[0].cells, column, rows[0].where)
    if faults:
        _refuse_or_warn(file, faults, len(rows) + len(faults), layout)
    return rows


def _row(where: str, cells: Cells | str, layout: FileLayout) -> FileRow | str:
    """Make a row, or give the reason why it is bad."""
    if isinstance(cells, str):
        return cells
    try:
        return read_row(where, cells, layout)
    except UserError as fault:
        return str(fault)


def _checked(row: FileRow, check: Callable[[FileRow], None]) -> FileRow | str:
    try:
        check(row)
    except UserError as fault:
        return str(fault)
    return row


def _refuse_or_warn(file: str, faults: Sequence[str], total: int, layout: FileLayout) -> None:
    more = [f"and {len(faults) - FAULTS_SHOWN} more."] if faults[FAULTS_SHOWN:] else []
    listed = "".join(f"\n  {line}" for line in (*faults[:FAULTS_SHOWN], *more))
    if not layout.skips_bad_rows:
        raise UserError(
            f"{file} has bad rows, {len(faults)} of {total}:{listed}\n"
            "Mend them, or give bad_rows=skip to leave them out."
        )
    warn_once(f"{file}: bad rows were skipped, {len(faults)} of {total}:{listed}")
