"""Reads the rows of a JSON or JSON Lines file.

Numbers stay as they were typed, and an object is a tuple of pairs, so that a repeated key shows.
"""

import itertools
import json
from pathlib import Path
from typing import Any

from mc2_tasks.core.files import JsonError, json_values, read_text
from mc2_tasks.data.files.columns import Cells, FileLayout, Records

MAX_NESTING = 100  # lists and objects inside each other, in a row


class _Number(str):
    """A number's text."""


_DECODER = json.JSONDecoder(parse_int=_Number, parse_float=_Number, object_pairs_hook=tuple)


def read_json(path: Path, layout: FileLayout) -> Records:
    """After a line that is not JSON, a file of one object a line is read on."""
    text = read_text(path, layout.encoding)
    try:
        for line, value in json_values(text, path, _DECODER):
            yield from _rows(path, line, value)
    except JsonError as error:
        lines = text.split("\n")
        starts = [line.lstrip("\ufeff")[:1] for line in lines if line.strip()]
        if starts[0] == "[" or 2 * starts.count("{") <= len(starts):
            raise
        for number, line_text in enumerate(lines[error.line - 1 :], error.line):
            try:
                for line, value in list(json_values(line_text, path, _DECODER, number)):
                    yield from _rows(path, line, value)
            except JsonError as fault:
                yield f"line {number}", str(fault)


def as_json(value: Any) -> str:
    """Write a cell from any kind of file as JSON text. A date, or the like, becomes a string."""
    if isinstance(value, _Number):
        return value
    if isinstance(value, tuple | dict):
        pairs = value.items() if isinstance(value, dict) else value
        return (
            "{" + ", ".join(f"{as_json(str(key))}: {as_json(value)}" for key, value in pairs) + "}"
        )
    if isinstance(value, list):  # Parquet gives a map as a list of pairs
        is_map = any(
            isinstance(member, tuple) and member and not isinstance(member[0], tuple)
            for member in value
        )
        return as_json(tuple(value)) if is_map else "[" + ", ".join(map(as_json, value)) + "]"
    text = json.dumps(value if value == value else None, ensure_ascii=False, default=str)
    return text.encode(errors="backslashreplace").decode()  # half a surrogate pair stays escaped


def _rows(path: Path, line: int, value: object) -> Records:
    for number, record in enumerate(value if isinstance(value, list) else [value], 1):
        place = f"row {number}" if isinstance(value, list) else f"line {line}"
        if not isinstance(record, tuple):
            yield place, f"{path}, {place}: a row must be a JSON object."
        elif _is_too_deep(record):
            yield place, f"{path}, {place}: too deep: the limit is {MAX_NESTING} levels."
        else:
            yield place, record


def _is_too_deep(record: Cells) -> bool:
    level: list[Any] = [record]
    for _ in range(MAX_NESTING):
        inner = (
            member if isinstance(member, list) else [value for _, value in member]
            for member in level
        )
        values = itertools.chain.from_iterable(inner)
        level = [value for value in values if isinstance(value, list | tuple)]
        if not level:
            return False
    return True
