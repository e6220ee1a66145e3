"""Reads named columns of text from a user's CSV, TSV, JSON, JSON Lines or Parquet file."""

import csv
import io
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError, excerpt, one_line
from mc2_tasks.core.primitives import collapse_whitespace, fold
from mc2_tasks.storage.files import read_json_values, read_text

Cells = Sequence[tuple[str, Any]]  # each with the name of its column
Records = Iterator[tuple[str, Cells]]  # each with its place in the file


def read_columns(
    path: Path, columns: Sequence[str], as_read: str | None = None
) -> list[tuple[str, list[Any]]]:
    """Each row's place, for messages, and its text in `columns`. Blank rows are passed over.

    The cell in the column `as_read` comes last. It need not be text, and is None if it is empty.
    """
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise UserError(f"{path}: the name must end in one of {', '.join(_READERS)}.")
    rows = []
    for place, cells in reader(path, columns):
        if not all(_is_empty(value) for _, value in cells):
            where = f"{path}, {place}"
            texts = [_text_of(cells, column, where) for column in columns]
            rows.append((where, [*texts, _value_of(cells, as_read, where)] if as_read else texts))
    if not rows:
        raise UserError(f"{path} has no rows.")
    return rows


def _value_of(cells: Cells, column: str, where: str) -> Any:
    names = [name for name, _ in cells]
    value = cells[_position(names, column, where)][1] if _positions(names, column) else None
    return None if _is_empty(value) else value


def _text_of(cells: Cells, column: str, where: str) -> str:
    value = cells[_position([name for name, _ in cells], column, where)][1]
    if _is_empty(value):
        raise UserError(f"{where}: the {column!r} cell is empty.")
    if isinstance(value, list | tuple | dict | bytes):
        raise UserError(f"{where}: the {column!r} cell holds a list, object or bytes, not text.")
    text = json.dumps(value) if isinstance(value, bool) else str(value)
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UserError(f"{where}: the {column!r} cell holds half a surrogate pair.") from None
    return text.replace("\r\n", "\n").strip()


def _is_empty(value: object) -> bool:
    return value is None or value != value or not str(value).strip()  # NaN differs from itself


def _positions(names: Sequence[str], column: str) -> list[int]:
    wanted = fold(collapse_whitespace(column))
    return [at for at, name in enumerate(names) if fold(collapse_whitespace(name)) == wanted]


def _position(names: Sequence[str], column: str, where: str) -> int:
    match _positions(names, column):
        case [position]:
            return position
        case []:
            raise UserError(
                f"{where}: there is no column {column!r} among {excerpt(', '.join(names))}. "
                "The columns' names must come first, with no title above them; input_column, "
                "target_column and context_column choose among them."
            )
        case _:
            raise UserError(f"{where}: more than one column is named {column!r}.")


def _read_delimited(path: Path, columns: Sequence[str]) -> Records:
    text = read_text(path)

    def columns_found(delimiter: str) -> int:
        first_line = text.lstrip(",; \t\n").partition("\n")[0]
        names = [name.strip('" ') for name in first_line.split(delimiter)]
        return sum(bool(_positions(names, column)) for column in columns)

    rows = _split_rows(path, text, max(",;\t", key=columns_found))
    place, header = next(rows, ("", []))
    for column in columns if header else ():
        _position(header, column, f"{path}, {place}")
    width = max((at + 1 for at, name in enumerate(header) if name.strip()), default=0)
    for place, cells in rows:
        if "".join(cells[width:]).strip():
            raise UserError(
                f"{path}, {place}: there are more cells than the header's {width}. "
                "Put double quotes round a cell that holds the delimiter."
            )
        if cells == header:
            raise UserError(f"{path}, {place}: the header is repeated.")
        yield place, list(zip(header, cells + [""] * len(header), strict=False))


def _split_rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    """Rows that are not blank, numbered as a spreadsheet numbers them."""
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(rows, 1):
            if "".join(cells).strip():
                yield f"row {number}", cells
    except csv.Error as error:
        raise UserError(
            f"{path}, row {number + 1}: {error}. A cell that starts with a double quote must end "
            "with one, and double those inside it."
        ) from None


def _read_json(path: Path, _columns: Sequence[str]) -> Records:
    # Numbers stay as typed, and objects become tuples of pairs so that repeated keys show.
    hooks = {"parse_int": str, "parse_float": str, "object_pairs_hook": tuple}
    for line, value in read_json_values(path, **hooks):
        is_array = isinstance(value, list)
        for number, record in enumerate(value if is_array else [value], 1):
            place = f"row {number}" if is_array else f"line {line}"
            if not isinstance(record, tuple):
                raise UserError(f"{path}, {place}: a row must be a JSON object.")
            yield place, record


def _read_parquet(path: Path, _columns: Sequence[str]) -> Records:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(path).read()
        rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    except (OSError, ValueError, pyarrow.ArrowException) as error:
        raise UserError(f"{path} cannot be read as Parquet: {one_line(error)}") from None
    names = table.column_names
    for number, cells in enumerate(rows, 1):
        yield f"row {number}", list(zip(names, cells, strict=True))


_READERS: dict[str, Callable[[Path, Sequence[str]], Records]] = {
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".json": _read_json,
    ".jsonl": _read_json,
    ".ndjson": _read_json,
    ".parquet": _read_parquet,
}
