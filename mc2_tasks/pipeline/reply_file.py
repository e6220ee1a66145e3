"""Replies made elsewhere, such as by a batch API: JSON lines with `id` and `reply`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mc2_tasks.core.errors import UserError
from mc2_tasks.scoring.thinking import text_of
from mc2_tasks.storage.files import read_json_values


@dataclass(frozen=True)
class Replies:
    """A file's replies in the order of the items, and the ids that did not line up."""

    by_item: list[str | None]
    missing: list[str]  # ids; they count as no answer
    unknown: list[str]  # not scored
    repeated: list[str]  # the first reply counts


def read_replies(path: Path, ids: Sequence[str]) -> Replies:
    """The reply for each of `ids`."""
    replies: dict[str, str | None] = {}
    repeated = []
    # An id may be all digits, and then a spreadsheet or pandas writes it as a number.
    for line, value in read_json_values(path, parse_int=str, parse_float=str):
        for record in value if isinstance(value, list) else [value]:
            match record:
                case {"id": str(item_id), "reply": str() | list() | None as reply}:
                    if item_id in replies:
                        repeated.append(item_id)
                    replies.setdefault(item_id, text_of(reply))
                case _:
                    raise UserError(
                        f'{path}, line {line}: each item needs an "id" and a "reply" '
                        "that is text, a list of chunks or null."
                    )
    known = set(ids)
    if not known & replies.keys():
        raise UserError(
            f"{path} has no id of this task's items. Use the task, and the data options, that "
            "`mc2 select` was given."
        )
    return Replies(
        by_item=[replies.get(item_id) for item_id in ids],
        missing=[item_id for item_id in ids if item_id not in replies],
        unknown=[item_id for item_id in replies if item_id not in known],
        repeated=list(dict.fromkeys(repeated)),
    )
