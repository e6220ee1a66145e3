"""The task class: an adapter between lm-eval and a `Plan`."""

import functools
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.metrics import mean
from lm_eval.api.task import ConfigurableTask

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Item, example_from
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.options import as_metadata, unusual_options
from mc2_tasks.core.primitives import RULES
from mc2_tasks.core.signature import signature_of
from mc2_tasks.data.benchmarks.fresh import seed_name
from mc2_tasks.harness.backends.backend import Backend, evaluated_model
from mc2_tasks.harness.backends.chat import (
    MeasuringTemplate,
)
from mc2_tasks.harness.backends.reasoning import (
    thinking_in,
)
from mc2_tasks.harness.task import config as configs
from mc2_tasks.harness.task import likelihood, repeats, replies
from mc2_tasks.harness.task.documents import NOTES, Document, Documents, SplitDocuments, TaskData
from mc2_tasks.harness.task.fitting import Fitting
from mc2_tasks.harness.task.own_task import TaskLayout, task_source
from mc2_tasks.harness.task.sampler import SelectionSampler
from mc2_tasks.prompts.tools import TOOLS
from mc2_tasks.results.completions import Completion, summary
from mc2_tasks.results.replay import prepared
from mc2_tasks.scoring.extraction import UNFINISHED
from mc2_tasks.scoring.scorer import MAJORITY, Grade
from mc2_tasks.scoring.thinking import unopened_end
from mc2_tasks.tasks.notices import log_prompts, log_repeats, log_replies
from mc2_tasks.tasks.plan import Plan


class SelectingTask(ConfigurableTask):  # type: ignore[misc]
    """Name it as a task's `class`. It reads a few keys of its own from the YAML.

    `mc2_input_field` is the field that selection reads (`input` by default). `mc2_method` is a
    built-in method (`mc2` by default) or a `!function`. `mc2_parameters` are keywords for that
    function. `mc2_chunker` and `mc2_matcher` are `!function`s too. `mc2_split` takes the data,
    prompt and scoring from one of this package's splits.
    """

    sampler: SelectionSampler

    def __init__(self, config: dict[str, Any], _plan: Plan | None = None) -> None:
        config = {"num_fewshot": 1, **config}
        config.pop("class", None)
        input_field, split = config.pop("mc2_input_field", "input"), config.pop("mc2_split", None)
        spec, plugins, given = (
            (_plan.spec, _plan.plugins, {}) if _plan else configs.take_spec(config, split or "")
        )
        plan = _plan or (configs.sibling_plan(config, spec, plugins) if split else None)
        self._split = SplitDocuments(plan.source) if plan else None  # None for a user's own data
        self._is_likelihood = spec.test.mode == "likelihood"
        # A YAML's stops are taken to be for base models: only --gen_kwargs sets a chat model's.
        self._set_by_user = config.get("generation_kwargs", {}).keys() - {"until"}
        if plan:
            # A function, since lm-eval's deep copy of the config would copy a method's task.
            config = configs.split_config(config, plan, lambda *given: self._score(*given))
            config["generation_kwargs"] = configs.generation_settings(
                config["generation_kwargs"], self._set_by_user, plan.source, chat=False
            )
        if self._is_likelihood:
            config = likelihood.likelihood_config(config)
        config["fewshot_config"] = {**config.get("fewshot_config", {}), "sampler": SelectionSampler}
        super().__init__(config=config)

        self._documents: Documents
        if plan and self._split:
            self._documents, self.VERSION = self._split, int(plan.source.tested["version"])
            plan = replace(plan, source=replace(plan.source, layout=TaskLayout(self, self._split)))
        else:
            self._documents = data = TaskData(self, input_field, RULES[spec.pool.primitives])
            spec = spec.with_values(split=self.config.task)
            plan = Plan(self.config.task, spec, task_source(self, data, spec), plugins)
        self.sampler.attach(_plan or prepared(plan, given), self._documents)
        self._tested: list[Item] | None = None
        self._sizes: list[dict[str, int]] = []  # each prompt's, without any chat template
        self._requests: dict[str, Instance] = {}  # by the item's id
        self._notes: dict[int, dict[str, Any]] = {}  # for the sample log, by lm-eval's doc_id
        self._thinking_end = spec.decoding.thinking_end
        self._of_the_replies: dict[str, Any] = {}  # for the results
        self._fitting = self._fit_to(None)
        self._fitting.backend.check(spec)

    def plan(self, num_fewshot: int | None = None) -> Plan:
        """Give the plan under the seed and the number of shots, which lm-eval sets late."""
        shots = self.config.num_fewshot if num_fewshot is None else num_fewshot
        return self.sampler.plan(int(shots or 0))

    # What lm-eval calls, in the order in which it does.

    def download(self, *args: Any, **kwargs: Any) -> None:
        """Of a split, only the test set. The pool is the plan's, and loads when it is needed."""
        if self._split:
            self.dataset = {
                "test": self._split.test_set(is_processed=bool(self.config.process_docs))
            }
        else:
            super().download(*args, **kwargs)

    def fewshot_docs(self) -> list[Document]:
        """None: the base class would copy the whole split before anyone needs it."""
        return []

    def set_config(self, key: str, value: Any, update: bool = False) -> None:
        """Record what `--gen_kwargs` sets, so that it wins over the settings for chat models."""
        if key == "generation_kwargs":
            self._set_by_user |= value.keys()
        super().set_config(key, value, update)

    def build_all_requests(self, **kwargs: Any) -> None:
        """Select for all of this rank's items in one batch, and then build the prompts."""
        self.sampler.sampled, self._sizes, self._notes = [], [], {}
        plan = self.plan()
        model = evaluated_model() or getattr(kwargs.get("chat_template"), "__self__", None)
        self._fitting = self._fit_to(model)
        template = self._fitting.adapt(**kwargs)
        run = self.doc_iterator(limit=kwargs.get("limit"), samples=kwargs.get("samples"))
        self._tested = [self._documents.item_of(doc) for _, doc in run]
        log_repeats(plan.name, self._tested)
        plan.select(self._tested[kwargs.get("rank", 0) :: kwargs.get("world_size", 1)])
        # lm-eval's cache of requests knows nothing of options, seed or data. Ours is as fast.
        super().build_all_requests(**kwargs | {"cache_requests": False, "chat_template": template})

        log_prompts(plan.name, plan.source, plan.budget, self.sampler.sampled)
        firsts = [request for request in self.instances if request.idx == 0]
        self._fitting.require_right_score(self.instances, model, is_chat=bool(template))
        for request, prompted, size in zip(firsts, self.sampler.sampled, self._sizes, strict=True):
            self._requests[prompted.item.id] = request
            notes = self._notes[request.doc_id] = prompted.notes() | size
            if not self._split:
                notes |= {"id": prompted.item.id, "input": prompted.item.example.input}
            if self._is_likelihood:
                notes["gold"] = likelihood.gold_of(self, request.doc)

    def doc_iterator(
        self,
        *,
        rank: int = 0,
        limit: int | None = None,
        world_size: int = 1,
        samples: list[int] | None = None,
    ) -> Iterator[tuple[int, Document]]:
        """Yield `samples` in the order given, which is how the evaluator labels them.

        Once the requests are built, each document has our notes, and so they reach the sample log.
        """
        numbers = range(len(self.eval_docs))
        if samples and (strays := [number for number in samples if number not in numbers]):
            raise UserError(f"--samples: {self.config.task} has 0 to {numbers[-1]}, not {strays}.")
        for place, number in list(enumerate(samples or numbers[: limit or None]))[rank::world_size]:
            doc = self.eval_docs[number]
            yield place, {**doc, NOTES: self._notes[place]} if place in self._notes else doc

    def fewshot_context(self, doc: Document, num_fewshot: int, **flags: Any) -> Any:
        """Make a document's prompt, with `num_fewshot` demonstrations for each of its primitives.

        The base class would not tell the sampler the document.
        """
        template = flags.get("chat_template") and MeasuringTemplate(flags["chat_template"])
        layout, flags = TaskLayout(self, self._documents), flags | {"chat_template": template}
        shown = self.sampler.sample(num_fewshot, doc, functools.partial(layout.text, **flags))
        prompted = self.sampler.sampled[-1]
        prompt = layout.assemble(shown, prompted.as_shown(prompted.item.example), **flags)
        self._sizes.append({"characters": template.characters} if template else {})
        return prompt

    def resolve_field(self, doc: Document, field: str | None = None) -> Any:
        """Give a split's document its own heading, as text. lm-eval would read it as a template."""
        if not self._split:
            return super().resolve_field(doc, field)
        is_heading = field == self.config.description
        return self._fitting.form.heading(example_from(doc)) if is_heading else field

    def construct_requests(self, doc: Document, ctx: Any, **kwargs: Any) -> Any:
        """lm-eval's own `loglikelihood` request would have the bare gold."""
        if not self._is_likelihood:
            request = super().construct_requests(doc, ctx, **kwargs)
            if self._fitting.form.sends_tools and doc.get("tools"):
                request.args[1][TOOLS] = doc["tools"]
            return repeats.seeded(request, self._fitting.backend)
        gold = likelihood.gold_of(self, doc)
        return [
            Instance("loglikelihood", doc, (ctx, gold.join(affixes)), number, kwargs["metadata"])
            for number, affixes in enumerate(self._fitting.target_affixes)
        ]

    def apply_filters(self) -> None:
        """For a split, also notes each gold's new compounds and each reply's answer."""
        if self._is_likelihood:
            is_api = self._fitting.backend.is_api
            likelihood.require_probabilities(self.config.task, self.instances, is_api=is_api)
        self._instances = repeats.joined(self.instances)
        for item in (prompted.item for prompted in self.sampler.sampled):
            # Only now, since reading a large pool's targets takes seconds.
            self._notes[self._requests[item.id].doc_id] |= self.plan().novelty(item)
        completions = [replies.completions_of(request) for request in self.instances]
        for request, own in zip(self.instances, completions, strict=True):
            self._notes[request.doc_id] |= replies.completion_notes(own)
        self._of_the_replies = self._sum_up(list(itertools.chain(*completions)))
        if self._is_likelihood or not self._split:
            super().apply_filters()
            return
        for request in self.instances:
            request.resps = replies.texts_of(request)
        if not (isinstance(self.instances[0].args[0], str) or self._thinking_end):
            # The template is the server's, and may have opened the thinking.
            end = unopened_end([reply for request in self.instances for reply in request.resps])
            self._thinking_end, self._fitting.signed["thinking_end"] = end, end and digest(end)[:8]
        super().apply_filters()
        rules = []
        for request, own in zip(self.instances, completions, strict=True):
            notes = replies.answer_notes(request, own, self._fitting.backend)
            self._notes[request.doc_id]["answers"] = notes
            rules += [note["rule"] for note in notes]
        self._of_the_replies["unfinished"] = (
            sum(rule in UNFINISHED for rule in rules) / len(rules) if rules else 0.0
        )
        log_replies(self.config.task, rules, is_zero_shot=self.plan().budget.is_zero_shot)

    def aggregation(self) -> dict[str, Any]:
        """`repeats` can be set after the task is built, so its metric is not in the YAML."""
        return {**super().aggregation(), **({MAJORITY: mean} if self._has_vote else {})}

    def higher_is_better(self) -> dict[str, bool]:
        return {**super().higher_is_better(), **({MAJORITY: True} if self._has_vote else {})}

    def dump_config(self) -> dict[str, Any]:
        """Make the task's entry in the results, with the signature. lm-eval asks for it last."""
        config, plan = super().dump_config(), self.plan()
        items = plan.items if self._tested is None else self._tested
        times = str(self.config.repeats) if self._has_vote else None
        seed = plan.spec.test.fresh_seed
        # The model's arguments, API keys too, arrive as metadata. They stay out of our entry.
        config["metadata"] = {
            "version": self.VERSION,
            **as_metadata(unusual_options(plan.spec)),
            **({"mc2_fresh_seed": seed_name(seed)} if seed else {}),
            "mc2_signature": signature_of(
                plan.signed(items, **self._fitting.signed, repeats=times)
            ),
            "mc2_run": plan.facts(items) | {"unfinished": 0.0} | self._of_the_replies,
        }
        # lm-eval turns only top-level functions into text. The sampler and filters lie deeper.
        return dict(json.loads(json.dumps(config, default=configs.name_in_config)))

    @property
    def _has_vote(self) -> bool:
        return bool(self._split and self.config.repeats > 1)

    def _score(self, doc: Document, reply: str) -> Grade:
        item = self._documents.item_of(doc)
        thinking = thinking_in(
            self._fitting.backend, reply, self._requests[item.id], self._thinking_end
        )
        return self.plan().score(item, reply, thinking)

    def _sum_up(self, completions: Sequence[Completion]) -> dict[str, Any]:
        """Sum up what our own backend said of the replies, and sign a run that was not greedy."""
        if not completions:
            return {}
        facts = summary(completions)
        if any("temperature" not in sent for sent in facts["sent"]):
            self._fitting.signed["temperature"] = "default"
        if facts["refused"]:
            warn_once(
                f"{self.config.task}: the service refused {facts['refused']} items, which score 0"
            )
        return facts

    def _fit_to(self, model: Any) -> Fitting:
        backend = Backend.of(self.config.metadata or {}, model)
        return Fitting(self, self.plan(), backend, self._set_by_user, bool(self._split))
