"""Sends a model prompts outside a task, with the guards and settings that a task would use."""

from collections.abc import Sequence
from typing import Any

from lm_eval.api.instance import Instance

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example
from mc2_tasks.harness.backends.backend import Backend
from mc2_tasks.harness.backends.chat import deliver_instruction, with_fixed_day
from mc2_tasks.harness.backends.reasoning import require_finished_thoughts, thinking_in
from mc2_tasks.harness.run.runner import Runner
from mc2_tasks.harness.task.config import generation_settings
from mc2_tasks.prompts.format import ROOM_NAMES, PromptFormat
from mc2_tasks.scoring.thinking import text_of, visible_part
from mc2_tasks.tasks.plan import Plan

Question = tuple[Sequence[Example], Example]  # demonstrations, and a query


class Asker:
    """Sends a batch of questions to the model, and returns what it meant to show of each reply."""

    def __init__(self, runner: Runner, plan: Plan) -> None:
        self._model, self._plan, flags = runner.model, plan, runner.flags
        is_chat = flags.apply_chat_template
        self._backend = Backend.of(flags.model_args, self._model)
        own, day = with_fixed_day(self._model.apply_chat_template, self._backend.model)
        self._template = (
            deliver_instruction(own, plan.spec.prompt.instruction_role) if is_chat else None
        )
        self._has_room = bool(flags.gen_kwargs.keys() & set(ROOM_NAMES))
        greedy = {"do_sample": False, "temperature": 0.0, **self._backend.greedy_settings()}
        given = dict(flags.gen_kwargs)
        self._generation = greedy | generation_settings(given, given, plan.source, chat=is_chat)
        self.signature_fields = {
            "day": day if is_chat else None,
            "temperature": self._backend.forced_temperature(self._generation),
            "instruction_role": None if self._template in (None, own) else "user",
        }

    def __call__(self, form: PromptFormat, questions: Sequence[Question]) -> list[str]:
        def render(shown: Sequence[Example], query: Example) -> Any:
            if self._template:
                return self._template(form.messages(shown, query))
            return form.text(shown, query)

        requests, end = [], self._plan.spec.decoding.thinking_end
        for shown, query in questions:
            prompt = render(shown[self._plan.limit.excess(shown, query, render) :], query)
            requests.append(Instance("generate_until", {}, (prompt, dict(self._generation)), 0))
        prompt = requests[0].args[0]
        if fault := self._backend.start_token_fault(prompt):
            raise UserError(fault)
        if self._template and isinstance(prompt, str):
            require_finished_thoughts(self._backend, prompt, has_room=self._has_room)
        self._backend.require_fit(self._plan.name, requests)
        replies = map(text_of, self._model.generate_until(requests))
        return [
            visible_part(reply, thinking_in(self._backend, reply, request, end))[0]
            for reply, request in zip(replies, requests, strict=True)
        ]
