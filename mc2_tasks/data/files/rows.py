"""Turns the cells of one row into an example's texts."""

import ast
import contextlib
import json
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

from mc2_tasks.core.errors import UserError
from mc2_tasks.data.files import chats
from mc2_tasks.data.files.columns import Cells, FileLayout, Records, positions_of, value_of
from mc2_tasks.data.files.json_rows import as_json
from mc2_tasks.scoring import json_values

_OF_TEXT_ONLY = ("text", "exact", "sql", "execution", "brackets")  # the scorers that take no JSON


class FileRow(NamedTuple):
    """A row that is not blank."""

    where: str  # its file and place, for messages
    texts: list[str]  # in the layout's columns
    cells: Cells  # all that were read
    further: Mapping[str, Any]  # the fields of its example besides the input and the target
    is_chat: bool = False

    def optional(self, column: str) -> Any:
        """Read a cell that need not be text. Gives None if it is empty or missing."""
        names = [name for name, _ in self.cells]
        value = value_of(self.cells, column, self.where) if positions_of(names, column) else None
        return None if is_empty(value) else value


def read_row(where: str, cells: Cells, layout: FileLayout) -> FileRow:
    """Read the layout's columns. Raises UserError for a bad row."""
    is_chat = layout.takes_chats and chats.is_chat([name for name, _ in cells])
    further = _of_a_chat(cells, where) if is_chat else _of_a_table(cells, where, layout)
    texts = [further.pop("input"), further.pop("target")]
    for column in layout.columns[2:]:
        is_blank = column in layout.may_be_empty and _is_missing(cells, column)
        texts.append("" if is_blank else _text_in(cells, column, where))
    further["context"] = "\n".join(filter(None, [*texts[2:], further.get("context")]))
    further |= {name: _text_in(cells, column, where) for name, column in layout.labels.items()}
    return FileRow(where, texts, cells, further, is_chat)


def with_lists(records: Records, layout: FileLayout) -> Records:
    """Read a target such as `["a", "b"]` as a list, in a file whose cells can hold only text."""
    for place, cells in records:
        if not isinstance(cells, str) and layout.scorer not in (None, "exact"):
            targets = positions_of([name for name, _ in cells], layout.columns[1])
            cells = [(n, _as_list(v) if at in targets else v) for at, (n, v) in enumerate(cells)]
        yield place, cells


def is_empty(value: object) -> bool:
    """Tell whether a cell is blank, null or NaN."""
    return value is None or value != value or not str(value).strip()  # NaN differs from itself


def _of_a_chat(cells: Cells, where: str) -> dict[str, Any]:
    try:
        fields = chats.read_chat(cells)
    except UserError as fault:
        raise UserError(f"{where}: {fault}") from None
    return {name: _text(text, name, where) for name, text in fields.items()}


def _of_a_table(cells: Cells, where: str, layout: FileLayout) -> dict[str, Any]:
    text = _text_in(cells, layout.columns[0], where)
    target, *alternatives = _golds(cells, where, layout)
    fields = {"input": text, "target": target, "alternatives": tuple(alternatives)}
    if "tools" in layout.optional:
        with contextlib.suppress(UserError):  # a column of that name may hold anything
            fields["tools"] = chats.read_tools([cell for cell in cells if cell[0] != "functions"])
    return fields


def _golds(cells: Cells, where: str, layout: FileLayout) -> list[str]:
    """Read a target. A list of strings is several right answers, unless it is the JSON wanted."""
    column = layout.columns[1]
    value = value_of(cells, column, where)
    if _is_strings(value) and (layout.scorer != "json" or all(map(_is_json, value))):
        if any(map(is_empty, value)):
            raise UserError(f"{where}: one of the answers in the {column!r} cell is empty.")
        return list(dict.fromkeys(_text(gold, column, where) for gold in value))
    if isinstance(value, list | tuple | dict) and layout.scorer not in (None, *_OF_TEXT_ONLY):
        return [as_json(value)]
    return [_text_in(cells, column, where)]


def _is_strings(value: Any) -> bool:
    return isinstance(value, list) and {type(member) for member in value} == {str}


def _is_json(text: str) -> bool:
    return bool(json_values.SYNTAX.parse(text.strip()))


def _as_list(cell: Any) -> Any:
    """Read a list of strings as JSON has it, or as pandas writes it."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        for read in (json.loads, ast.literal_eval):
            errors = ValueError, TypeError, SyntaxError, MemoryError, RecursionError
            with contextlib.suppress(*errors), warnings.catch_warnings(action="ignore"):
                value = read(cell.strip())
                return value if _is_strings(value) else cell
    return cell


def _text_in(cells: Cells, column: str, where: str) -> str:
    value = value_of(cells, column, where)
    if is_empty(value):
        raise UserError(f"{where}: the {column!r} cell is empty.")
    if isinstance(value, list | tuple | dict | bytes):
        raise UserError(
            f"{where}: the {column!r} cell holds a list, object or bytes, not text. "
            f"A name such as {column}.en reaches into an object, and scorer=json takes one as "
            "the target."
        )
    return _text(json.dumps(value) if isinstance(value, bool) else str(value), column, where)


def _text(text: str, column: str, where: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UserError(f"{where}: the {column!r} cell holds half a surrogate pair.") from None
    return text.replace("\r\n", "\n").strip()


def _is_missing(cells: Cells, column: str) -> bool:
    """Tell whether a cell is empty or, as a JSON row's may be, left out."""
    names = [name for name, _ in cells]
    is_there = positions_of(names, column) or positions_of(names, column.partition(".")[0])
    return not is_there or is_empty(value_of(cells, column, "a row"))
