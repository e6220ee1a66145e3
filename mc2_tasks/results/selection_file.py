"""The files that `mc2 select` writes and `mc2_selections` replays."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from mc2_tasks.core.errors import UserError, require_format
from mc2_tasks.core.examples import Example, Item, identifying_fields, shown_fields
from mc2_tasks.core.files import read_json_values
from mc2_tasks.core.ownership import write_ours
from mc2_tasks.core.signature import signature_of
from mc2_tasks.core.spec import RunSpec
from mc2_tasks.core.tree import tidy
from mc2_tasks.results.signatures import read_spec
from mc2_tasks.selection.engine import Selection
from mc2_tasks.tasks.prompted import PromptedItem

SELECTIONS_FORMAT = 1


class SelectionFile(NamedTuple):
    """A file's lines, and the run that its signature describes."""

    path: Path
    lines: list[PromptedItem]
    spec: RunSpec


def write_selections(path: Path, prompted: Sequence[PromptedItem], spec: RunSpec) -> None:
    """Write the whole file, or leave `path` as it was."""
    shared = {"signature": signature_of(spec)}
    text = "".join(json.dumps(_record(prompt) | shared) + "\n" for prompt in prompted)
    write_ours(path.parent, {path.name: text.encode()})


def _record(prompted: PromptedItem) -> dict[str, Any]:
    def examples(show: Callable[[Example], Example]) -> dict[str, Any]:
        chosen = [shown_fields(show(example)) for example in prompted.selection.examples]
        fields = {
            **identifying_fields(show(prompted.item.example)),
            "demonstrations": chosen[prompted.dropped :],
        }
        return fields | ({"dropped": chosen[: prompted.dropped]} if prompted.dropped else {})

    return {
        "format": SELECTIONS_FORMAT,
        "id": prompted.item.id,
        **examples(prompted.as_shown),
        **(
            {"check": vars(prompted.item.example).get("case")}
            if prompted.item.demonstrations
            else {}
        ),
        "tree": prompted.selection.tree,
        "prompt": prompted.prompt,
        **({"messages": prompted.messages} if prompted.messages else {}),
        **(
            {"taught": prompted.is_taught, "plain": examples(lambda e: e)}
            if prompted.renaming
            else {}
        ),
    }


def read_selections(path: Path) -> SelectionFile:
    """Read a file from `mc2 select`, whose lines must all have one signature."""
    items: list[PromptedItem] = []
    signatures, spec = [], RunSpec()
    for line, record in read_json_values(path):
        try:
            require_format(record["format"], SELECTIONS_FORMAT)
            signatures.append(record["signature"])
            spec = spec if items else read_spec(signatures[0])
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
    return SelectionFile(path, items, spec)


def _example(fields: dict[str, Any]) -> Example:
    return Example(str(fields["input"]), str(fields["target"]))
