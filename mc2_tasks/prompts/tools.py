"""How a prompt shows tools and calls: as text, or as an API's own tools and turns."""

import json
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.scoring.calls import parse_calls
from mc2_tasks.scoring.syntax import MalformedError

AS_TEXT = (
    "The last input may use these tools. Write calls as "
    '[{"name": "tool", "arguments": {"argument": "value"}}], and no call as [].'
)
AS_TOOLS = "Where an output needs the tools, call them."
TOOLS = "mc2_tools"  # the generation setting that brings an item's tools to our own backend
RESULT = "Done."  # the APIs demand a result for each call, and a demonstration has none


def definitions_of(tools: object) -> str:
    """Write a list of OpenAI's tools, or of bare functions, as an example holds it: "" for none."""
    found = [
        tool.get("function", tool) if isinstance(tool, dict) else None
        for tool in (tools if isinstance(tools, list) else [None])
    ]
    if not all(isinstance(tool, dict) and isinstance(tool.get("name"), str) for tool in found):
        raise UserError("the tools are not a list of functions, each with a name.")
    return _json(found) if found else ""


def listed(tools: str) -> str:
    """Describe tools in a prompt's text, one on each line."""
    return "\n".join([AS_TEXT, *map(_json, json.loads(tools))])


def as_text(calls: str) -> str:
    """Rewrite calls of any form as a JSON list, which is how demonstrations show a log's."""
    return _json([call._asdict() for call in parse_calls(calls)])


def with_call_turns(messages: Sequence[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    """Turn each assistant message that is calls into OpenAI's `tool_calls`, with their results."""
    for number, message in enumerate(messages):
        try:
            calls = parse_calls(message["content"]) if message["role"] == "assistant" else []
        except MalformedError:
            calls = []
        made = [
            {
                "id": f"c{number:04}{place:04}",  # Mistral takes only nine letters and digits
                "type": "function",
                "function": {"name": call.name, "arguments": _json(call.arguments)},
            }
            for place, call in enumerate(calls)
        ]
        yield {"role": "assistant", "content": None, "tool_calls": made} if made else dict(message)
        yield from ({"role": "tool", "tool_call_id": c["id"], "content": RESULT} for c in made)


def _json(value: Any) -> str:
    """Write JSON with every digit of its numbers."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json(key)}: {_json(v)}" for key, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_json, value)) + "]"
    text = str(value) if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()
