"""Finds out, in a handful of requests, what a long run on a backend would get wrong."""

import enum
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import spec_of
from mc2_tasks.core.spec import API, RunSpec
from mc2_tasks.harness.backends.backend import LIKELIHOOD_REMEDY, Backend
from mc2_tasks.harness.backends.chat import deliver_instruction
from mc2_tasks.harness.backends.flags import ModelFlags
from mc2_tasks.harness.backends.server import RefusedError
from mc2_tasks.harness.run.probing import (
    Longest,
    Prober,
    Prompt,
    Response,
    count_of,
    extended,
    room_of,
    sample_prompt,
)
from mc2_tasks.prompts.format import (
    CHAT_EXTRA_TOKENS,
    Messages,
    instruction_in_user_turn,
)
from mc2_tasks.prompts.tokens import TokenCounter
from mc2_tasks.prompts.tools import TOOLS
from mc2_tasks.scoring.thinking import Thinking, has_thinking, opens_thinking, visible_part

_PUNCTUATED = " (WALK LEFT) * 2 ; cat ( x _ 12 ) . ?x0 a ns:film"  # where pre-tokenizers differ
_ANSWER_TOKENS, _GREEDY_TOKENS = 128, 32
_ROUNDING = 1e-3  # in a log-probability
_MOST_ADDED_TOKENS = 3  # by a server that takes a text as it is
_REMEDIES = {
    r"^40[13]": "Set the service's key in the environment, such as OPENAI_API_KEY.",
    r"\bseed\b|max_tokens|temperature|\bstop\b": "Use --model api, which sends only what is taken.",
    r"prompt of type string": "This server takes no token ids: give tokenizer_backend=none.",
    r"": "Check base_url and model in --model_args, and that the server is running.",
}
_OLLAMA = "For Ollama, put `PARAMETER {}` in a Modelfile, and create the model from it."


class Status(enum.Enum):
    OK = "ok"
    PROBLEM = "PROBLEM"
    NOTE = "note"  # nothing is wrong, or nothing can be seen


@dataclass(frozen=True)
class Finding:
    """The outcome of one check. A problem has its remedy."""

    check: str
    status: Status
    text: str
    remedy: str = ""


def require_sound(model: Any, longest: Messages, settings: Mapping[str, Any]) -> None:
    """Probe the server behind our own backend, and refuse one that would give a wrong score."""
    given = {name: value for name, value in settings.items() if name not in ("until", TOOLS)}
    prober = Prober(ModelFlags(API, {}, given, apply_chat_template=True), model)
    spec = spec_of({"instruction_role": "system" if longest[0]["role"] == "system" else "user"})
    tools = settings.get(TOOLS, "")
    prompt = extended(longest, tools), room_of(prober, 256), "this run"
    findings = [*check(prober, spec, [prompt]), *(_tools(prober, longest, tools) if tools else ())]
    problems = [f"{f.check}: {f.text}. {f.remedy}" for f in findings if f.status is Status.PROBLEM]
    if problems:
        heading = "this server would give a wrong score, so no item was sent."
        raise UserError("\n".join([heading, *problems]))


def _tools(prober: Prober, messages: Messages, tools: str) -> Iterator[Finding]:
    """Find a server that refuses tools, or that never shows them to its model."""
    remedy = "Give mc2_native_tools=false in --metadata, to list them in the prompt's text."
    try:
        without, given = (prober.ask(messages[-1:], 16, **more) for more in ({}, {TOOLS: tools}))
    except RefusedError as error:
        yield Finding("tools", Status.PROBLEM, f"refused: {error}", remedy)
        return
    if given.prompt_tokens and given.prompt_tokens == without.prompt_tokens:
        yield Finding("tools", Status.PROBLEM, "the server does not show them to the model", remedy)


def check(prober: Prober, spec: RunSpec, longest: Iterable[Longest]) -> Iterator[Finding]:
    """Probe a backend, and yield each finding once known. `longest` has each task's prompt."""
    is_chat = prober.flags.apply_chat_template
    template = prober.model.apply_chat_template if is_chat else None
    backend = Backend.of(prober.flags.model_args, prober.model)
    try:
        backend.check(spec.with_values(mode="generate"), template)
        if not is_chat and prober.is_chat_api:
            raise UserError("a chat API needs --apply_chat_template.")
    except UserError as error:
        yield Finding("request", Status.PROBLEM, "lm-eval cannot send it", str(error))
        return
    prompt = sample_prompt(prober, spec)
    room = room_of(prober, _ANSWER_TOKENS + (CHAT_EXTRA_TOKENS if is_chat else 0))
    try:
        prompt, response, system_role = _first_request(prober, prompt, room)
    except RefusedError as error:
        remedy = next(text for sign, text in _REMEDIES.items() if re.search(sign, str(error)))
        yield Finding("request", Status.PROBLEM, f"refused: {error}", remedy)
        return
    yield Finding("request", Status.OK, "accepted")
    if system_role:
        yield system_role
    if not is_chat:
        yield from _plain_text(prober, backend)
    is_sent_as_text = prober.is_remote and not prober.model.tokenized_requests
    if is_sent_as_text and spec.prompt.tokenizer:
        yield _tokenizer(prober, spec.prompt.tokenizer, prompt, response)
    yield _greedy(prober, prompt, response)
    yield _context(prober, list(longest))
    yield _likelihoods(prober, backend, spec)
    yield _thinking(prober, spec, prompt, response)


def _first_request(
    prober: Prober, prompt: Prompt, room: int
) -> tuple[Prompt, Response, Finding | None]:
    """Find a prompt that the backend takes. Also gives the response and any finding."""
    if isinstance(prompt, str) or prompt[0]["role"] != "system":
        return prompt, prober.ask(prompt, room), None
    moved = instruction_in_user_turn(prompt)
    lacking = Finding(
        "system role", Status.PROBLEM, "", "Pass --metadata mc2_instruction_role=user."
    )
    if isinstance(prober.render(moved), str):  # the template is on this side, so a run can adapt
        template = prober.model.apply_chat_template
        if deliver_instruction(template, "system") is not template:
            text = "none, so a run moves the instruction to the first user message"
            return moved, prober.ask(moved, room), Finding("system role", Status.NOTE, text)
        return prompt, prober.ask(prompt, room), Finding("system role", Status.OK, "delivered")
    try:
        response = prober.ask(prompt, room)
    except RefusedError:
        return moved, prober.ask(moved, room), replace(lacking, text="refused by the server")
    if response.prompt_tokens is None:
        return prompt, response, Finding("system role", Status.NOTE, "accepted; it may be ignored")
    longer = [{**prompt[0], "content": prompt[0]["content"] * 2}, *prompt[1:]]
    if count_of(prober, longer) == response.prompt_tokens:
        if count_of(prober, extended(prompt, _PUNCTUATED)) == response.prompt_tokens:
            uncounted = replace(response, prompt_tokens=None)  # its count is made up
            return (
                prompt,
                uncounted,
                Finding("system role", Status.NOTE, "accepted; it may be ignored"),
            )
        return prompt, response, replace(lacking, text="ignored by the server")
    return prompt, response, Finding("system role", Status.OK, "delivered")


def _plain_text(prober: Prober, backend: Backend) -> Iterator[Finding]:
    """Whether a base model gets the prompt as it is, after its start token."""
    if fault := backend.start_token_fault("a"):
        yield Finding("start token", Status.PROBLEM, "no BOS is sent", fault[0].upper() + fault[1:])
    elif prober.server and not prober.model.tokenized_requests:
        added = (count_of(prober, "a") or 1) - 1
        if added > _MOST_ADDED_TOKENS:
            remedy = "For Ollama, create the model with `TEMPLATE {{ .Prompt }}` in its Modelfile."
            text = f"the server wraps it in a template of {added} tokens"
            yield Finding("plain text", Status.PROBLEM, text, remedy)
        else:
            yield Finding("plain text", Status.OK, "sent as it is; any BOS is the server's to add")
    else:
        yield Finding("start token", Status.OK, "sent if the tokenizer has one")


def _tokenizer(prober: Prober, name: str, prompt: Prompt, first: Response) -> Finding:
    """Whether the server splits text as the model's own tokenizer does."""
    longer = count_of(prober, extended(prompt, _PUNCTUATED))
    if longer is None or first.prompt_tokens is None:
        return Finding("tokenizer", Status.NOTE, "cannot be seen: the server counts no tokens")
    counter = TokenCounter(name)
    added = longer - first.prompt_tokens
    expected = counter.count(extended(prompt, _PUNCTUATED)) - counter.count(prompt)
    if added == expected:
        return Finding("tokenizer", Status.OK, f"counts a sample as {name} does")
    text = f"the server makes {added} tokens of a sample, and {name} {expected}"
    remedy = "If that is the model's tokenizer, use a GGUF file from llama.cpp's own converter."
    return Finding("tokenizer", Status.PROBLEM, text, remedy)


def _greedy(prober: Prober, prompt: Prompt, first: Response) -> Finding:
    problem = Finding("greedy", Status.PROBLEM, "")
    if prober.flags.gen_kwargs.get("do_sample") or prober.flags.gen_kwargs.get("temperature"):
        return Finding("greedy", Status.NOTE, "no, since --gen_kwargs asks for sampling")
    if not first.takes_temperature:
        return Finding("greedy", Status.NOTE, "no, since this model takes no temperature")
    if not prober.is_remote:
        penalty = prober.flags.gen_kwargs.get("repetition_penalty")  # a run undoes the model's own
        if penalty not in (None, 1):
            remedy = "Pass --gen_kwargs repetition_penalty=1.0."
            return replace(problem, text=f"the repetition penalty is {penalty}", remedy=remedy)
        return Finding("greedy", Status.OK, "yes")
    wanted = {"logprobs": True, "top_logprobs": 1} if prober.is_chat_api else {"logprobs": 1}
    try:
        again = prober.ask(prompt, _GREEDY_TOKENS, **wanted)
    except RefusedError:
        again = prober.ask(prompt, _GREEDY_TOKENS)
    if tokens := again.log_probabilities:
        strays = sum(own < best - _ROUNDING for own, best in tokens)
        if not strays:
            return Finding("greedy", Status.OK, f"all {len(tokens)} tokens were the likeliest")
        remedy = "Switch the server's repeat penalty off. " + _OLLAMA.format("repeat_penalty 1")
        return replace(
            problem, text=f"{strays} of {len(tokens)} tokens were not the likeliest", remedy=remedy
        )
    if first.thinks_apart or first.text.startswith(again.text):
        return Finding("greedy", Status.NOTE, "cannot be seen without log-probabilities")
    remedy = "Set the server's temperature to 0. If it cannot be, report several runs."
    return replace(problem, text="the same request got two different replies", remedy=remedy)


def _context(prober: Prober, longest: Sequence[Longest]) -> Finding:
    """Check that the longest prompt fits: send it, and again with filler in place of its answer."""
    if not longest:
        return Finding("context", Status.NOTE, "not checked: name your tasks with --tasks")
    prompt, room, task = max(longest, key=lambda each: len(str(each[0])) + 4 * each[1])
    room = prober.model.room_for(room) if prober.is_ours else room
    smaller = "Or pass --metadata mc2_max_prompt_tokens=N, which drops whole demonstrations."
    problem = Finding(
        "context",
        Status.PROBLEM,
        "",
        f"Give the server a longer context. {_OLLAMA.format('num_ctx N')} {smaller}",
    )
    if not prober.is_remote or prober.model.tokenized_requests:
        if not hasattr(prober.model, "tok_encode"):
            return Finding("context", Status.NOTE, "cannot be seen: the backend counts no tokens")
        tokens, most = len(prober.model.tok_encode(prober.render(prompt))), prober.model.max_length
        if tokens + room > most:
            text = f"{task} needs {tokens} + {room} tokens, and lm-eval cuts at {most}"
            return replace(
                problem, text=text, remedy=f"Raise max_length in --model_args. {smaller}"
            )
        if not prober.server:
            return Finding(
                "context", Status.OK, f"{task} needs {tokens} + {room} tokens, which fit"
            )
    try:
        bare, filled = count_of(prober, prompt), count_of(prober, extended(prompt, " a" * room))
    except RefusedError as error:
        return replace(
            problem, text=f"the longest prompt of {task} and its answer are refused: {error}"
        )
    if (
        bare is None
        or filled is None
        or bare == filled == count_of(prober, sample_prompt(prober, RunSpec()))
    ):
        return Finding("context", Status.NOTE, "accepted, but the server does not say if it cut it")
    if filled - bare < 0.9 * room:
        text = (
            f"{task} is shortened: its longest prompt has {bare} tokens, {filled} with {room} more"
        )
        return replace(problem, text=text)
    return Finding("context", Status.OK, f"{task} needs {bare} + {room} tokens, which fit")


def _likelihoods(prober: Prober, backend: Backend, spec: RunSpec) -> Finding:
    reason = None
    if prober.is_remote and (prober.is_chat_api or backend.lacks_tokenizer):
        reason = "they need a completions API and a tokenizer"
    elif prober.server:
        prober.requests += 1
        try:
            reason = prober.server.why_no_likelihoods()
        except RefusedError as error:
            reason = f"the request for them failed ({error})"
    if reason is None:
        return Finding("likelihoods", Status.OK, "available")
    if spec.test.mode == "likelihood":
        return Finding("likelihoods", Status.PROBLEM, f"none: {reason}", LIKELIHOOD_REMEDY)
    return Finding("likelihoods", Status.NOTE, f"none: {reason}")


def _thinking(prober: Prober, spec: RunSpec, prompt: Prompt, response: Response) -> Finding:
    rendered, text = prober.render(prompt), response.text
    is_opened = bool(spec.decoding.thinking_end) or (
        isinstance(rendered, str) and opens_thinking(rendered)
    )
    is_stripped = "think_end_token" in prober.flags.model_args
    shown, is_unfinished = visible_part(
        text, Thinking(is_opened and not is_stripped, spec.decoding.thinking_end)
    )
    if not (response.thinks_apart or is_opened or has_thinking(text)):
        unseen = ", but lm-eval removes what comes before think_end_token" if is_stripped else ""
        return Finding("thinking", Status.NOTE, f"none seen{unseen}")
    where = "apart from the reply" if response.thinks_apart else "in the reply"
    if spec.test.mode == "likelihood":
        remedy = "Switch thinking off, or leave mc2_mode out."
        return Finding("thinking", Status.PROBLEM, "yes, so a likelihood says little", remedy)
    if is_unfinished or (response.is_cut and not shown.strip()):
        remedy = "Give it room, as with --gen_kwargs max_gen_toks=8192."
        return Finding(
            "thinking", Status.PROBLEM, f"{where}, and cut off before the answer", remedy
        )
    return Finding("thinking", Status.OK, where)
