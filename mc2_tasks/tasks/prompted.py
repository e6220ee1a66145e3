"""An item with its demonstrations and its prompt."""

from dataclasses import dataclass
from typing import Any

from mc2_tasks.core.examples import Example, Item, golds_of
from mc2_tasks.data.relabelling import Renaming
from mc2_tasks.prompts.format import Messages
from mc2_tasks.selection.engine import Selection


@dataclass(frozen=True)
class PromptedItem:
    """An item with its demonstrations and its prompt: one line of a selection file."""

    item: Item
    selection: Selection
    prompt: Any = None  # text, or what a chat template made of the messages
    dropped: int = 0  # how many of the selection's first examples `max_prompt_tokens` left out
    renaming: Renaming | None = None  # only `prompt` and `messages` show the made-up words
    messages: Messages | None = None  # if they were asked for besides the text

    @property
    def shown(self) -> list[Example]:
        """The demonstrations that the prompt holds."""
        return self.selection.examples[self.dropped :]

    @property
    def is_taught(self) -> bool | None:
        """Whether the prompt shows every made-up word that the gold has. None if there are none."""
        if self.renaming is None:
            return None
        return self.renaming.is_taught(self.item.example.target, self.shown)

    def as_shown(self, example: Example) -> Example:
        """Apply any relabelling to the item or a demonstration."""
        return self.renaming(example) if self.renaming else example

    def notes(self) -> dict[str, Any]:
        """Say what a sample log records of the prompt."""
        golds = {"".join(gold.split()) for gold in golds_of(self.item.example)}
        is_shown = any("".join(example.target.split()) in golds for example in self.shown)
        taught = {"taught": self.is_taught} if self.renaming else {}
        return {"shots": len(self.shown), "dropped": self.dropped, "gold_shown": is_shown, **taught}
