"""Runs least-to-most prompting through any lm-eval backend, as a model that wraps the backend."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import lm_eval
from lm_eval.api.instance import Instance
from lm_eval.api.model import LM, CachingLM
from lm_eval.api.registry import get_model
from lm_eval.loggers import EvaluationTracker
from lm_eval.tasks import TaskManager
from lm_eval.utils import simple_parse_args_string

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.options import METADATA_PREFIX
from mc2_tasks.harness import chat
from mc2_tasks.harness.backend import Backend
from mc2_tasks.pipeline.least_to_most import Question, least_to_most
from mc2_tasks.pipeline.plan import Plan
from mc2_tasks.pipeline.source import SplitSource
from mc2_tasks.prompting.format import PromptFormat
from mc2_tasks.report import settings
from mc2_tasks.scoring.thinking import text_of, visible_part
from mc2_tasks.storage.folders import task_configs_dir
from mc2_tasks.storage.results import save_run


class LeastToMost(LM):  # type: ignore[misc]
    """Answers the plain task's requests, each by several of its own to `model`."""

    def __init__(
        self,
        model: Any,
        backend: Backend,
        plan: Plan,
        source: SplitSource,
        flags: Mapping[str, Any],
    ) -> None:
        super().__init__()
        self._gen_kwargs = simple_parse_args_string(flags["gen_kwargs"])
        self._model, self._backend, self._plan, self._source = model, backend, plan, source
        self._template: chat.Template | None = None
        self.moves_instruction = False
        if flags["apply_chat_template"]:
            template, role = model.apply_chat_template, plan.options.instruction_role
            self.moves_instruction = role == "user" or not chat.delivers_system_message(template)
            self._template = (
                chat.without_system_role(template) if self.moves_instruction else template
            )

    def generate_until(self, requests: Sequence[Instance]) -> list[str]:
        by_id = {item.id: item for item in self._source.items}
        items = [by_id[request.doc["id"]] for request in requests]
        questions = [
            (one.selection.examples, one.item.example) for one in self._plan.prompts(items)
        ]
        return least_to_most(self._source, questions, self._ask)

    def loglikelihood(self, requests: Sequence[Instance]) -> Any:
        raise NotImplementedError("least-to-most only generates")

    loglikelihood_rolling = loglikelihood

    def _ask(self, form: PromptFormat, questions: Sequence[Question]) -> list[str]:
        def render(shown: Sequence[Example], query: Example) -> Any:
            return (
                self._template(form.messages(shown, query))
                if self._template
                else form.text(shown, query)
            )

        is_chat = self._template is not None
        generation = {"until": form.stops(chat=is_chat), "max_gen_toks": form.room(chat=is_chat)}
        generation |= {"do_sample": False, "temperature": 0.0, **self._gen_kwargs}
        prompts = (
            render(shown[self._plan.limit.excess(shown, query, render) :], query)
            for shown, query in questions
        )
        requests = [
            Instance("generate_until", {}, (prompt, dict(generation)), 0) for prompt in prompts
        ]
        self._backend.warn_of_cuts(self._plan.name, requests)
        replies, end = (
            map(text_of, self._model.generate_until(requests)),
            self._plan.options.thinking_end,
        )
        return [
            visible_part(reply, self._backend.thinking(reply, request, end))[0]
            for reply, request in zip(replies, requests, strict=True)
        ]


def evaluate(plan: Plan, output: Path, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Writes what `lm_eval --output_path --log_samples` would, and returns the task's scores.

    `flags` are lm_eval's: model, model_args, batch_size, device, gen_kwargs, limit and
    apply_chat_template. Replies are kept in `output` until the run ends, so that it can resume.
    """
    if not isinstance(source := plan.source, SplitSource):
        raise UserError(f"{plan.name} has no grammar that gives an input's parts.")
    source.require_steps("least-to-most")
    arguments, is_chat = simple_parse_args_string(flags["model_args"]), flags["apply_chat_template"]
    config = {"config": {"model": flags["model"], "model_args": arguments}}
    model = get_model(flags["model"]).create_from_arg_obj(
        arguments, {name: flags[name] for name in ("batch_size", "device")}
    )
    output.mkdir(parents=True, exist_ok=True)
    named = settings.model_name(config), settings.model_settings(config)
    replies = output / f".least-to-most-{digest(plan.name, named)[:12]}.db"
    cached = CachingLM(model, str(replies))
    backend = Backend.of(arguments, model.apply_chat_template if is_chat else None)

    wrapper, tracker = (
        LeastToMost(cached, backend, plan, source, flags),
        EvaluationTracker(str(output)),
    )
    # The wrapper's replies have no thinking, so the task must not look for its end.
    options = {METADATA_PREFIX + k: v for k, v in plan.options.given.items() if k != "thinking_end"}
    results = lm_eval.simple_evaluate(
        wrapper,
        arguments,
        tasks=[plan.name],
        task_manager=TaskManager(
            include_path=task_configs_dir(), include_defaults=False, metadata=options
        ),
        num_fewshot=plan.budget.per_primitive,
        fewshot_random_seed=plan.seed,
        limit=flags["limit"],
        gen_kwargs=flags["gen_kwargs"],
        evaluation_tracker=tracker,
    )

    # The run is recorded as the backend's own, so that a report pairs it with the plain task's.
    results["config"]["model"] = flags["model"]
    template = model.chat_template(True) if is_chat else None
    tracker.general_config_tracker.log_experiment_args(
        flags["model"], arguments, None, template, is_chat
    )
    role = "user" if wrapper.moves_instruction else None
    signature = plan.signature(
        source.items[: flags["limit"]], prompt="least_to_most", instruction_role=role
    )
    save_run(tracker, results, plan.name, signature)
    cached.dbdict.close()
    replies.unlink()
    return dict(results["results"][plan.name])
