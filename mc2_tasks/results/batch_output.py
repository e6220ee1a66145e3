"""Reads a line of a batch's output: OpenAI's chat completions or responses, or Anthropic's."""

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

from mc2_tasks.scoring.thinking import text_of


class Ending(enum.Enum):
    """How a request ended."""

    ANSWERED = enum.auto()
    CUT = enum.auto()  # for length
    FILTERED = enum.auto()  # by the service's content filter, or refused by the model
    FAILED = enum.auto()


class Reply(NamedTuple):
    """A reply's text or, where there is none, the server's reason."""

    text: str
    ending: Ending = Ending.ANSWERED


_ENDINGS = {
    **dict.fromkeys(("length", "max_output_tokens", "max_tokens"), Ending.CUT),
    "model_context_window_exceeded": Ending.CUT,
    **dict.fromkeys(("content_filter", "refusal"), Ending.FILTERED),
}


def reply_in(line: Mapping[str, Any]) -> Reply | None:
    """None for a line of another format."""
    match line:
        case {"response": {"body": {"choices": [{"message": dict(message)} as choice, *_]}}}:
            reason = "refusal" if message.get("refusal") else choice.get("finish_reason")
            return _ended(text_of(message.get("content")), reason)
        case {"error": dict(error)} | {"response": {"body": {"error": dict(error)}}}:
            return _failed(error)
        case {"response": {"body": {"output": list(output)} as body}}:
            messages = [
                part for part in output if isinstance(part, dict) and part.get("type") == "message"
            ]
            parts = [part for message in messages for part in message.get("content") or ()]
            is_refused = any(isinstance(part, dict) and "refusal" in part for part in parts)
            reason = (
                "refusal" if is_refused else (body.get("incomplete_details") or {}).get("reason")
            )
            return _ended(text_of(parts), reason)
        case {"response": {"status_code": status}} if str(status) != "200":
            return _failed({"code": status})
        case {"result": {"type": "succeeded", "message": dict(message)}}:
            return _ended(text_of(message.get("content")), message.get("stop_reason"))
        case {"result": {"type": "errored", "error": dict(error)}}:
            return _failed(error.get("error") or error)
        case {"result": {"type": "canceled" | "expired" as kind}}:
            return _failed({"code": kind})
    return None


def _ended(text: str, reason: object) -> Reply:
    ending = _ENDINGS.get(str(reason), Ending.ANSWERED)
    return Reply(str(reason) if ending is Ending.FILTERED else text, ending)


def _failed(error: Mapping[str, Any]) -> Reply:
    code = error.get("code") or error.get("type")
    reason = ": ".join(str(part) for part in (code, error.get("message")) if part)
    ending = Ending.FILTERED if code == "content_filter" else Ending.FAILED
    return Reply(reason or "no reason given", ending)
