"""Keeps a thinking model's thoughts from being scored as its answers."""

from lm_eval.api.instance import Instance

from mc2_tasks.core.errors import UserError
from mc2_tasks.harness.backends.backend import Backend
from mc2_tasks.harness.backends.chat import source_of
from mc2_tasks.prompts.format import stops
from mc2_tasks.scoring.thinking import (
    Thinking,
    closing_mark,
    has_thinking,
    opens_thinking,
    text_of,
    will_think,
)

_PROBE_TOKENS = 8


def require_no_thinking(backend: Backend, prompt: str) -> None:
    """Refuse to score a gold's likelihood where the model would write its thought."""
    if not will_think(prompt, source_of(backend.model)):
        return
    # Some templates only mention thinking, and some ignore the switch. The model can tell which.
    if backend.arguments.get("enable_thinking") is False and not opens_thinking(prompt):
        settings = {"until": stops(chat=True), "max_gen_toks": _PROBE_TOKENS, "do_sample": False}
        request = Instance("generate_until", {}, (prompt, settings), 0)
        if not has_thinking(text_of(backend.model.generate_until([request])[0])):
            return
    raise UserError(
        "this model can think before it answers, so mc2_mode=likelihood would score the gold where "
        "the thought belongs. Add enable_thinking=False to --model_args, or leave mc2_mode out."
    )


def require_finished_thoughts(backend: Backend, prompt: str, *, has_room: bool) -> None:
    """Refuse a run whose thoughts would be cut off, or could not be told from its answers."""
    template = source_of(backend.model)
    if opens_thinking(prompt) and not has_room:
        raise UserError(
            "the chat template makes this model think, and the usual room fits only an answer. "
            "Give it more, as with --gen_kwargs max_gen_toks=8192, or switch thinking off."
        )
    mark, tokenizer = closing_mark(template), backend.tokenizer
    if backend.think_end_token or not (mark and will_think(prompt, template)):
        return
    if not backend.is_api and mark in getattr(tokenizer, "all_special_tokens", ()):
        raise UserError(
            f"lm-eval drops {mark} from this model's replies, so its thoughts would be scored as "
            f"answers. Add think_end_token={tokenizer.convert_tokens_to_ids(mark)} to --model_args."
        )


def thinking_in(backend: Backend, reply: str, request: Instance, end: str | None) -> Thinking:
    """Work out what a reply's own text does not tell about its thinking.

    `end` is the mark that closes thinking, if a server's template is known to open it.
    """
    prompt = request.args[0] if isinstance(request.args[0], str) else ""
    is_open = bool(end) or opens_thinking(prompt)
    if getattr(backend.model, "think_end_token", None):
        # The backend has removed thinking that closed, mark and all, and may have skipped the mark
        # that opened it. Only a reply that fills its room can still be thinking.
        is_open = (is_open or will_think(prompt, source_of(backend.model))) and backend.fills_room(
            reply, request
        )
    mark = backend.think_end_token if isinstance(backend.think_end_token, str) else None
    return Thinking(is_open, end or mark)
