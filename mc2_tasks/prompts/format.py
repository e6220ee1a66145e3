"""The prompt format. No other module knows its labels or its layout."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mc2_tasks.core.examples import Example
from mc2_tasks.scoring.extraction import Labels

Messages = list[dict[str, str]]  # each with a `role` and a `content`

LABELS = Labels(input="Input", output="Output")
BEFORE_TARGET = " "
AFTER_TARGET = "\n\n"

STOP = f"\n{LABELS.input}:"  # where a base model starts to make up another example
# The end of the turn stops a chat model, and the stop above may well come up in its thinking. Some
# servers refuse an empty list of stops, so this one is given, which no reply holds.
CHAT_STOP = "<|endoftext|>"
STEPS_INSTRUCTION = (
    "Convert each input to its output. Work through its parts, then give the final answer."
)
STEPS_ROOM_FACTOR = 4
CHAT_EXTRA_TOKENS = 512  # room for some prose round the answer


@dataclass(frozen=True)
class PromptFormat:
    """The standard layout: an instruction, then each example's input and output."""

    instruction: str

    @property
    def heading(self) -> str:
        """What goes before the first demonstration: lm-eval's `description`."""
        return f"{self.instruction}\n\n" if self.instruction else ""

    def text(self, demonstrations: Sequence[Example], query: Example) -> str:
        """The prompt as a base model gets it. lm-eval joins the same parts in the same way."""
        shown = (
            question(one) + BEFORE_TARGET + one.target + AFTER_TARGET for one in demonstrations
        )
        return "".join([self.heading, *shown, question(query)])

    def messages(self, demonstrations: Sequence[Example], query: Example) -> Messages:
        """The prompt as a chat model gets it, again as lm-eval would join it."""
        turns = [("system", self.heading)] if self.heading else []
        for one in demonstrations:
            turns += [("user", question(one)), ("assistant", one.target)]
        turns.append(("user", question(query)))
        return [{"role": role, "content": content} for role, content in turns]


def stops(*, chat: bool) -> list[str]:
    """The texts at which generation ends."""
    return [CHAT_STOP if chat else STOP]


def question(example: Example) -> str:
    """An example without its target: the user's turn in a chat."""
    context = getattr(example, "context", "")
    context_line = f"Context: {context}\n" if context else ""
    return f"{LABELS.input}: {example.input}\n{context_line}{LABELS.output}:"


def worked(steps: Sequence[Example]) -> Example:
    """The last of `steps`, with a target that goes through the others and then declares its own."""
    *parts, whole = steps
    lines = [*(f"{part.input}: {part.target}" for part in parts), f"Final answer: {whole.target}"]
    return Example(whole.input, "\n".join(lines))


def instruction_in_user_turn(messages: Messages) -> Messages:
    """Move the system message to the start of the first user message."""
    if messages[0]["role"] != "system":
        return messages
    system, first, *rest = messages
    return [{**first, "content": f"{system['content'].rstrip()}\n\n{first['content']}"}, *rest]


def unpack(prompt: Any) -> str | Messages:
    """Text or messages. lm-eval's chat API backends keep messages as JSON in a tuple of one."""
    if isinstance(prompt, str) or isinstance(prompt[0], dict):
        unpacked: str | Messages = prompt
    elif len(prompt) > 1:  # a multiple-choice task may have a prompt for each choice
        unpacked = max(map(unpack, prompt), key=len)
    else:
        unpacked = json.loads(prompt[0])
    return unpacked
