"""Asks any lm-eval backend one question, and reads all that its answer tells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lm_eval.api.instance import Instance

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example
from mc2_tasks.core.spec import API, RunSpec, is_chat_api
from mc2_tasks.harness.backends.flags import ModelFlags
from mc2_tasks.harness.backends.server import RefusedError, Server
from mc2_tasks.prompts.format import (
    ROOM_NAMES,
    AnswerRoom,
    Delivery,
    Messages,
    prompt_format,
    stops,
)
from mc2_tasks.results.completions import Completion
from mc2_tasks.scoring.thinking import text_of
from mc2_tasks.tasks.plan import Plan

Prompt = str | Messages
Longest = tuple[Prompt, int, str]  # a prompt, its room to answer, and the name of its task

# The answer repeats words of the prompt, which is where a repeat penalty shows.
_SHOWN = [Example("walk twice", "WALK WALK"), Example("look thrice", "LOOK LOOK LOOK")]
_QUERY = Example("look twice and walk thrice", "")


@dataclass(frozen=True)
class Response:
    """None is what the backend does not tell."""

    text: str
    prompt_tokens: int | None = None
    is_cut: bool | None = None
    thinks_apart: bool = False  # in a field of its own, or only in the count of tokens
    # For each token that was written: its log-probability, and that of the likeliest token.
    log_probabilities: Sequence[tuple[float, float]] = ()
    takes_temperature: bool = True


class Prober:
    """A loaded backend, which counts its requests."""

    def __init__(self, flags: ModelFlags, model: Any = None) -> None:
        if "litellm" in flags.model:
            raise UserError("litellm cannot be probed. --model api reaches the same services.")
        self.flags, self.model, self.requests = flags, model or flags.load(), 0
        self.is_ours = flags.model == API
        self.server = Server(self.model) if hasattr(self.model, "_create_payload") else None

    @property
    def is_chat_api(self) -> bool:
        return self.is_ours or (bool(self.server) and is_chat_api(type(self.model).__name__))

    @property
    def is_remote(self) -> bool:
        return self.is_ours or bool(self.server)

    def render(self, prompt: str | Messages) -> Any:
        """Render a prompt as a task would hand it to the backend."""
        return prompt if isinstance(prompt, str) else self.model.apply_chat_template(prompt)

    def ask(self, prompt: str | Messages, room: int, **more: Any) -> Response:
        """With a task's settings and the user's, but `room` tokens. Raises RefusedError."""
        usual = {
            "until": stops(chat=not isinstance(prompt, str)),
            "do_sample": False,
            "temperature": 0.0,
        }
        given = {k: v for k, v in self.flags.gen_kwargs.items() if k not in ROOM_NAMES}
        settings, rendered = {**usual, **given, "max_gen_toks": room, **more}, self.render(prompt)
        self.requests += 1
        if self.is_ours and not isinstance(prompt, str):
            return _of_completion(self.model.ask(prompt, settings))
        if self.server:
            return _read(self.server.generate(rendered, settings))
        request = Instance("generate_until", {}, (rendered, settings), 0)
        return Response(text_of(self.model.generate_until([request])[0]))


def _of_completion(completion: Completion) -> Response:
    return Response(
        completion.text,
        completion.usage.input_tokens,
        completion.ending == "length",
        bool(completion.thinking or completion.usage.thinking_tokens),
        _log_probabilities({"content": completion.logprobs}),
        takes_temperature="temperature" in completion.sent,
    )


def _read(answer: Mapping[str, Any]) -> Response:
    """OpenAI's two formats, or Anthropic's."""
    if not (answer.get("choices") or "content" in answer):
        raise RefusedError("its answer is neither a completion nor a message", 200)
    choice, usage = (answer.get("choices") or [answer])[0], answer.get("usage") or {}
    message = choice.get("message") or choice
    ending = choice.get("finish_reason") or choice.get("stop_reason")
    hidden_tokens = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    return Response(
        text_of(message.get("content", message.get("text"))),
        usage.get("prompt_tokens") or usage.get("input_tokens"),
        ending and ending in ("length", "max_tokens"),
        bool(message.get("reasoning_content") or message.get("reasoning") or hidden_tokens),
        _log_probabilities(choice.get("logprobs") or {}),
    )


def _log_probabilities(given: Mapping[str, Any]) -> list[tuple[float, float]]:
    if given.get("token_logprobs") and given.get("top_logprobs"):
        pairs = zip(given["token_logprobs"], given["top_logprobs"], strict=False)
        return [(own, max(top.values())) for own, top in pairs if top]
    tokens = (token for token in given.get("content") or () if token.get("top_logprobs"))
    return [
        (token["logprob"], max(top["logprob"] for top in token["top_logprobs"])) for token in tokens
    ]


def sample_prompt(prober: Prober, spec: RunSpec) -> Prompt:
    form = prompt_format(spec.prompt)
    if not prober.flags.apply_chat_template:
        return (prober.flags.system_instruction or "") + form.text(_SHOWN, _QUERY)
    return _as_sent(prober, spec, form.messages(_SHOWN, _QUERY))


def _as_sent(prober: Prober, spec: RunSpec, messages: Messages) -> Messages:
    """Apply lm-eval's flags for chat models."""
    flags, role = prober.flags, spec.prompt.instruction_role
    return Delivery(flags.system_instruction, flags.fewshot_as_multiturn, role).applied(messages)


def room_of(prober: Prober, usual: int) -> int:
    given = prober.flags.gen_kwargs
    room: int = next((given[name] for name in ROOM_NAMES if name in given), AnswerRoom(usual))
    return room


def count_of(prober: Prober, prompt: Prompt) -> int | None:
    """Ask the server to count a prompt's tokens. Some services refuse less room than this."""
    return prober.ask(
        prompt, 16 if prober.is_ours or "openai" in prober.flags.model else 1
    ).prompt_tokens


def longest_of(prober: Prober, plan: Plan, limit: int | None) -> Longest:
    """Find a task's longest prompt, as the backend would be sent it."""
    is_chat = prober.flags.apply_chat_template
    longest = max(plan.prompts(plan.items[:limit], chat=is_chat), key=lambda each: len(each.prompt))
    prompt = _as_sent(prober, plan.spec, longest.messages) if longest.messages else longest.prompt
    return prompt, room_of(prober, plan.source.room(chat=is_chat)), plan.name


def extended(prompt: Prompt, text: str) -> Prompt:
    """Add text to a prompt's first user message, which a server that shortens it drops first."""
    if isinstance(prompt, str):
        return prompt + text
    at = [message["role"] for message in prompt].index("user")
    return [
        *prompt[:at],
        {**prompt[at], "content": prompt[at]["content"] + text},
        *prompt[at + 1 :],
    ]
