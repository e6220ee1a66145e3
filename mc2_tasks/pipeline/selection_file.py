"""The files that `mc2 select` writes and `mc2_selections` replays."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.pool import Example
from mc2_tasks.core.signature import Signature, require_format
from mc2_tasks.core.tree import tidy
from mc2_tasks.pipeline.engine import Selection
from mc2_tasks.storage.files import read_json_values, write_whole

SELECTIONS_FORMAT = 1


@dataclass(frozen=True)
class SelectedItem:
    example: Example
    selection: Selection
    prompt: str


def item_ids(items: Iterable[Example]) -> list[str]:
    """Ids derived from content. A repeated test row gets a suffix, as batch APIs need."""
    seen: Counter[str] = Counter()
    ids = []
    for item in items:
        base = digest(_fields(item))[:16]
        seen[base] += 1
        ids.append(base if seen[base] == 1 else f"{base}-{seen[base]}")
    return ids


def write_selections(path: Path, items: Sequence[SelectedItem], signature: Signature) -> None:
    records = (
        {
            "format": SELECTIONS_FORMAT,
            "id": item_id,
            **_fields(item.example),
            "demonstrations": [_fields(example) for example in item.selection.examples],
            "tree": item.selection.tree,
            "prompt": item.prompt,
            "signature": signature.to_json(),
        }
        for item_id, item in zip(item_ids(item.example for item in items), items, strict=True)
    )
    write_whole(path, "".join(json.dumps(record) + "\n" for record in records))


def read_selections(path: Path) -> tuple[list[SelectedItem], Signature]:
    items, signatures = [], []
    for line, record in read_json_values(path):
        try:
            require_format(record["format"], SELECTIONS_FORMAT)
            signatures.append(Signature.from_json(record["signature"]))
            shown = [_example(fields) for fields in record["demonstrations"]]
            selection = Selection(shown, record["tree"] and tidy(record["tree"]))
            items.append(SelectedItem(_example(record), selection, record["prompt"]))
        except UserError as error:
            raise UserError(f"{path}, line {line}: {error}.") from None
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise UserError(f"{path}, line {line}: not from `mc2 select` ({error!r}).") from None
        if signatures[-1] != signatures[0]:
            raise UserError(f"{path}, line {line}: its signature differs from the first line's.")
    if not items:
        raise UserError(f"{path} is empty.")
    return items, signatures[0]


def _fields(example: Example) -> dict[str, str]:
    context = getattr(example, "context", "")
    return {"input": example.input, "target": example.target} | (
        {"context": context} if context else {}
    )


def _example(fields: dict[str, Any]) -> Example:
    return Example(str(fields["input"]), str(fields["target"]))
