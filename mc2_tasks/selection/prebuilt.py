"""Choices that ship with the package, so that the standard tasks need no helper model.

A file holds what one method chose from one pool: positions and tree shapes, by a hash of the
input. Its name ends in a hash of all that decided them, so nothing else can ever be served by it.
"""

import json
import lzma
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mc2_tasks.core.hashing import digest
from mc2_tasks.core.query import Query
from mc2_tasks.selection.job import Choice, Pick
from mc2_tasks.selection.packing import CHOICES_VERSION, pack, unpack

FOLDER = Path(__file__).parent.parent / "prebuilt"
METHODS = ("mc2", "global")  # `cm` has the choices of `mc2`, in another order
_INPUT_DIGITS = 12


def key(decided_by: Mapping[str, str]) -> str:
    """Digest these fields of a signature into the end of their file's name."""
    return digest(CHOICES_VERSION, sorted(decided_by.items()))[:16]


def find(decided_by: Mapping[str, str], queries: Mapping[str, Query]) -> dict[str, Choice]:
    """Look up the shipped choices for as many of these inputs as have one."""
    wanted, found = {digest(text)[:_INPUT_DIGITS]: query for text, query in queries.items()}, {}
    for path in FOLDER.glob(f"*.{key(decided_by)}.xz"):
        stored = read(path)
        for name, layout, positions in zip(*stored["columns"], strict=True):
            if query := wanted.get(name):
                blank = unpack(layout, query)
                picks = zip(blank.picks, positions, strict=True)
                placed = [replace(pick, position=at) for pick, at in picks]
                found[query.text] = Choice(placed, blank.tree)
    return found


def read(path: Path) -> dict[str, Any]:
    """Read a file's `decided_by` and `columns`: inputs, choices less their positions, positions."""
    return dict(json.loads(lzma.decompress(path.read_bytes())))


def contents(decided_by: Mapping[str, str], choices: Mapping[str, Choice]) -> dict[str, Any]:
    """Arrange choices as `read` returns them. Columns compress far better than rows."""
    rows = []
    for text, choice in choices.items():
        blank = Choice([Pick(0, pick.primitive, pick.span) for pick in choice.picks], choice.tree)
        positions = [pick.position for pick in choice.picks]
        rows.append((pack(blank).decode(), digest(text)[:_INPUT_DIGITS], positions))
    layouts, inputs, all_positions = map(list, zip(*sorted(rows), strict=True))
    return {"decided_by": dict(decided_by), "columns": [inputs, layouts, all_positions]}


def write(split: str, stored: Mapping[str, Any]) -> Path:
    """Replace the file of this split and method."""
    method = stored["decided_by"]["method"]
    for old in files(split, method):
        old.unlink()
    path = FOLDER / f"{split}.{method}.{key(stored['decided_by'])}.xz"
    text = json.dumps(stored, separators=(",", ":"))
    path.write_bytes(lzma.compress(text.encode(), preset=9 | lzma.PRESET_EXTREME))
    return path


def files(split: str = "*", method: str = "*") -> list[Path]:
    """List the shipped files of a split and a method."""
    return sorted(FOLDER.glob(f"{split}.{method}.*.xz"))
