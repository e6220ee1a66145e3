"""Reads a row of a chat log: OpenAI's `messages`, or ShareGPT's `conversations`."""

import contextlib
import json
from typing import Any, NamedTuple

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.data.files.columns import Cells, positions_of
from mc2_tasks.data.files.json_rows import as_json
from mc2_tasks.prompts.tools import as_text, definitions_of
from mc2_tasks.scoring.calls import SYNTAX as CALLS

TURNS = ("messages", "conversations")
TOOLS = ("tools", "functions")  # the second is OpenAI's older name
COLUMNS = (*TURNS, *TOOLS, "system")

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "model", "function_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_response"), "tool"),
}


class _Turn(NamedTuple):
    role: str
    text: str


def is_chat(names: list[str]) -> bool:
    """Tell from a row's column names whether it is a conversation, and no input with a target."""
    is_table = positions_of(names, "input") and positions_of(names, "target")
    return not is_table and any(positions_of(names, column) for column in TURNS)


def read_chat(cells: Cells) -> dict[str, str]:
    """Give an example's fields: the last assistant turn is the target, and the user's the input.

    Any other turns before the target are the context.
    """
    logged = _cell(cells, *TURNS)
    if not isinstance(logged, list):
        raise UserError("its conversation is not a list of turns.")
    turns = list(map(_turn, logged))
    answer = _last(turns, "assistant", "it has no assistant turn")
    question = _last(turns[:answer], "user", "no user turn comes before its last assistant turn")
    for turn in (turns[question], turns[answer]):
        if not turn.text:
            raise UserError(f"its last {turn.role} turn is empty.")
    rules = [turn.text for turn in turns[:answer] if turn.role == "system"]
    column = _cell(cells, "system", is_json=False)
    others = (turn for at, turn in enumerate(turns[:answer]) if at != question)
    return {
        "input": turns[question].text,
        "target": turns[answer].text,
        "context": "\n".join(f"{role}: {text}" for role, text in others if role != "system"),
        "system": "\n\n".join(rules or [_text(column)]),
        "tools": read_tools(cells),
    }


def read_tools(cells: Cells) -> str:
    """Give the definitions of a row's tools as JSON, or "" if it has none."""
    return definitions_of(_cell(cells, *TOOLS) or [])


def _cell(cells: Cells, *columns: str, is_json: bool = True) -> Any:
    """Read the first of these columns that the row fills. JSON may be stored as text."""
    names = [name for name, _ in cells]
    values = (cells[at][1] for column in columns for at in positions_of(names, column))
    value = next(filter(None, values), None)
    if value is None:
        return None
    if isinstance(value, str) and is_json:
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return json.loads(as_json(_without_padding(value)))


def _without_padding(value: Any) -> Any:
    """Drop the nulls with which Parquet gives every object the fields of all the others."""
    if isinstance(value, dict):
        return {key: _without_padding(field) for key, field in value.items() if field is not None}
    return list(map(_without_padding, value)) if isinstance(value, list) else value


def _last(turns: list[_Turn], role: str, fault: str) -> int:
    places = [at for at, turn in enumerate(turns) if turn.role == role]
    if not places:
        raise UserError(f"{fault}.")
    return places[-1]


def _turn(message: Any) -> _Turn:
    if not isinstance(message, dict):
        raise UserError("a turn of its conversation is not an object.")
    speaker = str(message.get("role", message.get("from")))
    role = _ROLES.get(speaker.strip().lower())
    if role is None:
        raise UserError(f"a turn has the role {excerpt(speaker)}, not one of {', '.join(_ROLES)}.")
    calls = message.get("tool_calls") or message.get("function_call")
    if not calls:
        return _Turn(role, _text(message.get("content", message.get("value"))))
    text = calls if isinstance(calls, str) else json.dumps(calls)
    if not CALLS.parse(text):
        raise UserError("a tool call must have a name, a JSON object of arguments and no more.")
    return _Turn(role, as_text(text))


def _text(content: Any) -> str:
    """Give a turn's text, which may come in parts."""
    if not isinstance(content, list):
        text = content if isinstance(content, str | None) else as_json(content)
        return (text or "").replace("\r\n", "\n").strip()
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
        raise UserError("a turn has a part that is not text, such as an image.")
    return _text("\n".join(part["text"] for part in content))
