"""The task class: an adapter between lm-eval and a `Plan`."""

import functools
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import datasets
from lm_eval.api.instance import Instance
from lm_eval.api.metrics import mean
from lm_eval.api.model import CachingLM
from lm_eval.api.task import ConfigurableTask

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Item
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.primitives import RULES
from mc2_tasks.data.benchmarks.fresh import seed_name
from mc2_tasks.harness.backends.backend import Backend, evaluated_model
from mc2_tasks.harness.backends.chat import (
    MeasuringTemplate,
    Template,
    answer_turn,
    deliver_instruction,
    with_fixed_day,
)
from mc2_tasks.harness.backends.identity import require_own_cache
from mc2_tasks.harness.backends.reasoning import (
    require_finished_thoughts,
    require_no_thinking,
    thinking_in,
)
from mc2_tasks.harness.task import config as configs
from mc2_tasks.harness.task import likelihood, repeats
from mc2_tasks.harness.task.documents import Documents, SplitDocuments, TaskData
from mc2_tasks.harness.task.filters import grades_in
from mc2_tasks.harness.task.own_task import TaskLayout, task_source
from mc2_tasks.harness.task.sampler import NOTES, Document, SelectionSampler
from mc2_tasks.scoring.extraction import UNFINISHED, Rule
from mc2_tasks.scoring.scorer import FILTER, MAJORITY
from mc2_tasks.scoring.thinking import text_of, unopened_end
from mc2_tasks.tasks.grading import Grade
from mc2_tasks.tasks.notices import log_prompts, log_repeats, log_replies
from mc2_tasks.tasks.plan import Plan
from mc2_tasks.tasks.prompted import PromptedItem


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
        strategy = _plan.strategy if _plan else configs.take_strategy(config)
        plan = _plan or (configs.sibling_plan(config, split, strategy) if split else None)
        self._split = SplitDocuments(plan.source) if plan else None  # None for a user's own data
        self._is_likelihood = strategy.options.mode == "likelihood"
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
            source = replace(plan.source, layout=TaskLayout(self, self._split))
            self._plan = _plan or Plan(plan.name, source, plan.strategy)
        else:
            self._documents = data = TaskData(self, input_field, RULES[strategy.options.primitives])
            self._plan = Plan(self.config.task, task_source(self, data, strategy.options), strategy)
        self._tested: list[Item] | None = None
        self._prompted: list[PromptedItem] = []
        self._sizes: list[dict[str, int]] = []  # each prompt's, without any chat template
        self._requests: dict[str, Instance] = {}  # by the item's id
        self._notes: dict[int, dict[str, Any]] = {}  # for the sample log, by lm-eval's doc_id
        self._of_the_run: dict[str, str | None] = {}  # for the signature
        self._target_affixes = [("", "")]
        self._thinking_end = strategy.options.thinking_end
        self._unfinished = 0.0  # the share of replies that end inside thinking
        self._backend = Backend.of(self.config.metadata or {})
        self._backend.check(strategy.options)

    def plan(self, num_fewshot: int | None = None) -> Plan:
        """The plan under the seed and the number of shots, which lm-eval sets after loading."""
        shots = self.config.num_fewshot if num_fewshot is None else num_fewshot
        self._plan = self._plan.under(int(shots or 0), self.sampler.seed)
        return self._plan

    # What lm-eval calls, in the order in which it does.

    def download(self, *args: Any, **kwargs: Any) -> None:
        """Of a split, only the test set. The pool is the plan's, and loads when it is needed."""
        if self._split:
            self.dataset = {"test": datasets.Dataset.from_list(self._split.test_set())}
        else:
            super().download(*args, **kwargs)

    def fewshot_docs(self) -> list[Document]:
        """None: the base class would copy the whole split before anyone needs it."""
        return []

    def set_config(self, key: str, value: Any, update: bool = False) -> None:
        """Notes what `--gen_kwargs` sets, so that it wins over the settings for chat models."""
        if key == "generation_kwargs":
            self._set_by_user |= value.keys()
        super().set_config(key, value, update)

    def build_all_requests(self, **kwargs: Any) -> None:
        """Selects for all of this rank's items in one batch before the prompts are built."""
        self._prompted, self._sizes, self._notes, self._of_the_run = [], [], {}, {}
        plan = self.plan()
        model = evaluated_model() or getattr(kwargs.get("chat_template"), "__self__", None)
        self._backend = Backend.of(self.config.metadata or {}, model)
        template = self._adapt_to_backend(**kwargs)
        run = self.doc_iterator(limit=kwargs.get("limit"), samples=kwargs.get("samples"))
        self._tested = [self._documents.item_of(doc) for _, doc in run]
        log_repeats(plan.name, self._tested)
        plan.select(self._tested[kwargs.get("rank", 0) :: kwargs.get("world_size", 1)])
        # lm-eval's cache of requests knows nothing of options, seed or data. Ours is as fast.
        super().build_all_requests(**kwargs | {"cache_requests": False, "chat_template": template})

        log_prompts(plan.name, plan.source, plan.budget, self._prompted)
        firsts = [request for request in self.instances if request.idx == 0]
        self._require_right_score(model, is_chat=bool(template))
        for request, prompted, size in zip(firsts, self._prompted, self._sizes, strict=True):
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
        """Yields `samples` in the order given, which is how the evaluator labels them.

        Once the requests are built, each document has our notes, and so they reach the sample log.
        """
        numbers = range(len(self.eval_docs))
        if samples and (strays := [number for number in samples if number not in numbers]):
            raise UserError(f"--samples: {self.config.task} has 0 to {numbers[-1]}, not {strays}.")
        for place, number in list(enumerate(samples or numbers[: limit or None]))[rank::world_size]:
            doc = self.eval_docs[number]
            yield place, {**doc, NOTES: self._notes[place]} if place in self._notes else doc

    def fewshot_context(self, doc: Document, num_fewshot: int, **flags: Any) -> Any:
        """The document's prompt, with `num_fewshot` demonstrations for each of its primitives."""
        if template := flags.get("chat_template"):
            template = flags["chat_template"] = MeasuringTemplate(template)
        render = functools.partial(TaskLayout(self, self._documents).text, **flags)
        self._prompted.append(self.plan(num_fewshot).prompt(self._documents.item_of(doc), render))
        self._sizes.append({"characters": template.characters} if template else {})
        return self._prompted[-1].prompt

    def resolve_field(self, doc: Document, field: str | None = None) -> Any:
        """A split's instruction is the user's text, not a template."""
        return field if self._split else super().resolve_field(doc, field)

    def construct_requests(self, doc: Document, ctx: Any, **kwargs: Any) -> Any:
        """lm-eval's own `loglikelihood` request would have the bare gold."""
        if not self._is_likelihood:
            return repeats.seeded(super().construct_requests(doc, ctx, **kwargs), self._backend)
        gold = likelihood.gold_of(self, doc)
        return [
            Instance("loglikelihood", doc, (ctx, gold.join(affixes)), number, kwargs["metadata"])
            for number, affixes in enumerate(self._target_affixes)
        ]

    def apply_filters(self) -> None:
        """For a split, also notes each gold's new compounds and each reply's answer."""
        if self._is_likelihood:
            is_api = self._backend.is_api
            likelihood.require_probabilities(self.config.task, self.instances, is_api=is_api)
        self._instances = repeats.joined(self.instances)
        for one in self._prompted:  # only now, since reading a large pool's targets takes seconds
            self._notes[self._requests[one.item.id].doc_id] |= self._plan.novelty(one.item)
        if self._is_likelihood or not self._split:
            super().apply_filters()
            return
        for request in self.instances:
            # With several ranks, lm-eval pads the last request with further replies.
            request.resps = list(map(text_of, request.resps[: request.repeats]))
        is_hidden = not isinstance(self.instances[0].args[0], str)  # the template is the server's
        replies = [reply for request in self.instances for reply in request.resps]
        if is_hidden and not self._thinking_end and (end := unopened_end(replies)):
            self._thinking_end, self._of_the_run["thinking_end"] = end, digest(end)[:8]
        super().apply_filters()
        rules = []
        for request in self.instances:
            grades = grades_in(request.filtered_resps.get(FILTER, []))
            notes = [grade.answer.note() for grade in grades]
            for note, reply in zip(notes, request.resps if is_hidden else (), strict=False):
                # A chat API does not say that it cut a reply off, and may hide all of a thought.
                is_cut = not reply.strip() or self._backend.fills_room(reply, request)
                if is_cut and note["rule"] not in (Rule.START, Rule.CUT_OFF):
                    note["rule"] = Rule.TOO_LONG.value
            self._notes[request.doc_id]["answers"] = notes
            rules += [note["rule"] for note in notes]
        self._unfinished = sum(rule in UNFINISHED for rule in rules) / (len(rules) or 1)
        log_replies(self.config.task, rules)

    def aggregation(self) -> dict[str, Any]:
        """`repeats` can be set after the task is built, so its metric is not in the YAML."""
        return {**super().aggregation(), **({MAJORITY: mean} if self._has_vote else {})}

    def higher_is_better(self) -> dict[str, bool]:
        return {**super().higher_is_better(), **({MAJORITY: True} if self._has_vote else {})}

    def dump_config(self) -> dict[str, Any]:
        """The task's entry in the results, which lm-eval asks for last. It has the signature."""
        config, plan = super().dump_config(), self.plan()
        items = plan.items if self._tested is None else self._tested
        times = str(self.config.repeats) if self._has_vote else None
        # The model's arguments, API keys too, arrive as metadata. They stay out of our entry.
        config["metadata"] = {
            "version": self.VERSION,
            **plan.options.as_metadata(),
            **({"mc2_fresh_seed": seed_name(seed)} if (seed := plan.options.fresh_seed) else {}),
            "mc2_signature": plan.signature(items, **self._of_the_run, repeats=times).to_json(),
            "mc2_run": plan.facts(items) | {"unfinished": self._unfinished},
        }
        # lm-eval turns only top-level functions into text. The sampler and filters lie deeper.
        return dict(json.loads(json.dumps(config, default=configs.name_in_config)))

    @property
    def _has_vote(self) -> bool:
        return bool(self._split and self.config.repeats > 1)

    def _score(self, doc: Document, reply: str) -> Grade:
        item = self._documents.item_of(doc)
        thinking = thinking_in(self._backend, reply, self._requests[item.id], self._thinking_end)
        return self._plan.score(item, reply, thinking)

    def _adapt_to_backend(self, chat_template: Template | None = None, **run: Any) -> Any:
        """Check the backend and fit the requests to it. Returns the chat template to use."""
        options, backend, of_the_run = self._plan.options, self._backend, self._of_the_run
        backend.check(options, chat_template)
        if chat_template:
            chat_template, of_the_run["day"] = with_fixed_day(chat_template, backend.model)
        if self._is_likelihood:
            backend.require_echo()
            turn = answer_turn(chat_template, backend.model) if chat_template else None
            self._target_affixes = likelihood.target_affixes(self, turn, backend.model)
            if turn and turn.end != turn.end_of_past_turns:
                of_the_run["turn_end"] = re.sub(r"\W", "", turn.end)
        elif self.OUTPUT_TYPE == "generate_until":
            settings = self.config.generation_kwargs
            if self._split:
                is_chat = bool(run.get("apply_chat_template"))
                settings = backend.greedy_settings() | configs.generation_settings(
                    settings, self._set_by_user, self._plan.source, chat=is_chat
                )
            self.config.generation_kwargs = settings
            of_the_run["temperature"] = backend.forced_temperature(settings)
        if chat_template is None or not (self.config.description or run.get("system_instruction")):
            return chat_template
        template = deliver_instruction(chat_template, options.instruction_role)
        of_the_run["instruction_role"] = None if template is chat_template else "user"
        return template

    def _require_right_score(self, model: Any, *, is_chat: bool) -> None:
        """Refuse, before any request is sent, whatever would make the score wrong."""
        backend, name, requests = self._backend, self.config.task, self.instances
        prompt, has_room = requests[0].args[0], bool(self._set_by_user & set(configs.ROOM_NAMES))
        if fault := backend.start_token_fault(prompt):
            raise UserError(fault)
        if is_chat and isinstance(prompt, str):
            if self.OUTPUT_TYPE == "generate_until":
                require_finished_thoughts(backend, prompt, has_room=has_room)
            elif self._is_likelihood:
                require_no_thinking(backend, prompt)
        if self._split and not (self._is_likelihood or has_room):
            golds = [request.doc["target"] for request in requests]
            backend.require_room(name, golds, self.config.generation_kwargs["max_gen_toks"])
        backend.require_fit(name, requests)
        if isinstance(model, CachingLM):
            is_trusted = self._plan.options.same_model
            require_own_cache(model, backend, requests, is_chat=is_chat, is_trusted=is_trusted)
