"""The items behind the page's cells, packed so that a browser unpacks only those that it shows.

Items and prompts repeat across models, so each set of them is stored once.
"""

import base64
import json
import zlib
from dataclasses import dataclass, field
from typing import Any

from mc2_tasks.report.board import Board
from mc2_tasks.report.logs import REPLY_CHARACTERS, Log, shorten
from mc2_tasks.report.scores import right_items

# If the page would be too large, texts are shortened to the first of these that is small enough.
REPLY_LIMITS = (None, 1000, 400, 200, 100, 50, 0)
PROMPT_LIMITS = (None, 2000, 500, 0)


@dataclass
class PageData:
    """`cells` follows `Findings.cells`, and refers to `blocks` by number."""

    cells: list[dict[str, Any] | None] = field(default_factory=list)  # None without a sample log
    blocks: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, block: str) -> int:
        """Store a block, and give its number."""
        self.blocks.append(block)
        return len(self.blocks) - 1


def page_data(board: Board, room: int) -> PageData:
    """Everything that the script needs, in about `room` characters at most."""
    data, items, prompts = PageData(), {}, {}
    logs = [(row, column, run, run.log) for row, column, run in board.filled() if run.log]
    kinds = {(column, str(run.signature.how)) for _, column, run, _ in logs}
    is_shortened = False
    for _, column, run, log in logs:
        if column not in items:
            items[column] = data.add(_pack([item[1:] for item in log.items]))
        if (kind := (column, str(run.signature.how))) not in prompts:
            texts = log.prompts()
            for limit in PROMPT_LIMITS:
                block = _pack([_within(text, limit) for text in texts])
                if len(block) < room / 2 / len(kinds):
                    break
            is_shortened |= limit is not None
            prompts[kind] = {"prompts": data.add(block), "promptsOf": run.model}
    if is_shortened:
        data.notes.append("Long prompts are shortened in the middle, to keep this page small.")

    room -= sum(map(len, data.blocks))
    entries, shortest = {}, REPLY_CHARACTERS
    for done, (row, column, run, log) in enumerate(logs):
        for limit in REPLY_LIMITS:
            if len(block := _pack(_replies(log, limit))) < room / (len(logs) - done):
                break
        room -= len(block)
        shortest = shortest if limit is None else min(shortest, limit)
        entries[row, column] = {
            "name": board.name(row, column),
            "comparable": items.get(column.plain, items[column]),
            "items": items[column],
            "samples": data.add(block),
            **prompts[column, str(run.signature.how)],
        }
    data.cells = [entries.get(place) for place in board.cells]
    if shortest < REPLY_CHARACTERS or any(
        max(map(len, log.replies)) > shortest for *_, log in logs
    ):
        data.notes.append(
            f"Long replies are shortened in the middle, some to {shortest} characters, to keep "
            "this page small. The sample logs have them whole."
        )
    return data


def _replies(log: Log, limit: int | None) -> dict[str, Any]:
    """A reply that is just the gold is null, and so is a span that is just the reply."""
    return {
        "replies": [
            None if reply.strip() == item.target else _within(reply, limit)
            for item, reply in zip(log.items, log.replies, strict=True)
        ],
        "spans": [span and _within(span, limit) for span in log.spans],
        "rules": [rules[0] if rules else "" for rules in log.rules],
        "right": right_items(log),
        "scores": {name: values.round(3).tolist() for name, values in log.scores.items()},
    }


def _within(text: str, limit: int | None) -> str:
    return text if limit is None else shorten(text, limit)


def _pack(value: object) -> str:
    return base64.b64encode(
        zlib.compress(json.dumps(value, separators=(",", ":")).encode())
    ).decode()
