"""Runs plans through lm-eval on one loaded model, and saves their results."""

import argparse
import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import lm_eval
from lm_eval._cli.utils import MergeDictAction
from lm_eval.api.instance import Instance
from lm_eval.api.model import LM
from lm_eval.api.registry import get_model
from lm_eval.tasks import TaskManager

from mc2_tasks.core.errors import UserError, one_line
from mc2_tasks.core.examples import Item
from mc2_tasks.core.signature import signature_of
from mc2_tasks.core.spec import RunSpec
from mc2_tasks.harness.run.resuming import resuming
from mc2_tasks.harness.task.selecting import SelectingTask
from mc2_tasks.results import settings
from mc2_tasks.results.saving import save_run
from mc2_tasks.results.secrets import Redactor
from mc2_tasks.tasks.plan import Plan

Answerer = Callable[[Sequence[Instance]], list[str]]


@dataclass(frozen=True)
class ModelFlags:
    """lm-eval's flags that say which model answers, and how."""

    model: str
    model_args: Mapping[str, Any]
    gen_kwargs: Mapping[str, Any] = field(default_factory=dict)
    apply_chat_template: bool = False
    fewshot_as_multiturn: bool = True
    system_instruction: str | None = None
    batch_size: int | str = 1
    device: str | None = None
    same_model: bool = False  # the user's word that stored replies are this model's

    @property
    def tokenizer(self) -> str | None:
        """The name of the model's own tokenizer, if the backend loads one from the Hub."""
        is_local = self.model in ("hf", "hf-auto", "huggingface", "vllm", "sglang")
        name = self.model_args.get("tokenizer") or self.model_args.get("pretrained")
        return str(name) if is_local else None

    def load(self) -> Any:
        placing = {"batch_size": self.batch_size, "device": self.device}
        try:
            return get_model(self.model).create_from_arg_obj(dict(self.model_args), placing)
        except (AssertionError, ImportError, OSError, TypeError, ValueError) as error:
            raise UserError(f"--model {self.model} cannot be loaded: {one_line(error)}") from None


def parse_arguments(given: Sequence[str]) -> dict[str, Any]:
    """Parse the values of a flag such as `--model_args`, as `lm_eval` does."""
    parser = argparse.ArgumentParser("mc2")
    parser.add_argument("arguments", nargs="*", action=MergeDictAction)
    return dict(parser.parse_args([text for text in given if text]).arguments or {})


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


class _Rehearsal(LM):  # type: ignore[misc]
    """Stands in front of a model, and lets no request through."""

    def __init__(self, lm: Any) -> None:
        super().__init__()
        self.lm, self.apply_chat_template = lm, lm.apply_chat_template

    tokenizer_name = ""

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
        model = flags.load()
        for plan, items in runs:
            with contextlib.suppress(_RehearsedError):
                cls(flags, output, _Rehearsal(model)).run(plan, items)
        with resuming(model, asdict(flags), output, is_trusted=flags.same_model) as stored:
            yield cls(flags, output, stored)

    def run(
        self,
        plan: Plan,
        items: Sequence[Item],
        answer: Answerer | None = None,
        signed: RunSpec | None = None,
        prompt_tokens: float | None = None,
    ) -> Outcome:
        """Run a plan on these of its items, which must be in its order.

        A method that is more than one prompt passes the `answer` to each request, and its own
        `signed` spec. The run is still recorded as the model's, so a report pairs it with others.
        """
        flags, is_chat = self.flags, self.flags.apply_chat_template
        self.output.mkdir(parents=True, exist_ok=True)  # fail before the long part
        redact, wanted = Redactor(for_files=True), {item.id for item in items}
        numbers = [number for number, item in enumerate(plan.items) if item.id in wanted]
        is_prefix = numbers[-1] == len(numbers) - 1
        results = lm_eval.simple_evaluate(
            _Answering(answer) if answer else self.model,
            redact(flags.model_args),
            tasks=[SelectingTask({"task": plan.name, "metadata": dict(flags.model_args)}, plan)],
            task_manager=TaskManager(include_defaults=False),
            num_fewshot=plan.spec.selection.shots,
            fewshot_random_seed=plan.spec.selection.seed,
            limit=len(numbers) if is_prefix else None,
            samples=None if is_prefix else {plan.name: numbers},
            gen_kwargs=dict(flags.gen_kwargs) or None,
            apply_chat_template=is_chat and not answer,
            fewshot_as_multiturn=flags.fewshot_as_multiturn,
            system_instruction=flags.system_instruction,
        )
        results["config"]["model"] = flags.model
        results["chat_template"] = self.model.lm.chat_template(True) if is_chat else None
        results["fewshot_as_multiturn"] = is_chat and flags.fewshot_as_multiturn
        results["system_instruction"] = flags.system_instruction
        if signed:
            results["configs"][plan.name]["metadata"]["mc2_signature"] = signature_of(signed)
        if prompt_tokens is not None:
            results["configs"][plan.name]["metadata"]["mc2_run"]["prompt_tokens"] = prompt_tokens
        samples = results.pop("samples")[plan.name]
        _redact_decoding(results, samples, flags.gen_kwargs, redact)
        path = save_run(self.output, settings.model_name(results, redact), results, samples)
        scores = {
            key.partition(",")[0]: score for key, score in results["results"][plan.name].items()
        }
        return Outcome({name: scores[name] for name in samples[0]["metrics"]}, samples, path)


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
