"""Runs least-to-most prompting through any lm-eval backend."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lm_eval.api.instance import Instance

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example
from mc2_tasks.experiments.least_to_most.stages import Question, least_to_most
from mc2_tasks.harness.backends.backend import Backend
from mc2_tasks.harness.backends.chat import deliver_instruction, with_fixed_day
from mc2_tasks.harness.backends.reasoning import require_finished_thoughts, thinking_in
from mc2_tasks.harness.run.runner import ModelFlags, Runner
from mc2_tasks.harness.task.config import ROOM_NAMES
from mc2_tasks.prompts.format import PromptFormat, stops
from mc2_tasks.scoring.thinking import text_of, visible_part
from mc2_tasks.tasks.plan import Plan
from mc2_tasks.tasks.source import require_steps


class _Asker:
    """Sends one stage's questions to the model, and returns what it meant to show of each reply."""

    def __init__(self, runner: Runner, plan: Plan) -> None:
        self._model, self._plan, flags = runner.model, plan, runner.flags
        is_chat = flags.apply_chat_template
        self._backend = Backend.of(flags.model_args, self._model)
        own, day = with_fixed_day(self._model.apply_chat_template, self._backend.model)
        self._template = (
            deliver_instruction(own, plan.options.instruction_role) if is_chat else None
        )
        self._has_room = bool(flags.gen_kwargs.keys() & set(ROOM_NAMES))
        room = {"until": stops(chat=is_chat), "max_gen_toks": plan.source.room(chat=is_chat)}
        greedy = {"do_sample": False, "temperature": 0.0, **self._backend.greedy_settings()}
        self._generation = {**room, **greedy, **flags.gen_kwargs}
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

        requests, end = [], self._plan.options.thinking_end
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


def evaluate(plan: Plan, flags: ModelFlags, output: Path, limit: int | None) -> dict[str, float]:
    """Save the run in `output`, and return its scores. A run that was stopped resumes."""
    split, benchmark = plan.source.tested["split"], plan.source.data.benchmark
    steps = require_steps("least-to-most", split, benchmark, plan.options)
    items = plan.items[:limit]
    with Runner.resuming(flags, output) as runner:
        ask = _Asker(runner, plan)
        replies = least_to_most(plan, steps, items, ask)
        by_id = {item.id: reply for item, reply in zip(items, replies, strict=True)}
        signature = plan.signature(items, prompt="least_to_most", **ask.signature_fields)
        # These replies have no thinking, so the task must not look for its end.
        strategy = replace(plan.strategy, options=replace(plan.options, thinking_end=None))
        plain = Plan(plan.name, plan.source, strategy, plan.shots, plan.seed)
        run = runner.run(plain, items, lambda sent: [by_id[r.doc["id"]] for r in sent], signature)
    return run.scores
