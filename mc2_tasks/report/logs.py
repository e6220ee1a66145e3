"""Reads a sample log, which `lm_eval --log_samples` writes for each task.

A board can have a million samples. So a log is kept in columns, runs share their items, and prompts
are read again by whoever needs them.
"""

import functools
import itertools
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.hashing import digest
from mc2_tasks.prompting.format import unpack
from mc2_tasks.report.statistics import ItemScores
from mc2_tasks.storage.files import read_json_lines

REPLY_CHARACTERS = 2000  # of a longer reply, the start and the end are kept
_FIELDS_OF_A_SPLIT = {"id", "mc2", "input", "target", "context", "case", "plain"}

Record = dict[str, Any]


class LoggedItem(NamedTuple):
    """A test item. Runs on the same items have the same keys."""

    key: str
    input: str
    target: str
    case: str


class _Sample(NamedTuple):
    item: LoggedItem
    line: int
    reply: str
    span: str | None
    rules: tuple[str, ...]
    shots: int | None
    is_taught: bool | None
    is_gold_shown: bool | None
    prompt_characters: int
    scores: list[Any]


@dataclass(frozen=True)
class Log:
    """One task's samples under one filter, each column in the order of the items' keys."""

    path: Path
    items: Sequence[LoggedItem]
    lines: NDArray[np.int32]  # each item's line in the file
    scores: Mapping[str, ItemScores]  # of the metrics that have a number for each item
    replies: Sequence[str]  # the first of each item's
    spans: Sequence[str | None]  # the answer in it; None where that is all of it
    rules: Sequence[tuple[str, ...]]  # how each reply's answer was found; empty if not known
    shots: float | None
    prompt_characters: float
    taught: NDArray[np.bool_] | None  # of a relabelled run: the items that could be answered
    gold_shown: NDArray[np.bool_] | None  # the items whose gold a demonstration has

    def share(self, *wanted: str) -> float | None:
        """The share of all replies whose answer was found, or not found, by one of these rules."""
        counts = Counter(itertools.chain.from_iterable(self.rules))
        return sum(counts[rule] for rule in wanted) / counts.total() if counts else None

    def prompts(self) -> list[str]:
        """Each item's prompt, from the file."""
        by_line = {line: prompt_of(record) for line, record in read_json_lines(self.path)}
        return [by_line[line] for line in self.lines.tolist()]


def read_log(
    path: Path, filter_name: str, metrics: Sequence[str], amend: Callable[[Record], None] | None
) -> Log:
    """`amend` may change each record before it is read."""
    samples = sorted(_samples(path, filter_name, metrics, amend), key=lambda one: one.item.key)
    if not samples:
        raise UserError(f"{path} has no samples.")
    items, lines, replies, spans, rules, shots, taught, gold_shown, characters, scores = zip(
        *samples, strict=True
    )
    columns = dict(zip(metrics, zip(*scores, strict=True), strict=True))
    numeric = [name for name in metrics if set(map(type, columns[name])) <= {int, float, bool}]
    return Log(
        path,
        items,
        np.array(lines, np.int32),
        {name: np.array(columns[name], float) for name in numeric},
        replies,
        spans,
        rules,
        None if None in shots else fmean(shots),
        fmean(characters),
        None if None in taught else np.array(taught),
        None if None in gold_shown else np.array(gold_shown),
    )


def prompt_of(record: Record) -> str:
    """A record's prompt as text, even if it was a list of messages."""
    prompt = unpack(record["arguments"]["gen_args_0"]["arg_0"])
    return prompt if isinstance(prompt, str) else "\n\n".join(one["content"] for one in prompt)


def shorten(text: str, limit: int) -> str:
    """The text with its middle left out, if it is longer than `limit`."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} [{len(text) - 2 * half} characters left out] {text[len(text) - half :]}"


def _samples(
    path: Path, filter_name: str, metrics: Sequence[str], amend: Callable[[Record], None] | None
) -> Iterator[_Sample]:
    for line, record in read_json_lines(path):
        try:
            if record["filter"] == filter_name:
                if amend:
                    amend(record)
                yield _sample(record, line, metrics)
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            raise UserError(f"{path}, line {line}: not a sample of lm-eval ({error!r}).") from None


def _sample(record: Record, line: int, metrics: Sequence[str]) -> _Sample:
    notes, prompt = record["doc"].get("mc2", {}), prompt_of(record)
    reply, answers = record["resps"][0][0], notes.get("answers")
    reply = reply if isinstance(reply, str) else ""  # a likelihood has none
    span = answers[0]["span"] if answers and answers[0]["span"] != reply.strip() else None
    return _Sample(
        _item(record),
        line,
        sys.intern(shorten(reply, REPLY_CHARACTERS)),
        span and shorten(span, REPLY_CHARACTERS),
        _shared(tuple([answer["rule"] for answer in answers or ()])),
        notes.get("shots"),
        notes.get("taught"),
        notes.get("gold_shown"),
        len(prompt),
        [record.get(name) for name in metrics],
    )


def _item(record: Record) -> LoggedItem:
    doc = record["doc"]
    texts = (
        str(doc.get("input") or doc.get("mc2", {}).get("input", "")),
        str(record["target"]),
        str(doc.get("case", "")),
    )
    if doc.keys() - _FIELDS_OF_A_SPLIT or not doc.keys() >= {"id", "target"}:
        key = digest({name: value for name, value in doc.items() if name != "mc2"})[:16]
    else:
        key = str(doc["id"]).partition("-")[0]  # repeats of an item are interchangeable
    item: LoggedItem = _shared(LoggedItem(key, *texts))
    return item


@functools.lru_cache(maxsize=1 << 17, typed=True)
def _shared(value: Any) -> Any:
    """The first of equal values, so that the others can be freed."""
    return value
