"""Finds out how a model's chat template behaves, by trying it on a few made-up messages."""

import contextlib
import re
from collections.abc import Callable
from typing import Any

from jinja2 import TemplateError

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.prompting.format import Messages, instruction_in_user_turn

Template = Callable[..., Any]  # lm-eval's `apply_chat_template`

_SYSTEM, _QUESTION, _ANSWER, _NEXT = (
    {"role": role, "content": f"mc2probe{number}"}
    for number, role in enumerate(("system", "user", "assistant", "user"))
)
# gpt-oss ends the answer that it writes otherwise than its template ends those of past turns.
_HARMONY_ANSWER, HARMONY_END = "<|channel|>final<|message|>", "<|return|>"
_SPECIAL_TOKEN = re.compile(r"\s*(?:<[^<>]*>|\[[^][]*\])")


def deliver_instruction(template: Template, role: str) -> Template:
    """`template`, or if need be one that moves the system message into the first user message."""
    if role == "system":
        # Some templates raise an error, which lm-eval answers by dropping the instruction.
        with contextlib.suppress(TemplateError):
            if _SYSTEM["content"] in str(template([_SYSTEM, _QUESTION])):
                return template
        warn_once(
            "the chat template takes no system message, so the instruction goes at the start "
            "of the first user message"
        )
    return lambda messages, **flags: template(instruction_in_user_turn(messages), **flags)


def sends_messages(template: Template) -> bool:
    """Whether the template is the server's, so that this side never sees a prompt's text."""
    return not isinstance(template([_QUESTION]), str)


def answer_prefix_and_suffix(template: Template) -> tuple[str, str]:
    """What the template puts between a prompt and the answer, and the mark that ends the turn."""
    prompt, dialogue = template([_QUESTION]), template([_QUESTION, _ANSWER, _NEXT])
    before, found, after = dialogue.partition(_ANSWER["content"])
    if not found:
        raise UserError("mc2_mode=likelihood needs a chat template that shows assistant messages.")
    between = after.partition(_NEXT["content"])[0]
    end = _SPECIAL_TOKEN.match(between)
    lead = before.removeprefix(prompt) if before.startswith(prompt) else ""
    if lead.endswith(_HARMONY_ANSWER):
        return lead, HARMONY_END
    return lead, end[0] if end else between.rstrip()


class MeasuringTemplate:
    """A chat template that notes the size of its last messages, as a chat API's log shows it."""

    def __init__(self, template: Template) -> None:
        self._template, self.characters = template, 0

    def __call__(self, messages: Messages, **flags: Any) -> Any:
        self.characters = len("\n\n".join(message["content"] for message in messages))
        return self._template(messages, **flags)
