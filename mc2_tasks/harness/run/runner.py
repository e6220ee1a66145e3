"""Runs plans through lm-eval on one loaded model, and saves their results."""

import contextlib
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import lm_eval
from lm_eval.api.instance import Instance
from lm_eval.api.model import LM
from lm_eval.tasks import TaskManager

from mc2_tasks.core.examples import Item
from mc2_tasks.core.processes import is_first_process
from mc2_tasks.core.signature import signature_of
from mc2_tasks.core.spec import API, RunSpec
from mc2_tasks.harness.backends.backend import Backend
from mc2_tasks.harness.backends.flags import ModelFlags
from mc2_tasks.harness.backends.ranks import Wrapper
from mc2_tasks.harness.run.resuming import resuming
from mc2_tasks.harness.task.selecting import SelectingTask
from mc2_tasks.results import settings
from mc2_tasks.results.saving import save_run
from mc2_tasks.results.secrets import Redactor
from mc2_tasks.tasks.plan import Plan

Answerer = Callable[[Sequence[Instance]], list[str]]

_warned: set[str] = set()


class Outcome(NamedTuple):
    """Each metric's mean, and each item's record in the sample log."""

    scores: dict[str, float]
    samples: list[dict[str, Any]]
    path: Path  # of its results file


class _Answering(LM):  # type: ignore[misc]
    """A function in place of a model."""

    def __init__(self, answer: Answerer) -> None:
        super().__init__()
        self._answer = answer

    def generate_until(self, requests: Sequence[Instance]) -> list[str]:
        return self._answer(requests)

    def loglikelihood(self, requests: Sequence[Instance]) -> Any:
        raise NotImplementedError("it only generates")

    loglikelihood_rolling = loglikelihood


class _RehearsedError(Exception):
    """Ends a rehearsal: the run has passed its checks, and would now send its requests."""


class _Rehearsal(Wrapper):
    """Stands in front of a model, and lets no request through."""

    def generate_until(self, requests: Sequence[Instance]) -> Any:
        raise _RehearsedError

    loglikelihood = loglikelihood_rolling = generate_until


@dataclass(frozen=True)
class Runner:
    """Writes each run to `output`, as `lm_eval --output_path --log_samples` would."""

    flags: ModelFlags
    output: Path
    model: Any = None  # lm-eval's, unless every run brings its own `answer`

    @classmethod
    @contextlib.contextmanager
    def resuming(
        cls, flags: ModelFlags, output: Path, runs: Iterable[tuple[Plan, Sequence[Item]]] = ()
    ) -> Iterator["Runner"]:
        """Load the model, whose replies are kept in `output` and never asked for twice.

        Any of `runs` that would be refused is refused now, before the others have been paid for.
        """
        output.mkdir(parents=True, exist_ok=True)
        logging.getLogger("lm_eval.evaluator").addFilter(_is_new_warning)
        model = flags.load()
        if model.world_size == 1 and not is_first_process():
            raise SystemExit(0)  # this backend shares no work, so the first process does it all
        for plan, items in runs:
            with contextlib.suppress(_RehearsedError):
                cls(flags, output, _Rehearsal(model)).run(plan, items)
        if flags.model == API:  # it has its own store, in the same files
            model.keeping = replace(model.keeping, folder=output, same_model=flags.same_model)
            yield cls(flags, output, model)
            return
        with resuming(model, asdict(flags), output, is_trusted=flags.same_model) as stored:
            yield cls(flags, output, stored)

    def run(
        self,
        plan: Plan,
        items: Sequence[Item],
        answer: Answerer | None = None,
        signed: RunSpec | None = None,
        facts: Mapping[str, Any] | None = None,
    ) -> Outcome | None:
        """Run a plan on these of its items, in its order. Only the first rank gets an outcome.

        A method that is more than one prompt passes the `answer` to each request, and its own
        `signed` spec. The run is still recorded as the model's, so a report pairs it with others.
        """
        flags, is_chat = self.flags, self.flags.apply_chat_template
        self.output.mkdir(parents=True, exist_ok=True)  # fail before the long part
        redact, numbers = Redactor(for_files=True), _numbers(plan, items)
        is_prefix = numbers[-1] == len(numbers) - 1
        results = lm_eval.simple_evaluate(
            _Answering(answer) if answer else self.model,
            redact(flags.model_args),
            tasks=[self._task(plan)],
            task_manager=TaskManager(include_defaults=False),
            fewshot_random_seed=plan.spec.selection.seed,
            limit=len(numbers) if is_prefix else None,
            samples=None if is_prefix else {plan.name: numbers},
            gen_kwargs=dict(flags.gen_kwargs) or None,
            apply_chat_template=is_chat and not answer,
            fewshot_as_multiturn=flags.fewshot_as_multiturn,
            system_instruction=flags.system_instruction,
        )
        if results is None:
            return None
        results["config"]["model"] = flags.model
        results["chat_template"] = (
            Backend.of({}, self.model).model.chat_template(True) if is_chat else None
        )
        results["fewshot_as_multiturn"] = is_chat and flags.fewshot_as_multiturn
        results["system_instruction"] = flags.system_instruction
        if signed:
            results["configs"][plan.name]["metadata"]["mc2_signature"] = signature_of(signed)
        results["configs"][plan.name]["metadata"]["mc2_run"] |= facts or {}
        samples = results.pop("samples")[plan.name]
        _redact_decoding(results, samples, flags.gen_kwargs, redact)
        path = save_run(self.output, settings.model_name(results, redact), results, samples)
        scores = {
            key.partition(",")[0]: score for key, score in results["results"][plan.name].items()
        }
        return Outcome({name: scores[name] for name in samples[0]["metrics"]}, samples, path)

    def score(self, plan: Plan, items: Sequence[Item]) -> list[dict[str, float]]:
        """Give each item's metrics, on the first rank, and save nothing but the replies.

        `simple_evaluate` would take seconds more, to describe the machine.
        """
        flags, task = self.flags, self._task(plan)
        if flags.gen_kwargs and plan.spec.test.mode == "generate":
            task.set_config("generation_kwargs", dict(flags.gen_kwargs), update=True)
        task.set_fewshot_seed(plan.spec.selection.seed)
        results = lm_eval.evaluate(
            lm=self.model,
            task_dict=TaskManager(include_defaults=False).load([task]),
            samples={plan.name: _numbers(plan, items)},
            bootstrap_iters=0,
            apply_chat_template=flags.apply_chat_template,
            fewshot_as_multiturn=flags.fewshot_as_multiturn,
            system_instruction=flags.system_instruction,
        )
        samples = {s["doc"]["id"]: s for s in results["samples"][plan.name]} if results else {}
        own = (samples[item.id] for item in items if samples)
        return [{name: sample[name] for name in sample["metrics"]} for sample in own]

    def _task(self, plan: Plan) -> SelectingTask:
        config = {"num_fewshot": plan.spec.selection.shots, "metadata": dict(self.flags.model_args)}
        return SelectingTask({"task": plan.name, **config}, plan)


def _is_new_warning(record: logging.LogRecord) -> bool:
    """Let a warning of lm-eval's through once, and not again for each run of a sweep."""
    is_new = record.levelno != logging.WARNING or record.getMessage() not in _warned
    _warned.add(record.getMessage())
    return is_new


def _numbers(plan: Plan, items: Sequence[Item]) -> list[int]:
    wanted = {item.id for item in items}
    numbers = (number for number, item in enumerate(plan.items) if item.id in wanted)
    return list(itertools.islice(numbers, len(wanted)))  # so that no further item is drawn


def _redact_decoding(
    results: dict[str, Any], samples: Sequence[Any], given: Mapping[str, Any], redact: Redactor
) -> None:
    """Take any key out of each copy of `--gen_kwargs`, where some backends accept one."""
    safe = redact(given)
    if safe == given:
        return

    def cleaned(sent: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in sent.items() if name not in given} | dict(safe)

    results["config"]["gen_kwargs"] = safe
    for config in results["configs"].values():
        if "generation_kwargs" in config:
            config["generation_kwargs"] = cleaned(config["generation_kwargs"])
            for sample in samples:
                sample["arguments"] = [(text, cleaned(sent)) for text, sent in sample["arguments"]]
