"""The ids of a batch's requests, and the file that says which export they stand for.

An id is `mc2_TASK_EXPORT_ITEM`, of which the middle two are digests. That keeps it within what
every provider takes: 64 letters, digits, underscores and hyphens.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from mc2_tasks.core.errors import UserError, require_format
from mc2_tasks.core.files import read_json_values, write_whole
from mc2_tasks.core.folders import replies_dir
from mc2_tasks.core.hashing import digest

EXPORT_FORMAT = 3  # formats 1 and 2 lay in the ids themselves, as `TASK:TAG:ITEM`

_ID = re.compile(r"mc2_([0-9a-f]{8})_([0-9a-f]{12})_([\w-]+)")


def prefix_for(task: str, tag: str, folder: Path) -> str:
    """Record an export beside its batch, and give what its ids start with.

    The user's own folder gets a copy, so that on this machine `mc2 score` finds it unaided.
    """
    name = digest(task, tag)[:12]
    text = json.dumps({"format": EXPORT_FORMAT, "task": task, "tag": tag}) + "\n"
    for place in (folder, replies_dir()):
        write_whole(place / _file_name(name), text)
    return f"mc2_{digest(task)[:8]}_{name}_"


def read_id(custom_id: str, task: str) -> tuple[str, str | None] | None:
    """Give a request's item, and its tag or its export's file. None if it is another task's."""
    if found := _ID.fullmatch(custom_id):
        return (found[3], _file_name(found[2])) if found[1] == digest(task)[:8] else None
    match custom_id.rsplit(":", 2):
        case [its_task, tag, item] if its_task == task:
            return item, tag
        case [item]:  # from a batch that the user made
            return item, None
    return None


def tag_of(name: str, folders: Iterable[Path]) -> str:
    """Look up the tag that `read_id` named, in any of these folders."""
    if not name.endswith(".json"):
        return name
    for path in (folder / name for folder in (*folders, replies_dir())):
        if path.is_file():
            match list(read_json_values(path)):
                case [(_, {"format": number, "tag": str(tag)})]:
                    require_format(number, EXPORT_FORMAT)
                    return tag
            raise UserError(f"{path} is not as `mc2 select` wrote it.")
    raise UserError(
        f"this batch's options are in {name}, which `mc2 select` wrote beside its requests. Name "
        "that folder with --selections DIR, or put the file beside the replies."
    )


def _file_name(export: str) -> str:
    return f"openai_batch.{export}.json"
