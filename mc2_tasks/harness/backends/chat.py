"""Finds out how a model's chat template behaves, by trying it on a few made-up messages."""

import contextlib
import copy
import re
from collections.abc import Callable
from datetime import date
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

from jinja2 import TemplateError

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.prompts.format import Messages, instruction_in_user_turn
from mc2_tasks.prompts.tokens import FIXED_DAY, undated
from mc2_tasks.scoring.thinking import is_end_of_turn

Template = Callable[..., Any]  # lm-eval's `apply_chat_template`

_SYSTEM, _QUESTION, _ANSWER, _NEXT = (
    {"role": role, "content": f"mc2probe{number}"}
    for number, role in enumerate(("system", "user", "assistant", "user"))
)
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


def source_of(model: Any) -> str:
    """Give the text of a model's chat template, if it is on this side."""
    return str(getattr(getattr(model, "tokenizer", None), "chat_template", None) or "")


def with_fixed_day(template: Template, model: Any) -> tuple[Template, str | None]:
    """Make a template that inserts today's date give the same prompts every day.

    Also returns the date that it now inserts, which is today's if that could not be done.
    """
    source = source_of(model)
    if "strftime_now(" not in source:
        return template, None
    if "strftime_now(" in undated(source) or not hasattr(model.tokenizer, "apply_chat_template"):
        return template, date.today().isoformat()

    def render(messages: Messages, **flags: Any) -> Any:
        return model.tokenizer.apply_chat_template(
            messages, **flags | {"chat_template": undated(source)}
        )

    dated = copy.copy(model)  # other tasks in the run keep the model as it is
    dated.tokenizer = SimpleNamespace(apply_chat_template=render)
    return dated.apply_chat_template, FIXED_DAY.date().isoformat()


class Turn(NamedTuple):
    """What a template puts round an answer."""

    lead: str  # between the prompt and the answer
    end: str  # the mark with which the model ends its own turn
    end_of_past_turns: str


def answer_turn(template: Template, model: Any) -> Turn:
    """Find what surrounds an answer, by rendering one as a past turn and as the last."""
    prompt, dialogue = template([_QUESTION]), template([_QUESTION, _ANSWER, _NEXT])
    before, found, after = dialogue.partition(_ANSWER["content"])
    if not found:
        raise UserError("mc2_mode=likelihood needs a chat template that shows assistant messages.")
    tokenizer = getattr(model, "tokenizer", None)
    # Through lm-eval, a last turn is left open for the model to go on with.
    own = getattr(tokenizer, "apply_chat_template", None)
    render = partial(own, tokenize=False) if own else template
    _, _, last = render([_QUESTION, _ANSWER], add_generation_prompt=False).partition(
        _ANSWER["content"]
    )
    past = _first_mark(after.partition(_NEXT["content"])[0])
    marks = (_first_mark(last), past, getattr(tokenizer, "eos_token", None) or "")
    end = next(filter(_SPECIAL_TOKEN.match, marks), past)
    if not end:
        raise UserError("mc2_mode=likelihood needs a chat template that marks the end of a turn.")
    return Turn(before.removeprefix(prompt) if before.startswith(prompt) else "", end, past)


def end_of_turn(model: Any) -> str | None:
    """Give the mark with which a chat model may end an answer, even without its template."""
    if source_of(model):
        with contextlib.suppress(UserError, TemplateError, AttributeError):
            return answer_turn(model.apply_chat_template, model).end.strip()
    token = getattr(getattr(model, "tokenizer", None), "eos_token", None)
    return token if token and is_end_of_turn(token) else None


def _first_mark(text: str) -> str:
    mark = _SPECIAL_TOKEN.match(text)
    return mark[0] if mark else text.rstrip()


class MeasuringTemplate:
    """A chat template that notes the size of its last messages, as a chat API's log shows it."""

    def __init__(self, template: Template) -> None:
        self._template, self.characters = template, 0

    def __call__(self, messages: Messages, **flags: Any) -> Any:
        self.characters = len("\n\n".join(message["content"] for message in messages))
        return self._template(messages, **flags)
