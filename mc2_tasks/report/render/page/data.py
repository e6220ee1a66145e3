"""The items behind the page's cells, packed so that a browser unpacks only those that it shows.

Items and prompts often repeat across runs, so each set of them is stored once.
"""

import base64
import json
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from mc2_tasks.core.hashing import digest
from mc2_tasks.core.signature import signature_of
from mc2_tasks.data.benchmarks import all_syntaxes
from mc2_tasks.report.analysis.board import Board, Column
from mc2_tasks.report.statistics.intervals import ItemScores
from mc2_tasks.results.logs import REPLY_CHARACTERS, Log, shorten
from mc2_tasks.results.metrics import KNOWN
from mc2_tasks.results.runs import Run
from mc2_tasks.scoring import text
from mc2_tasks.scoring.syntax import Syntax

# If the page would be too large, texts are shortened to the first of these that is small enough.
REPLY_LIMITS = (None, 1000, 400, 200, 100, 50, 0)
PROMPT_LIMITS = (None, 2000, 500, 0)


@dataclass
class PageData:
    """`cells` follows `Findings.cells`, and refers to `blocks` by number."""

    cells: list[dict[str, Any]] = field(default_factory=list)
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)
    blocks: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, block: str) -> int:
        """Store a block, and give its number."""
        self.blocks.append(block)
        return len(self.blocks) - 1


def page_data(board: Board, room: int, shown: str) -> PageData:
    """Pack the scores and replies for the HTML page into about `room` characters.

    `shown` says which test items it may hold: `open`, `all` or `none`.
    """
    data, items, prompts = PageData(), {}, {}
    for metric in dict.fromkeys(metric for run in board.cells.values() for metric in run.scores):
        data.metrics[metric.name] = asdict(metric)
    logs = [(row, column, run, run.log) for row, column, run in board.filled() if run.log]
    secret = dict.fromkeys(
        board.columns[column] for _, column, run, _ in logs if run.is_confidential
    )
    if shown == "none":
        logs = []
    elif secret and shown == "open":
        logs = [
            (row, column, run, log) for row, column, run, log in logs if not run.is_confidential
        ]
        data.notes.append(
            f"The items of {', '.join(secret)} are left out, since they must stay out of training "
            "data. For a page that you will not publish, give --items all."
        )
    elif secret:
        data.notes.append(f"Do not publish this page: it holds the items of {', '.join(secret)}.")
    kinds = {(column, log.prompts_key) for _, column, _, log in logs}
    limits: dict[Column, Sequence[int | None]] = {}  # those that were not too long for its last run
    for _, column, run, log in logs:
        if (column, run.items) not in items:
            items[column, run.items] = data.add(_pack(_items(run, log)))
        if (column, log.prompts_key) not in prompts:
            texts, untried = log.prompts(), list(limits.get(column, PROMPT_LIMITS))
            while True:
                block = _pack([_within(prompt, untried[0]) for prompt in texts])
                if len(block) < room / 2 / len(kinds) or not untried[1:]:
                    break
                del untried[0]
            limits[column], prompts[column, log.prompts_key] = untried, data.add(block)
    is_shortened = any(own[0] is not None for own in limits.values())
    if is_shortened:
        data.notes.append("Long prompts are shortened in the middle, to keep this page small.")

    room -= sum(map(len, data.blocks))
    entries, shortest = {}, REPLY_CHARACTERS
    for done, (row, column, run, log) in enumerate(logs):
        for limit in _limits_that_shorten(log):
            block = _pack(_replies(log, limit))
            if len(block) < room / (len(logs) - done):
                break
        room -= len(block)
        shortest = shortest if limit is None else min(shortest, limit)
        entries[row, column] = {
            "separators": _syntax(run).separators,
            "comparable": items.get((column.plain, run.items), items[column, run.items]),
            "items": items[column, run.items],
            "samples": data.add(block),
            "prompts": prompts[column, log.prompts_key],
        }
    data.cells = [
        {
            "name": board.name(row, column),
            **signature_of(run.spec),
            **entries.get((row, column), {}),
        }
        for row, column, run in board.filled()
    ]
    if shortest < REPLY_CHARACTERS or any(
        max(map(len, log.replies)) > shortest for *_, log in logs
    ):
        data.notes.append(
            f"Long replies are shortened in the middle, some to {shortest} characters, to keep "
            "this page small. The sample logs have them whole."
        )
    return data


def _limits_that_shorten(log: Log) -> list[int | None]:
    """Any other would only pack the same block again."""
    longest = max(len(text or "") for text in (*log.replies, *log.spans, *log.canonical))
    return [limit for limit in REPLY_LIMITS if not limit or limit < longest]


def _syntax(run: Run) -> Syntax:
    return all_syntaxes().get(run.spec.test.scorer.partition("+")[0], text.SYNTAX)


def _items(run: Run, log: Log) -> list[list[str]]:
    """Give each item's name in links, input, target, case, canonical gold and cluster."""
    syntax, seen, items = _syntax(run), Counter[str](), []
    for item in log.items:
        seen[key := item.key or digest(item.input, item.target)[:16]] += 1
        name = key if seen[key] == 1 else f"{key}-{seen[key]}"
        cluster = f"cluster {item.cluster}" if item.cluster else key
        canonical = " ".join(syntax.parse(item.gold))
        items.append([name, item.input, item.target, item.case, canonical, cluster])
    return items


def _replies(log: Log, limit: int | None) -> dict[str, Any]:
    """Pack a run's replies for the page. One that equals the gold is null, to save space."""
    return {
        "replies": [
            None if reply.strip() == item.target else _within(reply, limit)
            for item, reply in zip(log.items, log.replies, strict=True)
        ],
        "spans": [span and _within(span, limit) for span in log.spans],
        "rules": [rules[0] if rules else "" for rules in log.rules],
        "canonical": [
            form if limit is None or len(form) <= limit else "" for form in log.canonical
        ],
        "scores": {name: _rounded(name, values) for name, values in log.scores.items()},
    }


def _rounded(name: str, values: ItemScores) -> list[float]:
    """Finely enough that the page counts the same wins and losses as the paired test."""
    return list(values.round(4 if name in KNOWN and KNOWN[name].is_share else 7).tolist())


def _within(whole: str, limit: int | None) -> str:
    return whole if limit is None else shorten(whole, limit)


def _pack(value: object) -> str:
    return base64.b64encode(
        zlib.compress(json.dumps(value, separators=(",", ":")).encode())
    ).decode()
