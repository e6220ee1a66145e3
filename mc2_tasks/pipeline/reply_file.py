"""Replies made elsewhere: JSON lines with `id` and `reply`, or the output of OpenAI's Batch API."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mc2_tasks.core.errors import UserError
from mc2_tasks.pipeline.openai_batch import reply_in
from mc2_tasks.scoring.thinking import text_of
from mc2_tasks.storage.files import read_json_values


@dataclass(frozen=True)
class Replies:
    """A file's replies in the order of the items, and the ids of those with a problem."""

    by_item: list[str | None]
    missing: list[str]  # they count as no answer
    failed: list[str]  # and so do these, whose request failed
    unknown: list[str]  # not scored
    repeated: list[str]  # the first reply counts
    cut: set[str]  # for length; they are scored as they stand
    tags: set[str]  # of a batch's requests


class _Line(NamedTuple):
    id: str
    text: str | None  # None if the request failed
    is_cut: bool = False
    tag: str | None = None


def read_replies(path: Path, task: str, ids: Sequence[str]) -> Replies:
    """The reply for each of `ids`. A batch's lines for other tasks are passed over."""
    lines = list(_lines(path, task))
    known, seen = set(ids), {line.id for line in lines}
    if not known & seen:
        raise UserError(
            f"{path} has no id of this task's items. Use the task, and the data options, that "
            "`mc2 select` was given."
        )
    # A request that failed and was sent again is no repeat.
    first: dict[str, _Line] = {}
    answered = (one for one in lines if one.text is not None)
    repeated = [one.id for one in answered if first.setdefault(one.id, one) is not one]
    return Replies(
        by_item=[first[one].text if one in first else None for one in ids],
        missing=[one for one in ids if one not in seen],
        failed=[one for one in ids if one in seen and one not in first],
        unknown=list(dict.fromkeys(line.id for line in lines if line.id not in known)),
        repeated=list(dict.fromkeys(repeated)),
        cut={one for one, line in first.items() if line.is_cut and one in known},
        tags={line.tag for line in lines if line.tag},
    )


def _lines(path: Path, task: str) -> Iterator[_Line]:
    # An id may be all digits, and then a spreadsheet or pandas writes it as a number.
    for number, value in read_json_values(path, parse_int=str, parse_float=str):
        for record in value if isinstance(value, list) else [value]:
            match record:
                case {"custom_id": str(), "body": _}:
                    raise UserError(f"{path} is a batch's request file. Give its output file.")
                case {"custom_id": str(custom_id)} if custom_id.count(":") >= 2:
                    its_task, tag, item_id = custom_id.rsplit(":", 2)
                    text, is_cut = reply_in(record) or (None, False)
                    if its_task == task:
                        yield _Line(item_id, text, is_cut, tag)
                case {"id": str(item_id), "reply": str() | list() | None as reply}:
                    yield _Line(item_id, text_of(reply))
                case _:
                    raise UserError(
                        f'{path}, line {number}: each item needs an "id" and a "reply" that is '
                        'text, chunks or null, or else a "custom_id" from `mc2 select`.'
                    )
