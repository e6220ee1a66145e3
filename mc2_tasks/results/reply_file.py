"""Replies made elsewhere: JSON lines with `id` and `reply`, or the output of a batch API."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.files import read_json_values
from mc2_tasks.results.batch_ids import read_id, tag_of
from mc2_tasks.results.batch_output import Ending, Reply, reply_in
from mc2_tasks.results.export import Export
from mc2_tasks.results.signatures import read_spec
from mc2_tasks.scoring.thinking import text_of

_HAS_TEXT = (Ending.ANSWERED, Ending.CUT)


class Line(NamedTuple):
    """One reply in a file."""

    id: str
    reply: Reply
    tag: str | None = None  # of a batch's request
    export: Export | None = None  # of a line from `mc2 select` to which a reply was added


@dataclass(frozen=True)
class Replies:
    """The replies in the order of the items, and the ids of those with a problem."""

    by_item: list[str | None]
    missing: list[str] = field(default_factory=list)  # these count as no answer
    failed: list[str] = field(default_factory=list)  # and so do these
    filtered: list[str] = field(default_factory=list)  # and these
    unknown: list[str] = field(default_factory=list)  # not scored
    repeated: list[str] = field(default_factory=list)  # the first reply counts
    cut: list[str] = field(default_factory=list)  # for length; they are scored as they stand
    reasons: Counter[str] = field(default_factory=Counter)  # the server's, for having no reply


def read_lines(paths: Sequence[Path], task: str) -> list[Line]:
    """Read the replies in all these files. A batch's lines for other tasks are skipped."""
    distinct = {path.resolve(): path for path in paths}.values()
    return [line for path in distinct for line in _lines(path, task)]


def export_of(lines: Sequence[Line], folders: Sequence[Path]) -> Export:
    """Gather what replies say about their prompts. A batch's file may be in any of `folders`."""
    tags = sorted({line.tag for line in lines if line.tag})
    if len(tags) > 1:
        raise UserError(
            f"these replies are to different exports ({', '.join(tags)}): score each apart."
        )
    export = Export.of_tag(tag_of(tags[0], folders)) if tags else Export()
    for line in lines:
        export = export.joined(line.export) if line.export else export
    return export


def match_replies(lines: Sequence[Line], ids: Sequence[str]) -> Replies:
    """Find the reply for each of `ids`. A request that failed and was sent again is no repeat."""
    by_id, known = defaultdict(list), set(ids)
    for line in lines:
        by_id[line.id].append(line.reply)
    if not known & by_id.keys():
        raise UserError(
            "the file has no id of this task's items. Use the task, and the data options, that "
            "`mc2 select` was given."
        )
    replies = Replies([], unknown=[item_id for item_id in by_id if item_id not in known])
    by_ending = {
        Ending.CUT: replies.cut,
        Ending.FILTERED: replies.filtered,
        Ending.FAILED: replies.failed,
    }
    for item in ids:
        answered = [reply for reply in by_id[item] if reply.ending in _HAS_TEXT]
        replies.by_item.append(answered[0].text if answered else None)
        if not by_id[item]:
            replies.missing.append(item)
            continue
        reply = (
            answered[0] if answered else min(by_id[item], key=lambda r: (r.ending.value, r.text))
        )
        by_ending.get(reply.ending, []).append(item)
        if not answered:
            replies.reasons[reply.text] += 1
        elif len(answered) > 1:
            replies.repeated.append(item)
    return replies


def _lines(path: Path, task: str) -> Iterator[Line]:
    # An id may be all digits, and then a spreadsheet or pandas writes it as a number.
    for number, value in read_json_values(path, parse_int=str, parse_float=str):
        for record in value if isinstance(value, list) else [value]:
            match record:
                case {"custom_id": str(), "body": _} | {"custom_id": str(), "params": _}:
                    raise UserError(f"{path} is a batch's request file. Give its output file.")
                case {"custom_id": str(custom_id)}:
                    reply = reply_in(record)
                    if reply is None:
                        raise UserError(
                            f"{path}, line {number}: {excerpt(custom_id)} has no chat completion "
                            "or response of OpenAI's, no message of Anthropic's, and no error."
                        )
                    if found := read_id(custom_id, task):
                        yield Line(found[0], reply, found[1])
                case {"id": str(item_id), "reply": str() | list() | None as text}:
                    yield Line(item_id, Reply(text_of(text)), export=_export_in(record))
                case _:
                    raise UserError(
                        f'{path}, line {number}: each item needs an "id" and a "reply" that is '
                        'text, chunks or null, or else a "custom_id" from `mc2 select`.'
                    )


def _export_in(record: dict[str, Any]) -> Export | None:
    match record:
        case {"signature": {"format": str(number), "tested": str(), "how": str()}}:
            spec = read_spec({**record["signature"], "format": float(number)})
            return Export.of_spec(spec, is_chat="messages" in record)
    return None
