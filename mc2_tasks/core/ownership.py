"""Replaces a file whose name we chose only if we wrote it and nobody has changed it since.

A hidden file in each output folder lists the digests of what was written there.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from mc2_tasks.core.errors import UserError, require_format
from mc2_tasks.core.files import write_whole
from mc2_tasks.core.hashing import file_digest

MANIFEST = ".mc2-files.json"
MANIFEST_FORMAT = 1


def manifest_of(files: Mapping[str, bytes], others: Mapping[str, str] | None = None) -> bytes:
    """Make the manifest that lists these files, after the digests of any `others`."""
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    listed = {"format": MANIFEST_FORMAT, "files": {**(others or {}), **digests}}
    return f"{json.dumps(listed, indent=2, sort_keys=True)}\n".encode()


def is_replaceable(folder: Path, name: str, content: bytes | None = None) -> bool:
    """Tell whether nothing of the user's would be lost if `name` were deleted or got `content`."""
    path = folder / name
    if not os.path.lexists(path):
        return True
    if path.is_symlink() or not path.is_file():
        return False
    return _listed(folder).get(name) == file_digest(path) or path.read_bytes() == content


def write_ours(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write these files into `folder`, or none of them if that would lose a file of the user's."""
    for name, content in files.items():
        if not is_replaceable(folder, name, content):
            raise refusal(folder / name)
    for name, content in files.items():
        write_whole(folder / name, content)
    write_whole(folder / MANIFEST, manifest_of(files, _listed(folder)))


def refusal(path: Path) -> UserError:
    """Make the error for a file that is in the way."""
    return UserError(
        f"{path} would be replaced, but mc2 did not write it, or it has been changed since. "
        "Move it, or choose a new folder."
    )


def _listed(folder: Path) -> dict[str, str]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        number, files = manifest["format"], dict(manifest["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}  # so no file counts as ours
    require_format(number, MANIFEST_FORMAT)
    return files
