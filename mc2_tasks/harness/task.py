"""The task class that gives any lm-eval task selected demonstrations and a signature."""

import functools
import json
from collections.abc import Iterator
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.task import ConfigurableTask

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Item
from mc2_tasks.core.options import METADATA_PREFIX, options_from_metadata
from mc2_tasks.harness import chat, likelihood
from mc2_tasks.harness.backend import Backend
from mc2_tasks.harness.sampler import NOTES, Document, SelectionSampler
from mc2_tasks.harness.sources import SiblingSource, TaskSource
from mc2_tasks.pipeline.plan import Plan
from mc2_tasks.pipeline.selection_file import PromptedItem
from mc2_tasks.pipeline.strategy import Strategy, find_method


class SelectingTask(ConfigurableTask):  # type: ignore[misc]
    """Name it as a task's `class`. It reads a few keys of its own from the YAML.

    `mc2_input_field` is the field that selection reads (`input` by default). `mc2_method` is a
    built-in method (`mc2` by default) or a `!function`. `mc2_parameters` are keywords for that
    function. `mc2_chunker` and `mc2_matcher` are `!function`s too. `mc2_split` takes the data,
    prompt and scoring from one of this package's splits.
    """

    sampler: SelectionSampler

    def __new__(cls, config: dict[str, Any] | None = None) -> "SelectingTask":
        base: type = cls
        return object.__new__(_with_benchmark(base) if "mc2_split" in (config or {}) else cls)

    def __init__(self, config: dict[str, Any]) -> None:
        config = {"num_fewshot": 1, **config}
        config.pop("class", None)
        input_field = config.pop("mc2_input_field", "input")
        self._strategy = _take_strategy(config)
        self._options = self._strategy.options
        self._is_likelihood = self._options.mode == "likelihood"
        if self._is_likelihood:
            config = likelihood.likelihood_config(config)
        config["fewshot_config"] = {**config.get("fewshot_config", {}), "sampler": SelectionSampler}
        super().__init__(config=config)
        self._source = self._make_source(input_field)
        self._source.filters = self._filters
        self._plans: dict[tuple[Budget, int | None], Plan] = {}
        self._tested: list[Item] | None = None
        self._prompted: list[PromptedItem] = []
        self._notes: dict[int, dict[str, Any]] = {}  # for the sample log, by lm-eval's doc_id
        self._of_the_run: dict[str, str | None] = {}  # for the signature
        self._backend = Backend.of(self.config.metadata or {})
        self._round_the_gold = "", ""
        if self._is_likelihood:
            self._backend.require_likelihoods(sends_messages=False)
        self.plan()  # so that a mistake in the options is named before any long work

    def plan(self, num_fewshot: int | None = None) -> Plan:
        """The plan under the seed and the number of shots, which lm-eval sets after loading."""
        shots = self.config.num_fewshot if num_fewshot is None else num_fewshot
        settings = Budget(int(shots or 0)), self.sampler.seed
        if settings not in self._plans:
            self._plans[settings] = Plan(self.config.task, self._source, self._strategy, *settings)
        return self._plans[settings]

    # What lm-eval calls.

    def fewshot_docs(self) -> list[Document]:
        """None: the base class would copy the whole split before anyone needs it."""
        return []

    def doc_iterator(
        self,
        *,
        rank: int = 0,
        limit: int | None = None,
        world_size: int = 1,
        samples: list[int] | None = None,
    ) -> Iterator[tuple[int, Document]]:
        """Yields `samples` in the order given, which is how the evaluator labels them.

        Once the requests are built, each document has our notes, and so they reach the sample log.
        """
        numbers = range(len(self.eval_docs))
        if samples and (strays := [number for number in samples if number not in numbers]):
            raise UserError(f"--samples: {self.config.task} has 0 to {numbers[-1]}, not {strays}.")
        for place, number in list(enumerate(samples or numbers[: limit or None]))[rank::world_size]:
            doc = self.eval_docs[number]
            yield place, {**doc, NOTES: self._notes[place]} if place in self._notes else doc

    def build_all_requests(self, **kwargs: Any) -> None:
        """Selects for all of this rank's items in one batch before the prompts are built."""
        self._prompted, self._notes, self._of_the_run = [], {}, {}
        template = self._meet_the_model(
            kwargs.get("chat_template"), kwargs.get("system_instruction")
        )
        run = self.doc_iterator(limit=kwargs.get("limit"), samples=kwargs.get("samples"))
        self._tested = [self._source.item_of(doc) for _, doc in run]
        self.plan().select(self._tested[kwargs.get("rank", 0) :: kwargs.get("world_size", 1)])
        # lm-eval's cache of requests knows nothing of options, seed or data. Ours is as fast.
        super().build_all_requests(**kwargs | {"cache_requests": False, "chat_template": template})

        self.plan().tell_of(self._prompted)
        firsts = [request for request in self.instances if request.idx == 0]
        self._backend.warn_of_cuts(self.config.task, firsts)
        for request, prompted in zip(firsts, self._prompted, strict=True):
            self._notes[request.doc_id] = prompted.notes()
            if "input" not in request.doc:
                self._notes[request.doc_id]["input"] = prompted.item.example.input
            if self._is_likelihood:
                self._notes[request.doc_id]["gold"] = likelihood.gold_of(self, request.doc)

    def fewshot_context(self, doc: Document, num_fewshot: int, **flags: Any) -> Any:
        """The document's prompt, with `num_fewshot` demonstrations for each of its primitives."""
        render = functools.partial(self._source.prompt, **flags)
        self._prompted.append(self.plan(num_fewshot).prompt(self._source.item_of(doc), render))
        return self._prompted[-1].prompt

    def construct_requests(self, doc: Document, ctx: Any, **kwargs: Any) -> Any:
        """lm-eval's own `loglikelihood` request would have the bare gold."""
        if not self._is_likelihood:
            return super().construct_requests(doc, ctx, **kwargs)
        continuation = likelihood.gold_of(self, doc).join(self._round_the_gold)
        return Instance("loglikelihood", doc, (ctx, continuation), 0, kwargs["metadata"])

    def dump_config(self) -> dict[str, Any]:
        """The task's entry in the results, which lm-eval asks for last. It has the signature."""
        config: dict[str, Any] = super().dump_config()
        items = self._source.items if self._tested is None else self._tested
        # The model's arguments, API keys too, arrive as metadata. They stay out of our entry.
        config["metadata"] = {
            "version": self.VERSION,
            **{METADATA_PREFIX + name: v for name, v in self._options.given.items()},
            "mc2_signature": self.plan().signature(items, **self._of_the_run).to_json(),
        }
        # lm-eval turns only top-level functions into text. The sampler and filters lie deeper.
        return dict(json.loads(json.dumps(config, default=name_in_config)))

    def _meet_the_model(
        self, template: chat.Template | None, system_instruction: str | None
    ) -> chat.Template | None:
        """Check and adapt to the backend before any long work. Gives the chat template to use."""
        self._backend = Backend.of(self.config.metadata or {}, template)
        if is_remote := template is not None and chat.sends_messages(template):
            self._backend.require_messages()
        if self._is_likelihood:
            self._backend.require_likelihoods(sends_messages=is_remote)
            self._round_the_gold = likelihood.round_the_gold(self, template)
        elif self._options.thinking_end:
            self._backend.require_whole_replies()
        if template is None or not (self.config.description or system_instruction):
            return template
        if self._options.instruction_role == "system":
            if chat.delivers_system_message(template):
                return template
            warn_once(
                "the chat template takes no system message, so the instruction goes at the start "
                "of the first user message"
            )
        self._of_the_run["instruction_role"] = "user"
        return chat.without_system_role(template)

    def _make_source(self, input_field: str) -> TaskSource | SiblingSource:
        if self._options.relabel != "none":
            raise UserError(f"{self.config.task} cannot be relabelled: only our own splits can.")
        if self._options.prompt != "plain":
            raise UserError(f"{self.config.task} has no grammar to give steps for mc2_prompt.")
        return TaskSource(self, input_field)


def _take_strategy(config: dict[str, Any]) -> Strategy:
    """Removes our keys from the configuration, since lm-eval would refuse them."""
    parameters = config.pop("mc2_parameters", None) or {}
    if not isinstance(parameters, dict):
        raise UserError(f"{config['task']}: mc2_parameters must map names to values.")
    method = find_method(config.pop("mc2_method", "mc2"), parameters)
    chunker, matcher = (
        config.pop(key) if callable(config.get(key)) else None
        for key in ("mc2_chunker", "mc2_matcher")
    )
    if misplaced := [key for key in config if key.startswith(METADATA_PREFIX)]:
        raise UserError(
            f"{config['task']}: {misplaced[0]} is not mc2_input_field, mc2_method, "
            "mc2_parameters, mc2_split or a !function for mc2_chunker or mc2_matcher. "
            "Options go under `metadata`."
        )
    options = options_from_metadata(config.get("metadata") or {})
    return Strategy(method, options, chunker, matcher)


def name_in_config(value: object) -> str:
    """A function or class by its name, without the path or address that `str` would give."""
    return str(getattr(value, "__qualname__", value))


@functools.cache
def _with_benchmark(cls: type[SelectingTask]) -> type[SelectingTask]:
    """`cls`, which may be a user's subclass, with a split's data and scoring beneath it."""
    from mc2_tasks.harness.benchmark_task import BenchmarkTask

    if cls is SelectingTask:
        return BenchmarkTask
    return cls if issubclass(cls, BenchmarkTask) else type(cls.__name__, (cls, BenchmarkTask), {})
