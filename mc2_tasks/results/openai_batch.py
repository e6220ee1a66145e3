"""The request file of OpenAI's Batch API."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.ownership import write_ours
from mc2_tasks.core.spec import RunSpec
from mc2_tasks.prompts.format import THINKING_TOKENS
from mc2_tasks.results.batch_ids import prefix_for
from mc2_tasks.results.export import make_tag
from mc2_tasks.tasks.plan import Plan
from mc2_tasks.tasks.prompted import PromptedItem

MAX_REQUESTS, MAX_BYTES = 50_000, 200_000_000  # OpenAI's limits on one batch
ENDPOINT = "/v1/chat/completions"

REASONING_MODEL = re.compile(r"(?:ft:)?(?:o\d|gpt-[5-9])")


def requests(
    plan: Plan,
    prompted: Sequence[PromptedItem],
    spec: RunSpec,
    model: str,
    changes: Mapping[str, Any],
    folder: Path,
) -> Iterator[dict[str, Any]]:
    """Make a request for each item. `changes` sets fields of its body, and None removes one.

    A reasoning model refuses temperature 0, and its hidden thinking needs room.
    """
    room, thinks = plan.source.room(chat=True), REASONING_MODEL.match(model)
    usual = {
        "max_completion_tokens": room + THINKING_TOKENS if thinks else room,
        "temperature": None if thinks else 0,
    }
    fields = {name: value for name, value in {**usual, **changes}.items() if value is not None}
    changed = {name: value for name, value in changes.items() if value != usual.get(name)}
    prefix = prefix_for(plan.name, make_tag(spec, changed), folder)
    for prompt in prompted:
        body = {"model": model, "messages": prompt.messages, **fields}
        custom_id = prefix + prompt.item.id
        yield {"custom_id": custom_id, "method": "POST", "url": ENDPOINT, "body": body}


def write_requests(path: Path, lines: Sequence[Mapping[str, Any]]) -> None:
    """Write the request file, unless it is past OpenAI's limits."""
    text = "".join(json.dumps(line) + "\n" for line in lines)
    if len(lines) > MAX_REQUESTS or len(text) > MAX_BYTES:
        raise UserError(
            f"a batch may have {MAX_REQUESTS} requests and {MAX_BYTES // 10**6} MB, but these "
            f"tasks make {len(lines)} and {len(text) // 10**6} MB. Export fewer tasks at a time."
        )
    write_ours(path.parent, {path.name: text.encode()})
