"""The files that `mc2 select` writes and `mc2_selections` replays."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example, Item, shown_fields
from mc2_tasks.core.signature import Signature, require_format
from mc2_tasks.core.tree import tidy
from mc2_tasks.pipeline.engine import Selection
from mc2_tasks.storage.files import read_json_values, write_whole

SELECTIONS_FORMAT = 1


@dataclass(frozen=True)
class PromptedItem:
    """An item with its demonstrations and its prompt: one line of a selection file."""

    item: Item
    selection: Selection
    prompt: str


def write_selections(path: Path, prompted: Sequence[PromptedItem], signature: Signature) -> None:
    """Writes the whole file, or leaves `path` as it was."""
    records = (
        {
            "format": SELECTIONS_FORMAT,
            "id": one.item.id,
            **shown_fields(one.item.example),
            "demonstrations": list(map(shown_fields, one.selection.examples)),
            "tree": one.selection.tree,
            "prompt": one.prompt,
            "signature": signature.to_json(),
        }
        for one in prompted
    )
    write_whole(path, "".join(json.dumps(record) + "\n" for record in records))


def read_selections(path: Path) -> tuple[list[PromptedItem], Signature]:
    """A file's lines, and the signature that they share."""
    items, signatures = [], []
    for line, record in read_json_values(path):
        try:
            require_format(record["format"], SELECTIONS_FORMAT)
            signatures.append(Signature.from_json(record["signature"]))
            shown = [_example(fields) for fields in record["demonstrations"]]
            selection = Selection(shown, record["tree"] and tidy(record["tree"]))
            item = Item(str(record["id"]), _example(record))
            items.append(PromptedItem(item, selection, record["prompt"]))
        except UserError as error:
            raise UserError(f"{path}, line {line}: {error}.") from None
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise UserError(f"{path}, line {line}: not from `mc2 select` ({error!r}).") from None
        if signatures[-1] != signatures[0]:
            raise UserError(f"{path}, line {line}: its signature differs from the first line's.")
    if not items:
        raise UserError(f"{path} is empty.")
    return items, signatures[0]


def _example(fields: dict[str, Any]) -> Example:
    return Example(str(fields["input"]), str(fields["target"]))
