"""Reads a sample log, which `lm_eval --log_samples` writes for each task.

A board can have a million samples. So a log is kept in columns, runs share their items, and prompts
are read again by whoever needs them.
"""

import functools
import itertools
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import first_id
from mc2_tasks.core.files import read_json_lines
from mc2_tasks.prompts.format import unpack
from mc2_tasks.scoring.thinking import has_thinking, opens_thinking

REPLY_CHARACTERS = 2000  # of a longer reply, the start and the end are kept

Record = dict[str, Any]
_Repeats = tuple[tuple[object, ...], NDArray[np.intp], NDArray[np.intp]]


class LoggedItem(NamedTuple):
    """A test item. Its key is its id, which its repeats share. An older log may have none."""

    key: str
    input: str
    target: str
    case: str
    gold: str  # the target before any relabelling
    cluster: str = ""


class _Sample(NamedTuple):
    order: tuple[str, ...]
    item: LoggedItem
    line: int
    reply: str
    span: str | None
    canonical: str
    rules: tuple[str, ...]
    shots: int | None
    is_taught: bool | None
    is_gold_shown: bool | None
    unseen: tuple[str, ...] | None
    prompt_characters: int
    has_thought: bool
    scores: list[Any]


@dataclass(frozen=True)
class Log:
    """A task's samples under one filter, in columns. Logs of the same items have one order."""

    path: Path
    items: tuple[LoggedItem, ...]
    lines: NDArray[np.int32]  # each item's line in the file
    scores: Mapping[str, NDArray[np.float64]]  # of the metrics that have a number for each item
    replies: Sequence[str]  # the first of each item's
    spans: Sequence[str | None]  # the answer in it; None where that is all of it
    rules: Sequence[tuple[str, ...]]  # how each reply's answer was found; empty if not known
    shots: float | None
    prompt_characters: float
    taught: NDArray[np.bool_] | None  # of a relabelled run: the items that could be answered
    gold_shown: NDArray[np.bool_] | None  # the items whose gold a demonstration has
    thought: float = 0.0  # the share of items whose first reply shows thinking
    unseen: Sequence[tuple[str, ...]] | None = None  # each gold's compounds that the pool lacks
    canonical: Sequence[str] = ()  # the canonical form of each wrong answer, and else ""

    def share(self, *wanted: str) -> float | None:
        """Give the share of replies that were read by one of these rules."""
        counts = Counter(itertools.chain.from_iterable(self.rules))
        return sum(counts[rule] for rule in wanted) / counts.total() if counts else None

    def repeats(self, *, by_text: bool = False) -> _Repeats:
        """Give each distinct item's key, first row and number of rows.

        With `by_text`, rows of equal text are one item, whatever their ids.
        """
        return _distinct(self.items, by_text=True) if by_text else self._repeats

    @functools.cached_property
    def clusters(self) -> tuple[tuple[str, ...], NDArray[np.intp]] | None:
        """Each cluster's key and each row's cluster, or None if only repeats are dependent."""
        if not any(item.cluster for item in self.items):
            return None
        names = [f"cluster {item.cluster}" if item.cluster else item.key for item in self.items]
        keys, numbers = np.unique(names, return_inverse=True)
        return tuple(keys.tolist()), numbers

    @property
    def empty_share(self) -> float:
        """The share of items whose first reply has no text."""
        return fmean(not reply.strip() for reply in self.replies)

    @property
    def has_ids(self) -> bool:
        return bool(self.items[0].key)

    @property
    def distinct_items(self) -> int:
        return len(self._repeats[0])

    @functools.cached_property
    def _repeats(self) -> _Repeats:
        """Kept, since even to look the items up in `_distinct`'s cache means hashing them all."""
        return _distinct(self.items, by_text=not self.has_ids)

    def prompts(self) -> list[str]:
        """Each item's prompt, from the file."""
        by_line = {line: prompt_of(record) for line, record in read_json_lines(self.path)}
        return [by_line[line] for line in self.lines.tolist()]


def read_log(
    path: Path,
    filter_name: str,
    metrics: Sequence[str],
    *,
    is_split: bool,
    amend: Callable[[Record], None] | None = None,
) -> Log:
    """Read the log of one of our splits or of a user's task. `amend` may change each record."""
    samples = []
    for line, record in read_json_lines(path):
        try:
            if record["filter"] == filter_name:
                if amend:
                    amend(record)
                samples.append(_sample(record, line, metrics, is_split))
        except UserError:
            raise
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            raise UserError(f"{path}, line {line}: not a sample of lm-eval ({error!r}).") from None
    samples.sort(key=lambda sample: sample.order)
    if not samples:
        raise UserError(f"{path} has no samples.")
    of_all: Any = _Sample._make(zip(*samples, strict=True))  # each field is now a column
    scores = dict(zip(metrics, zip(*of_all.scores, strict=True), strict=True))
    numeric = [name for name in metrics if set(map(type, scores[name])) <= {int, float, bool}]
    return Log(
        path=path,
        items=_shared(of_all.item),
        lines=np.array(of_all.line, np.int32),
        scores={name: np.array(scores[name], float) for name in numeric},
        replies=of_all.reply,
        spans=of_all.span,
        canonical=of_all.canonical,
        rules=of_all.rules,
        shots=None if None in of_all.shots else fmean(of_all.shots),
        prompt_characters=fmean(of_all.prompt_characters),
        taught=None if None in of_all.is_taught else np.array(of_all.is_taught),
        gold_shown=None if None in of_all.is_gold_shown else np.array(of_all.is_gold_shown),
        thought=fmean(of_all.has_thought),
        unseen=None if None in of_all.unseen else _shared(of_all.unseen),
    )


def prompt_of(record: Record) -> str:
    """Give a record's prompt as text, even if it was a list of messages."""
    prompt = unpack(record["arguments"]["gen_args_0"]["arg_0"])
    return (
        prompt if isinstance(prompt, str) else "\n\n".join(message["content"] for message in prompt)
    )


def shorten(text: str, limit: int) -> str:
    """Cut the middle out of a text that is longer than `limit`."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} [{len(text) - 2 * half} characters left out] {text[len(text) - half :]}"


def _sample(record: Record, line: int, metrics: Sequence[str], is_split: bool) -> _Sample:
    notes, prompt = record["doc"].get("mc2", {}), prompt_of(record)
    reply, answers = record["resps"][0][0], notes.get("answers")
    reply = reply if isinstance(reply, str) else ""  # a likelihood has none
    span = answers[0]["span"] if answers and answers[0]["span"] != reply.strip() else None
    item, told = _item(record, is_split), notes.get("replies", ())[:1]
    has_thought = any(first["thinking"] or first["usage"]["thinking_tokens"] for first in told)
    return _Sample(
        # A relabelled item has other texts than the plain one, and a user's may have no id.
        (item.key, reply) if is_split else (item.input, item.target, item.key, reply),
        item,
        line,
        sys.intern(shorten(reply, REPLY_CHARACTERS)),
        span and shorten(span, REPLY_CHARACTERS),
        _canonical(record) if is_split and answers and record.get("exact_match") != 1 else "",
        _shared(tuple([answer["rule"] for answer in answers or ()])),
        notes.get("shots"),
        notes.get("taught"),
        notes.get("gold_shown"),
        _shared(tuple(notes["unseen_compounds"])) if "unseen_compounds" in notes else None,
        notes.get("characters") or len(prompt),
        has_thought or has_thinking(reply) or (answers is not None and opens_thinking(prompt)),
        [record.get(name) for name in metrics],
    )


def _canonical(record: Record) -> str:
    (filtered,) = record["filtered_resps"]
    first = filtered if isinstance(filtered, str) else filtered[0]
    return sys.intern(str(first)) if len(first) <= REPLY_CHARACTERS else ""


def _item(record: Record, is_split: bool) -> LoggedItem:
    doc, notes = record["doc"], record["doc"].get("mc2", {})
    item: LoggedItem = _shared(
        LoggedItem(
            first_id(str(doc["id"] if is_split else notes.get("id", ""))),
            str(doc.get("input") or notes.get("input", "")),
            str(record["target"]),
            str(doc.get("case", "")),
            str(doc["plain"]["target"] if is_split and "plain" in doc else record["target"]),
            str(doc.get("cluster") or "") if is_split else "",
        )
    )
    return item


@functools.lru_cache(maxsize=256)
def _distinct(items: tuple[LoggedItem, ...], *, by_text: bool) -> _Repeats:
    """Find each distinct item's key, first place and number of repeats, which are adjacent."""
    counts = Counter((item.input, item.target) if by_text else item.key for item in items)
    repeats = np.array(list(counts.values()))
    return tuple(counts), repeats.cumsum() - repeats, repeats


@functools.lru_cache(maxsize=1 << 17, typed=True)
def _shared(value: Any) -> Any:
    """Return the first value seen that equals this one, so that the others can be freed."""
    return value
