"""The prompt format. No other module knows its labels or its layout."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mc2_tasks.core.examples import Example, annotated, context_of
from mc2_tasks.core.spec import PromptSpec
from mc2_tasks.prompts import tools
from mc2_tasks.scoring.extraction import Labels

Messages = list[dict[str, str]]  # each with a `role` and a `content`

LABELS = Labels(input="Input", output="Output")
BEFORE_TARGET = " "
AFTER_TARGET = "\n\n"

STOP = f"\n{LABELS.input}:"  # where a base model starts to make up another example
# The end of the turn stops a chat model, and the stop above may well come up in its thinking. Some
# servers refuse an empty list of stops, so this one is given, which no reply holds.
CHAT_STOP = "<|endoftext|>"
INSTRUCTION = "Convert each input to its output. Reply with the output only."
SCHEMA = "The output for the last input is a SQLite query on this database:"
STEPS_INSTRUCTION = (
    "Convert each input to its output. Work through its parts, then give the final answer."
)
# lm-eval's names for the room that a reply has, in the order in which it prefers them.
THINKING_TOKENS = 8192
ROOM_NAMES = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")
STEPS_ROOM_FACTOR = 4
CHAT_EXTRA_TOKENS = 512  # room for some prose round the answer


@dataclass(frozen=True)
class PromptFormat:
    """The standard layout: an instruction, then each example's input and output."""

    instruction: str
    schemas: Mapping[str, str] = field(default_factory=dict)  # by the database's name
    sends_tools: bool = False  # as an API's own, so that the text need not list them

    def heading(self, query: Example) -> str:
        """Give what goes before the first demonstration: lm-eval's `description`.

        That is the instruction, and then the query's own system message, schema and tools.
        """
        own = annotated(query)
        schema = self.schemas.get(own.database)
        offer = own.tools and (tools.AS_TOOLS if self.sends_tools else tools.listed(own.tools))
        parts = (self.instruction, own.system, schema and f"{SCHEMA}\n{schema}", offer)
        return "".join(f"{part}\n\n" for part in parts if part)

    def text(self, demonstrations: Sequence[Example], query: Example) -> str:
        """Make the prompt that a base model gets. lm-eval joins the same parts in the same way."""
        shown = (
            question(demonstration) + BEFORE_TARGET + demonstration.target + AFTER_TARGET
            for demonstration in demonstrations
        )
        return "".join([self.heading(query), *shown, question(query)])

    def messages(self, demonstrations: Sequence[Example], query: Example) -> Messages:
        """Make the messages that a chat model gets, as lm-eval would join them."""
        heading = self.heading(query)
        turns = [("system", heading)] if heading else []
        for demonstration in demonstrations:
            turns += [("user", question(demonstration)), ("assistant", demonstration.target)]
        turns.append(("user", question(query)))
        return [{"role": role, "content": content} for role, content in turns]


@dataclass(frozen=True)
class Delivery:
    """What lm-eval's flags, and the option `instruction_role`, do to a prompt."""

    system_instruction: str | None = None
    fewshot_as_multiturn: bool = True
    instruction_role: str = "system"

    def applied(self, messages: Messages) -> Messages:
        """Give the messages as a chat model is sent them."""
        heading = "".join(message["content"] for message in messages if message["role"] == "system")
        turns = [message for message in messages if message["role"] != "system"]
        if not self.fewshot_as_multiturn:
            parts = (
                BEFORE_TARGET + turn["content"] + AFTER_TARGET if at % 2 else turn["content"]
                for at, turn in enumerate(turns)
            )
            turns = [{"role": "user", "content": "".join(parts)}]
        if text := self.before(heading, has_heading=bool(heading)):
            turns = [{"role": "system", "content": text}, *turns]
        return instruction_in_user_turn(turns) if self.instruction_role == "user" else turns

    def before(self, text: str, *, has_heading: bool) -> str:
        """Put any system instruction before a prompt's text, as lm-eval does."""
        own = self.system_instruction or ""
        return own + AFTER_TARGET * bool(has_heading and own[-1:].strip()) + text


def prompt_format(spec: PromptSpec, usual: str = INSTRUCTION) -> PromptFormat:
    """Make the standard format, with the user's instruction or else the one that the task needs."""
    if spec.instruction not in (None, INSTRUCTION):
        return PromptFormat(spec.instruction or "")
    return PromptFormat(STEPS_INSTRUCTION if spec.prompt == "steps" else usual)


class AnswerRoom(int):
    """Tokens for the answer alone. A backend that sees its model think may add more."""


def stops(*, chat: bool) -> list[str]:
    """List the texts at which generation ends."""
    return [CHAT_STOP if chat else STOP]


def question(example: Example) -> str:
    """Format an example without its target, which is the user's turn in a chat."""
    context = context_of(example)
    context_line = f"Context: {context}\n" if context else ""
    return f"{LABELS.input}: {example.input}\n{context_line}{LABELS.output}:"


def worked(steps: Sequence[Example]) -> Example:
    """Make one example of `steps`, whose target works through them and then declares the last."""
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
