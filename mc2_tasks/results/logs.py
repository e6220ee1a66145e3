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
from operator import attrgetter
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import first_id
from mc2_tasks.prompts.format import unpack
from mc2_tasks.results.samples import Notes, Record, Sample, read_samples
from mc2_tasks.scoring.thinking import has_thinking, opens_thinking

REPLY_CHARACTERS = 2000  # of a longer reply, the start and the end are kept

_NOTED = ("shots", "taught", "gold_shown", "unseen_compounds")
_Repeats = tuple[tuple[object, ...], NDArray[np.intp], NDArray[np.intp]]


class LoggedItem(NamedTuple):
    """A test item. Its key is its id, which its repeats share. An older log may have none."""

    key: str
    input: str
    target: str
    case: str
    gold: str  # the target before any relabelling
    cluster: str = ""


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
    prompts_key: int = 0  # equal for logs with the same prompts, within one process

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
        by_line = {line: _prompt(sample) for line, sample in read_samples(self.path)}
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
    numbered = [
        pair for pair in read_samples(path, metrics, amend) if pair[1].filter == filter_name
    ]
    if not numbered:
        raise UserError(f"{path} has no samples.")
    try:
        return _in_columns(path, numbered, metrics, is_split)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise UserError(f"{path} has a line that is not a sample of lm-eval ({error!r}).") from None


def prompt_of(record: Record) -> str:
    """Give a record's prompt as text, even if it was a list of messages."""
    return _as_text(record["arguments"]["gen_args_0"]["arg_0"])


def shorten(text: str, limit: int) -> str:
    """Cut the middle out of a text that is longer than `limit`."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} [{len(text) - 2 * half} characters left out] {text[len(text) - half :]}"


def _in_columns(
    path: Path, numbered: Sequence[tuple[int, Sample]], metrics: Sequence[str], is_split: bool
) -> Log:
    rows = []
    for line, sample in numbered:
        item, reply = _item(sample, is_split), sample.resps[0][0]
        reply = reply if isinstance(reply, str) else ""  # a likelihood has none
        # A relabelled item has other texts than the plain one, and a user's may have no id.
        order = item.key if is_split else (item.input, item.target, item.key)
        rows.append((order, reply, line, item, sample))
    _, replies, lines, items, samples = zip(*sorted(rows), strict=True)
    notes, prompts = [sample.doc.mc2 for sample in samples], list(map(_prompt, samples))
    scores = {name: list(map(attrgetter(f"metric_{n}"), samples)) for n, name in enumerate(metrics)}
    numeric = [name for name in metrics if set(map(type, scores[name])) <= {int, float, bool}]
    spans = [own.answers[0].span if own.answers else None for own in notes]
    right = scores.get("exact_match") or [0] * len(samples)
    columns: Any = zip(*map(attrgetter(*_NOTED), notes), strict=True)
    shots, taught, gold_shown, unseen = (None if None in column else column for column in columns)
    return Log(
        path=path,
        items=_shared(items),
        lines=np.array(lines, np.int32),
        scores={name: np.array(scores[name], float) for name in numeric},
        replies=[sys.intern(shorten(reply, REPLY_CHARACTERS)) for reply in replies],
        spans=[
            None if span is None or span == reply.strip() else shorten(span, REPLY_CHARACTERS)
            for span, reply in zip(spans, replies, strict=True)
        ],
        canonical=[
            _canonical(sample) if score != 1 and is_split and span is not None else ""
            for sample, span, score in zip(samples, spans, right, strict=True)
        ],
        rules=[_shared(tuple([answer.rule for answer in own.answers or ()])) for own in notes],
        shots=shots and fmean(shots),
        prompt_characters=fmean(
            [n.characters or len(p) for n, p in zip(notes, prompts, strict=True)]
        ),
        taught=taught and np.array(taught),
        gold_shown=gold_shown and np.array(gold_shown),
        thought=fmean(list(map(_has_thought, notes, replies, prompts))),
        unseen=unseen and _shared(unseen),
        prompts_key=hash(tuple(prompts)),
    )


def _prompt(sample: Sample) -> str:
    return _as_text(sample.arguments.gen_args_0.arg_0)


def _as_text(prompt: Any) -> str:
    prompt = unpack(prompt)
    return prompt if isinstance(prompt, str) else "\n\n".join(turn["content"] for turn in prompt)


def _has_thought(notes: Notes, reply: str, prompt: str) -> bool:
    if notes.replies and (notes.replies[0].thinking or notes.replies[0].usage["thinking_tokens"]):
        return True
    return has_thinking(reply) or (notes.answers is not None and opens_thinking(prompt))


def _canonical(sample: Sample) -> str:
    (filtered,) = sample.filtered_resps
    first = filtered if isinstance(filtered, str) else filtered[0]
    return sys.intern(str(first)) if len(first) <= REPLY_CHARACTERS else ""


def _item(sample: Sample, is_split: bool) -> LoggedItem:
    doc, target = sample.doc, str(sample.target)
    if not is_split:
        return _logged(
            doc.mc2.id, str(doc.input or doc.mc2.input), target, str(doc.case), target, ""
        )
    if doc.id is None:
        raise KeyError("id")
    gold = str(doc.plain["target"]) if doc.plain else target
    return _logged(str(doc.id), str(doc.input), target, str(doc.case), gold, str(doc.cluster or ""))


@functools.lru_cache(maxsize=1 << 17)
def _logged(item_id: str, *fields: str) -> LoggedItem:
    """Make each item once, for all the logs that have it."""
    return LoggedItem(first_id(item_id), *fields)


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
