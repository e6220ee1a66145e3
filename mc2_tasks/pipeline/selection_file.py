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
from mc2_tasks.prompting.format import Messages
from mc2_tasks.storage.files import read_json_values, write_whole

SELECTIONS_FORMAT = 1


@dataclass(frozen=True)
class PromptedItem:
    """An item with its demonstrations and its prompt: one line of a selection file."""

    item: Item
    selection: Selection
    prompt: Any  # text, or what a chat template made of the messages
    dropped: int = 0  # how many of the selection's first examples `max_prompt_tokens` left out
    messages: Messages | None = None  # if they were asked for besides the text

    @property
    def shown(self) -> list[Example]:
        """The demonstrations that the prompt holds."""
        return self.selection.examples[self.dropped :]


def write_selections(path: Path, prompted: Sequence[PromptedItem], signature: Signature) -> None:
    """Writes the whole file, or leaves `path` as it was."""
    shared = {"signature": signature.to_json()}
    write_whole(path, "".join(json.dumps(_record(one) | shared) + "\n" for one in prompted))


def _record(one: PromptedItem) -> dict[str, Any]:
    optional = {
        "dropped": list(map(shown_fields, one.selection.examples[: one.dropped])),
        "messages": one.messages,
    }
    return {
        "format": SELECTIONS_FORMAT,
        "id": one.item.id,
        **shown_fields(one.item.example),
        "demonstrations": list(map(shown_fields, one.shown)),
        "tree": one.selection.tree,
        "prompt": one.prompt,
        **{name: value for name, value in optional.items() if value},
    }


def read_selections(path: Path) -> tuple[list[PromptedItem], Signature]:
    """A file's lines, and the signature that they share."""
    items, signatures = [], []
    for line, record in read_json_values(path):
        try:
            require_format(record["format"], SELECTIONS_FORMAT)
            signatures.append(Signature.from_json(record["signature"]))
            dropped = record.get("dropped", [])
            chosen = [_example(fields) for fields in (*dropped, *record["demonstrations"])]
            selection = Selection(chosen, record["tree"] and tidy(record["tree"]))
            item = Item(str(record["id"]), _example(record))
            items.append(PromptedItem(item, selection, record["prompt"], len(dropped)))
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
