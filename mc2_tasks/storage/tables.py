"""Reads named columns of text from a user's CSV, TSV, JSON, JSON Lines or Parquet file."""

import itertools
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.storage.columns import Cells, FileLayout, Records, positions_of, value_of
from mc2_tasks.storage.delimited import read_delimited
from mc2_tasks.storage.files import read_json_values
from mc2_tasks.storage.parquet import read_parquet

MAX_NESTING = 100  # lists and objects inside each other, in a row of JSON


def read_columns(
    path: Path, layout: FileLayout, as_read: str | None = None
) -> list[tuple[str, list[Any]]]:
    """Each row's place, for messages, and its text in the layout's columns. Blank rows go.

    The cell in the column `as_read` comes last. It need not be text, and is None if it is empty.
    """
    reader = _READERS.get(Path(path.name.lower().removesuffix(".gz")).suffix)
    if reader is None:
        raise UserError(
            f"{path}: the name must end in one of {', '.join(_READERS)}, or that and .gz."
        )
    if not layout.header and reader is not read_delimited:
        raise UserError(f"{path}: header=false is for CSV and TSV files.")
    rows, wanted = [], replace(layout, optional=[as_read] if as_read else [])
    for place, cells in reader(path, wanted):
        if not all(_is_empty(value) for _, value in cells):
            where = f"{path}, {place}"
            texts = [_text_of(cells, column, where) for column in layout.columns]
            rows.append((where, [*texts, _optional(cells, as_read, where)] if as_read else texts))
    if not rows:
        raise UserError(f"{path} has no rows.")
    return rows


def _optional(cells: Cells, column: str, where: str) -> Any:
    names = [name for name, _ in cells]
    value = value_of(cells, column, where) if positions_of(names, column) else None
    return None if _is_empty(value) else value


def _text_of(cells: Cells, column: str, where: str) -> str:
    value = value_of(cells, column, where)
    if _is_empty(value):
        raise UserError(f"{where}: the {column!r} cell is empty.")
    if isinstance(value, list | tuple | dict | bytes):
        raise UserError(
            f"{where}: the {column!r} cell holds a list, object or bytes, not text. "
            f"A name such as {column}.en reaches into an object."
        )
    text = json.dumps(value) if isinstance(value, bool) else str(value)
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UserError(f"{where}: the {column!r} cell holds half a surrogate pair.") from None
    return text.replace("\r\n", "\n").strip()


def _is_empty(value: object) -> bool:
    return value is None or value != value or not str(value).strip()  # NaN differs from itself


def _read_json(path: Path, _layout: FileLayout) -> Records:
    # Numbers stay as typed, and objects become tuples of pairs so that repeated keys show.
    hooks = {"parse_int": str, "parse_float": str, "object_pairs_hook": tuple}
    for line, value in read_json_values(path, **hooks):
        is_array = isinstance(value, list)
        for number, record in enumerate(value if is_array else [value], 1):
            place = f"row {number}" if is_array else f"line {line}"
            if not isinstance(record, tuple):
                raise UserError(f"{path}, {place}: a row must be a JSON object.")
            if _is_too_deep(record):
                raise UserError(f"{path}, {place}: too deep: the limit is {MAX_NESTING} levels.")
            yield place, record


def _is_too_deep(record: Cells) -> bool:
    level: list[Any] = [record]
    for _ in range(MAX_NESTING):
        inner = (one if isinstance(one, list) else [value for _, value in one] for one in level)
        values = itertools.chain.from_iterable(inner)
        if not (level := [value for value in values if isinstance(value, list | tuple)]):
            return False
    return True


_READERS: dict[str, Callable[[Path, FileLayout], Records]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".json": _read_json,
    ".jsonl": _read_json,
    ".ndjson": _read_json,
    ".parquet": read_parquet,
}
