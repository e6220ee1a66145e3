"""What a task notes about its replies, for the sample log and the results."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from lm_eval.api.instance import Instance

from mc2_tasks.harness.backends.backend import Backend
from mc2_tasks.harness.task.filters import grades_in
from mc2_tasks.results.completions import Completion, Reply
from mc2_tasks.scoring.extraction import Rule
from mc2_tasks.scoring.scorer import FILTER
from mc2_tasks.scoring.thinking import text_of, visible_part


def completions_of(request: Instance) -> list[Completion]:
    """Give all that is known of a request's replies, if our own backend made them."""
    return [reply.completion for reply in request.resps if isinstance(reply, Reply)]


def completion_notes(completions: Sequence[Completion]) -> dict[str, Any]:
    """Record a request's replies, with their thinking and tokens, for the sample log."""
    return {"replies": list(map(asdict, completions))} if completions else {}


def texts_of(request: Instance) -> list[str]:
    """Give a request's replies with any thinking still in them, for our scorers to find."""
    # With several ranks, lm-eval pads the last request with further replies.
    return [
        reply.completion.text if _lost_thinking(reply) else str(text_of(reply))
        for reply in request.resps[: request.repeats]
    ]


def _lost_thinking(reply: object) -> bool:
    if not isinstance(reply, Reply) or reply.completion.ending == "refused":
        return False
    text = reply.completion.text
    return visible_part(text)[0] != text and not reply.completion.tool_calls


def answer_notes(
    request: Instance, completions: Sequence[Completion], backend: Backend
) -> list[dict[str, Any]]:
    """Say how each reply's answer was found, or that the reply was cut off before it."""
    notes = [grade.answer.note() for grade in grades_in(request.filtered_resps.get(FILTER, []))]
    if completions:
        are_cut = [
            completion.ending == "length" or completion.is_blank for completion in completions
        ]
    elif isinstance(request.args[0], str):
        return notes
    else:  # lm-eval's chat backends do not say why a reply ended, and may hide all of a thought
        are_cut = [not text.strip() or backend.fills_room(text, request) for text in request.resps]
    for note, is_cut in zip(notes, are_cut, strict=False):
        if is_cut and note["rule"] not in (Rule.START, Rule.CUT_OFF):
            note["rule"] = Rule.TOO_LONG.value
    return notes
