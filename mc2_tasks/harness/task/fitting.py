"""Fits a task's requests to the evaluated model, and refuses a run whose score would be wrong."""

import functools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.model import CachingLM
from lm_eval.api.task import ConfigurableTask

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import AnnotatedExample, annotated, example_from
from mc2_tasks.harness.backends.backend import Backend
from mc2_tasks.harness.backends.chat import (
    Template,
    answer_turn,
    deliver_instruction,
    with_fixed_day,
)
from mc2_tasks.harness.backends.identity import require_own_cache
from mc2_tasks.harness.backends.reasoning import require_finished_thoughts, require_no_thinking
from mc2_tasks.harness.task import likelihood
from mc2_tasks.harness.task.config import generation_settings
from mc2_tasks.prompts.format import ROOM_NAMES, PromptFormat
from mc2_tasks.tasks.plan import Plan


@dataclass
class Fitting:
    """One run of a task on one model."""

    task: ConfigurableTask
    plan: Plan
    backend: Backend
    set_by_user: Collection[str]  # the names of generation settings
    is_split: bool  # and not a user's own task, which keeps its own generation settings
    signed: dict[str, str | None] = field(default_factory=dict)  # what the signature must add
    target_affixes: Sequence[tuple[str, str]] = (("", ""),)  # around a likelihood's gold

    @property
    def _is_likelihood(self) -> bool:
        return self.plan.spec.test.mode == "likelihood"

    @functools.cached_property
    def form(self) -> PromptFormat:
        """The split's format, which leaves tools to our own backend if that is the model's."""
        is_native = self.backend.is_ours and self.plan.spec.prompt.native_tools
        has_tools = any(example.tools for example in self._own_examples)
        return replace(self.plan.source.form, sends_tools=is_native and has_tools)

    @property
    def _own_examples(self) -> list[AnnotatedExample]:
        """The items of a user's files, which alone can have tools."""
        is_custom = self.is_split and self.plan.source.data.is_users
        return [annotated(item.example) for item in self.plan.items] if is_custom else []

    def adapt(self, chat_template: Template | None = None, **run: Any) -> Template | None:
        """Check the backend and set the task up for it. Returns the chat template to use."""
        backend, config = self.backend, self.task.config
        backend.check(self.plan.spec, chat_template)
        if chat_template:
            chat_template, self.signed["day"] = with_fixed_day(chat_template, backend.model)
        if self._is_likelihood:
            backend.require_echo()
            turn = answer_turn(chat_template, backend.model) if chat_template else None
            self.target_affixes = likelihood.target_affixes(self.task, turn, backend.model)
            if turn and turn.end != turn.end_of_past_turns:
                self.signed["turn_end"] = re.sub(r"\W", "", turn.end)
        elif self.task.OUTPUT_TYPE == "generate_until":
            if self.is_split:
                is_chat = bool(run.get("apply_chat_template"))
                config.generation_kwargs = backend.greedy_settings() | generation_settings(
                    config.generation_kwargs, self.set_by_user, self.plan.source, chat=is_chat
                )
            self.signed["temperature"] = backend.forced_temperature(config.generation_kwargs)
        self.signed["native_tools"] = "true" if self.form.sends_tools else None
        headings = (self.form.heading(item.example) for item in self.plan.items if self.is_split)
        if not (
            chat_template and (config.description or run.get("system_instruction") or any(headings))
        ):
            return chat_template
        template = deliver_instruction(chat_template, self.plan.spec.prompt.instruction_role)
        self.signed["instruction_role"] = None if template is chat_template else "user"
        return template

    def require_right_score(self, requests: Sequence[Instance], model: Any, is_chat: bool) -> None:
        """Refuse, before any request is sent, whatever would make the score wrong."""
        backend, config, prompt = self.backend, self.task.config, requests[0].args[0]
        has_room = any(name in self.set_by_user for name in ROOM_NAMES)
        if fault := backend.start_token_fault(prompt):
            raise UserError(fault)
        if is_chat and isinstance(prompt, str):
            if self.task.OUTPUT_TYPE == "generate_until":
                require_finished_thoughts(backend, prompt, has_room=has_room)
            elif self._is_likelihood:
                require_no_thinking(backend, prompt)
        if self.is_split and not (self._is_likelihood or has_room):
            golds = [request.doc["target"] for request in requests]
            backend.require_room(config.task, golds, config.generation_kwargs["max_gen_toks"])
        benchmark = self.plan.source.data.benchmark
        if benchmark and benchmark.judge and not self._is_likelihood:
            for request in requests:  # which fetches any database
                benchmark.scorer.check(example_from(request.doc))
        backend.require_fit(config.task, requests)
        if isinstance(model, CachingLM):
            is_trusted = self.plan.spec.model.same_model
            require_own_cache(model, backend, requests, is_chat=is_chat, is_trusted=is_trusted)
