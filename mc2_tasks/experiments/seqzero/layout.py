"""How a benchmark's SQL is cut into slots for a model to fill."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Slot:
    """One part of a query, which the model writes after an English cue."""

    cue: str
    # Where the untuned model has a say. Once the slot's text so far matches a key, which is a
    # regular expression, it helps to choose among that key's strings. They come from the schema.
    allowed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    closed: bool = False  # the slot is exactly one of the allowed strings
    alone: bool = False  # the decoder starts afresh, and does not see the earlier slots


@dataclass(frozen=True)
class SlotLayout:
    """The slots of a benchmark's queries, with the conversions in both directions."""

    slots: Sequence[Slot]
    split: Callable[[str], list[str]]
    join: Callable[[Sequence[str]], str]
    question: Callable[[str], str] = str  # how the encoder gets to see it

    @property
    def allowed(self) -> list[str]:
        return [text for slot in self.slots for group in slot.allowed.values() for text in group]

    def respelt(self, spell: Callable[[str], str], undo: Callable[[str], str]) -> "SlotLayout":
        """Copy the layout, so that the model sees the slots' texts as `spell` writes them."""
        return replace(
            self,
            split=lambda sql: [spell(text) for text in self.split(sql)],
            join=lambda texts: self.join([undo(text) for text in texts]),
        )

    def unconstrained(self) -> "SlotLayout":
        """With no allowed strings, so that the tuned model writes everything on its own."""
        return replace(self, slots=[replace(slot, allowed={}) for slot in self.slots])
