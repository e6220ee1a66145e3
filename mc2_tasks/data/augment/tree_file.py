"""Reads the span trees of a training file, in the format of Herzig and Berant's GeoQuery."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.examples import content, tidied
from mc2_tasks.data.augment.subtrees import Span, Subtree, find_subtrees
from mc2_tasks.data.files.columns import FileLayout
from mc2_tasks.data.files.examples import example_of
from mc2_tasks.data.files.tables import read_columns
from mc2_tasks.data.targets.terms import FaultyTreeError

TREE_COLUMN = "gold_spans"


def read_trees(path: Path, layout: FileLayout) -> tuple[list[Subtree], list[str]]:
    """Read a file's subtrees in a fixed order, with a message for each tree that is no use."""
    subtrees, sound, faults = [], 0, []
    for row in read_columns(path, replace(layout, optional=[*layout.optional, TREE_COLUMN])):
        example = tidied(example_of(row))
        try:
            if spans := _spans(row.optional(TREE_COLUMN)):
                subtrees += find_subtrees(example, spans)
                sound += 1
        except FaultyTreeError as fault:
            faults.append(f"{row.where}, {excerpt(example.input)}: {fault}")
    if not sound and not faults:
        raise UserError(f"augment=subs needs span trees, but no row of {path} has {TREE_COLUMN!r}.")
    subtrees.sort(
        key=lambda tree: (content(tree.example), tree.words.start, tree.words.stop, tree.head.start)
    )
    return subtrees, faults


def _spans(cell: Any) -> list[Span]:
    """Read a row's spans. A cell of CSV holds the list as JSON."""
    try:
        entries = json.loads(cell) if isinstance(cell, str) else cell
        return list(dict.fromkeys(_span(dict(entry)) for entry in entries or ()))
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
        raise FaultyTreeError(
            f'its {TREE_COLUMN} is not a list of {{"span": [first, last], "type": label}}'
        ) from None


def _span(entry: dict[str, Any]) -> Span:
    first, last = map(float, entry["span"])
    if isinstance(entry["span"], str) or not (first.is_integer() and last.is_integer()):
        raise ValueError
    return Span(int(first), int(last) + 1, str(entry["type"]).strip())
