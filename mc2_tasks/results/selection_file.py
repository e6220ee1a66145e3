"""The files that `mc2 select` writes and `mc2_selections` replays."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example, Item, shown_fields
from mc2_tasks.core.files import read_json_values
from mc2_tasks.core.ownership import write_ours
from mc2_tasks.core.signature import Signature, require_format
from mc2_tasks.core.tree import tidy
from mc2_tasks.selection.engine import Selection
from mc2_tasks.tasks.prompted import PromptedItem

SELECTIONS_FORMAT = 1


def write_selections(path: Path, prompted: Sequence[PromptedItem], signature: Signature) -> None:
    """Writes the whole file, or leaves `path` as it was."""
    shared = {"signature": signature.to_json()}
    text = "".join(json.dumps(_record(one) | shared) + "\n" for one in prompted)
    write_ours(path.parent, {path.name: text.encode()})


def _record(one: PromptedItem) -> dict[str, Any]:
    def examples(show: Callable[[Example], Example]) -> dict[str, Any]:
        chosen = [shown_fields(show(example)) for example in one.selection.examples]
        fields = {**shown_fields(show(one.item.example)), "demonstrations": chosen[one.dropped :]}
        return fields | ({"dropped": chosen[: one.dropped]} if one.dropped else {})

    return {
        "format": SELECTIONS_FORMAT,
        "id": one.item.id,
        **examples(one.as_shown),
        **({"check": vars(one.item.example).get("case")} if one.item.demonstrations else {}),
        "tree": one.selection.tree,
        "prompt": one.prompt,
        **({"messages": one.messages} if one.messages else {}),
        **({"taught": one.is_taught, "plain": examples(lambda e: e)} if one.renaming else {}),
    }


def read_selections(path: Path) -> tuple[list[PromptedItem], Signature]:
    """A file's lines, and the signature that they share."""
    items, signatures = [], []
    for line, record in read_json_values(path):
        try:
            require_format(record["format"], SELECTIONS_FORMAT)
            signatures.append(Signature.from_json(record["signature"]))
            record |= record.get("plain", {})
            dropped = record.get("dropped", [])
            chosen = [_example(fields) for fields in (*dropped, *record["demonstrations"])]
            selection = Selection(chosen, record["tree"] and tidy(record["tree"]))
            item = Item(str(record["id"]), _example(record))
            prompted = PromptedItem(item, selection, record["prompt"], len(dropped))
            items.append(replace(prompted, messages=record.get("messages")))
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
