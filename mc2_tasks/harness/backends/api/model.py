"""The lm-eval model behind `--model api`."""

import asyncio
import contextlib
import functools
import json
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import lm_eval.models  # noqa: F401  It registers its own backends only if none is registered yet.
import torch
from lm_eval.api.instance import Instance
from lm_eval.api.model import LM
from lm_eval.api.registry import register_model
from lm_eval.models.api_models import JsonChatStr
from pydantic_ai.models import Model
from tqdm import tqdm

from mc2_tasks.core.errors import UserError, logger
from mc2_tasks.core.folders import replies_dir
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.spec import API
from mc2_tasks.harness.backends.api.connection import Endpoint
from mc2_tasks.harness.backends.api.pacing import Pacer
from mc2_tasks.harness.backends.api.service import Service, strict_settings
from mc2_tasks.harness.backends.identity import PROBE, PROBE_TOKENS, name_of
from mc2_tasks.harness.backends.store import ReplyStore
from mc2_tasks.harness.run.check import require_sound
from mc2_tasks.prompts.format import THINKING_TOKENS, AnswerRoom, Messages, unpack
from mc2_tasks.prompts.tools import TOOLS
from mc2_tasks.results.completions import Completion, Reply, Usage
from mc2_tasks.scoring.thinking import has_thinking, visible_part

HOSTED_THINKING_TOKENS = 3 * THINKING_TOKENS  # their contexts have room, and only use is charged


@dataclass(frozen=True)
class Keeping:
    """What a command tells the model besides `--model_args`, which lm-eval logs and stores."""

    folder: Path | None = None  # of the stored replies
    same_model: bool = False
    api_key: str | None = None
    dry_run: Callable[[Sequence["Question"]], NoReturn] | None = None  # in place of sending


KEEPING: ContextVar[Keeping] = ContextVar("KEEPING", default=Keeping())  # noqa: B039


@dataclass(frozen=True)
class Question:
    """A request as it is sent and stored."""

    messages: Messages
    settings: Mapping[str, Any]
    seed: int  # which of the model's samples it asks for, if the model samples
    gold: str = ""

    def key(self, *, is_greedy: bool) -> str:
        """Name its reply in the store. A greedy one serves every seed."""
        return self._digest if is_greedy else f"{self._digest} seed {self.seed}"

    @functools.cached_property
    def _digest(self) -> str:
        may_think = isinstance(self.settings.get("max_gen_toks"), AnswerRoom)
        return digest(
            self.messages, json.dumps(self.settings, sort_keys=True, default=str), may_think
        )


@register_model(API)
class ApiModel(LM):  # type: ignore[misc]
    """A chat model behind an API. Each reply is stored as it arrives, and none is asked twice."""

    tokenizer_name, tokenized_requests = "", False

    def __init__(
        self,
        model: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        num_concurrent: int = 32,
        timeout: float = 1200,
        retry_for: float = 300,
        check: bool = True,
        **others: Any,
    ) -> None:
        super().__init__()
        # The first three come from lm-eval itself, and `mc2_` keys are the task's.
        ignored = ("batch_size", "max_batch_size", "device", "max_length", "trust_remote_code")
        unknown = [name for name in others if name not in ignored and not name.startswith("mc2_")]
        if unknown or not model:
            fault = f"takes no {unknown[0]}" if unknown else "needs model=PROVIDER:NAME"
            raise UserError(
                f"--model api {fault} in --model_args. It takes model, base_url, api_key, "
                "num_concurrent, timeout, retry_for and check. Sampling is set by --gen_kwargs."
            )
        if not (isinstance(num_concurrent, int) and num_concurrent > 0):
            raise UserError(f"num_concurrent={num_concurrent} is not a whole number above 0.")
        self.keeping = KEEPING.get()
        self.endpoint = Endpoint.of(str(model), base_url, api_key or self.keeping.api_key)
        self._service = Service(self.endpoint)
        address = base_url or os.environ.get(f"{self.endpoint.provider}_BASE_URL".upper())
        self._name = name_of(API, {"model": model, "base_url": address})
        self._workers, self._timeout, self._patience = num_concurrent, timeout, retry_for
        self._needs_check = check and self.endpoint.is_own_server
        self._checked_length = 0
        self._thinks = False

    def apply_chat_template(self, chat_history: Messages, **_flags: Any) -> JsonChatStr:
        """Keep the messages for the service's own template, as lm-eval's chat backends do."""
        return JsonChatStr(json.dumps(chat_history, ensure_ascii=False))

    def loglikelihood(self, requests: Sequence[Instance]) -> Any:
        raise UserError("--model api only generates: a chat API gives no likelihood of a gold.")

    loglikelihood_rolling = loglikelihood

    def generate_until(self, requests: Sequence[Instance]) -> list[Reply]:
        """Answer from the store where it can, and send the rest."""
        questions, folder = _questions(requests), self.keeping.folder or replies_dir()
        if self.keeping.dry_run:
            self.keeping.dry_run(questions)
        folder.mkdir(parents=True, exist_ok=True)
        store = ReplyStore(folder, self._name, self._evidence, is_trusted=self.keeping.same_model)
        with contextlib.closing(store):
            completions = self._answers(questions, store)
        if all(completion.is_blank or completion.ending == "refused" for completion in completions):
            reason = completions[0].reason if completions[0].ending == "refused" else "it is empty"
            raise UserError(f"no request got a reply, so nothing is scored. The first: {reason}")
        return list(map(_reply, completions, questions))

    def ask(self, messages: Messages, settings: Mapping[str, Any]) -> Completion:
        """Send one request, such as a probe, whose reply is not stored."""
        found: list[Completion] = []
        self._send([Question(messages, settings, 0)], lambda _, reply: found.append(reply))
        return found[0]

    def room_for(self, room: int) -> int:
        """Add room to think, if the model does and the user has not set the room."""
        thinking = THINKING_TOKENS if self.endpoint.is_own_server else HOSTED_THINKING_TOKENS
        return room + thinking * (self._thinks and isinstance(room, AnswerRoom))

    @functools.cached_property
    def _evidence(self) -> str:
        """A digest of a story, since a user's own server can give one name to any weights."""
        if not self.endpoint.is_own_server:
            return "hosted"
        probe = [{"role": "user", "content": PROBE}], {"max_gen_toks": PROBE_TOKENS}
        stories = {(told.thinking, told.text) for told in (self.ask(*probe), self.ask(*probe))}
        return digest(*stories)[:12] if len(stories) == 1 else "varies"

    def _answers(self, questions: Sequence[Question], store: ReplyStore) -> list[Completion]:
        new: dict[str, Completion] = {}

        def found(question: Question) -> Completion | None:
            keys = [question.key(is_greedy=is_greedy) for is_greedy in (False, True)]
            stored = (Completion.from_json(store[key]) for key in keys if key in store)
            return new.get(keys[0]) or next(stored, None)

        def keep(question: Question, completion: Completion) -> None:
            new[question.key(is_greedy=False)] = completion
            if not completion.is_blank:  # so the next run asks again
                store.replace(question.key(is_greedy=completion.is_greedy), asdict(completion))
            progress.update()

        distinct = list(
            {question.key(is_greedy=False): question for question in questions}.values()
        )
        earlier = [(question, found(question)) for question in distinct]
        pending = [question for question, completion in earlier if completion is None]
        self._check(pending)
        with tqdm(total=len(pending), desc="Asking", disable=not pending) as progress:
            self._send(pending, keep)
            # An alias can move to a newer model between two parts of a run.
            serving = {completion.served_by for completion in new.values()} - {None}
            outdated = [
                q
                for q, then in earlier
                if serving and then and then.served_by not in {None, *serving}
            ]
            if outdated:
                logger.warning(
                    "mc2: %d stored replies are another version's, and are asked again",
                    len(outdated),
                )
                self._send(outdated, keep)
        if reused := len(distinct) - len(new):
            logger.warning("mc2: %d stored replies were reused", reused)
        return [found(question) or Completion() for question in questions]

    def _check(self, pending: Sequence[Question]) -> None:
        """Probe a user's own server, unless it has already passed with a prompt this long."""
        longest = max(pending, key=_length, default=None)
        if self._needs_check and longest and _length(longest) > self._checked_length:
            require_sound(self, longest.messages, longest.settings)
            self._checked_length = _length(longest)

    def _send(
        self, questions: Sequence[Question], keep: Callable[[Question, Completion], None]
    ) -> None:
        async def send_all() -> None:
            pacer = Pacer(self._workers, self._patience)

            async def send(question: Question) -> None:
                keep(question, await self._complete(model, pacer, question))

            async with self.endpoint.connect(self._timeout) as model:
                self._thinks |= _thinks_by_default(model)
                jobs = [functools.partial(send, question) for question in questions]
                # One goes alone, so that a wrong key or name costs one request.
                alone = int(not self._service.has_answered)
                await pacer.run(jobs[:alone])
                await pacer.run(jobs[alone:])

        if questions:
            with strict_settings():
                asyncio.run(send_all())

    async def _complete(self, model: Model, pacer: Pacer, question: Question) -> Completion:
        """Ask, and ask again if the reply is blank or shows that the model needs room to think."""
        settings, answer_room = dict(question.settings), question.settings.get("max_gen_toks")
        if settings.get("do_sample") or settings.get("temperature"):
            settings["seed"] = question.seed

        async def attempt() -> Completion:
            room = {"max_gen_toks": self.room_for(answer_room)} if answer_room else {}
            ask = functools.partial(
                self._service.complete, model, question.messages, settings | room
            )
            return await pacer.persist(ask)

        self._thinks |= any(
            settings[name] for name in settings if name.endswith(("thinking", "effort"))
        )
        had_room = self._thinks or not isinstance(answer_room, AnswerRoom)
        first = await attempt()
        is_hidden = first.ending == "length" and not (first.text.strip() or first.tool_calls)
        has_thought = bool(
            is_hidden or first.thinking or first.usage.thinking_tokens or has_thinking(first.text)
        )
        self._thinks |= has_thought
        if not (first.is_blank or (first.ending == "length" and self._thinks and not had_room)):
            return first
        second = await attempt()
        return replace(second, usage=Usage.total([first.usage, second.usage]))


def _questions(requests: Sequence[Instance]) -> list[Question]:
    """Give each repeat of a request, and each copy of a sampled one, a seed of its own."""
    seen, questions = Counter[object](), []
    for request in requests:
        prompt, settings = unpack(request.args[0]), request.args[1]
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        is_sampled = settings.get("do_sample") or settings.get("temperature")
        copy = str(request.args) if is_sampled else id(request)
        first = int(settings.get("seed", torch.initial_seed() % 2**31))  # which `--seed` sets
        questions.append(
            Question(messages, settings, first + seen[copy], str(request.doc.get("target", "")))
        )
        seen[copy] += 1
    return questions


def _reply(completion: Completion, question: Question) -> Reply:
    """Drop the thinking, and cut the rest at the task's stops. Calls of tools become JSON."""
    text = "" if completion.ending == "refused" else visible_part(completion.text)[0]
    stops = question.settings.get("until") or ()
    for stop in filter(None, [stops] if isinstance(stops, str) else stops):
        text = text.partition(stop)[0]
    if completion.tool_calls and TOOLS in question.settings:
        calls = [{**call, "arguments": call["arguments"] or {}} for call in completion.tool_calls]
        text = json.dumps(calls, ensure_ascii=False)
    reply = Reply(text)
    reply.completion = completion
    return reply


def _thinks_by_default(model: Model) -> bool:
    return any(map(model.profile.get, ("thinking_always_enabled", "thinking_enabled_by_default")))


def _length(question: Question) -> int:
    shown = f"{question.messages}{question.settings.get(TOOLS, '')}"
    return len(shown) + 4 * int(question.settings.get("max_gen_toks", 0))
