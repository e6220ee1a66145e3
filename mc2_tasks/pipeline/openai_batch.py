"""The request and output files of OpenAI's Batch API."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.signature import Signature
from mc2_tasks.pipeline.selection_file import PromptedItem
from mc2_tasks.scoring.thinking import text_of
from mc2_tasks.storage.files import write_whole

MAX_REQUESTS, MAX_BYTES = 50_000, 200_000_000  # OpenAI's limits on one batch
THINKING_TOKENS = 8192
ENDPOINT = "/v1/chat/completions"

_REASONING_MODEL = re.compile(r"(?:ft:)?(?:o\d|gpt-[5-9])")


def tag_of(signature: Signature) -> str:
    """A short digest of a signature, whatever the run's `--limit`, for the requests' ids."""
    return digest({**signature.tested, "items": None}, {**signature.how, "thinking_end": None})[:6]


def room_for(model: str, room_to_answer: int) -> int:
    """The tokens to allow. A reasoning model's hidden thinking counts against them."""
    return room_to_answer + (THINKING_TOKENS if _REASONING_MODEL.match(model) else 0)


def requests(
    task: str, prompted: Sequence[PromptedItem], signature: Signature, model: str, room: int
) -> Iterator[dict[str, Any]]:
    """A request for each item, at temperature 0 unless the model is a reasoning model."""
    thinks, tag = bool(_REASONING_MODEL.match(model)), tag_of(signature)
    for one in prompted:
        body = {
            "model": model,
            "messages": one.messages,
            "max_completion_tokens": room,
            **({} if thinks else {"temperature": 0}),
        }
        custom_id = f"{task}:{tag}:{one.item.id}"
        yield {"custom_id": custom_id, "method": "POST", "url": ENDPOINT, "body": body}


def write_requests(path: Path, lines: Sequence[Mapping[str, Any]]) -> None:
    """Write the request file, unless it is past OpenAI's limits."""
    text = "".join(json.dumps(line) + "\n" for line in lines)
    if len(lines) > MAX_REQUESTS or len(text) > MAX_BYTES:
        raise UserError(
            f"a batch may have {MAX_REQUESTS} requests and {MAX_BYTES // 10**6} MB, but these "
            f"tasks make {len(lines)} and {len(text) // 10**6} MB. Export fewer tasks at a time."
        )
    write_whole(path, text)


def reply_in(line: Mapping[str, Any]) -> tuple[str, bool] | None:
    """An output line's text, and whether it was cut for length. None if the request failed."""
    match line:
        case {"response": {"body": {"choices": [{"message": dict(message)} as choice, *_]}}}:
            return text_of(message.get("content")), choice.get("finish_reason") == "length"
    return None
