"""An lm-eval task as a plan's source. The task lays out the prompts and scores the replies."""

import abc
import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

from lm_eval.api.filter import FilterEnsemble
from lm_eval.api.instance import Instance
from lm_eval.api.task import ConfigurableTask

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import (
    AnnotatedExample,
    Example,
    Item,
    filled_fields,
    make_items,
    shown_fields,
)
from mc2_tasks.core.options import Options
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.primitives import PrimitiveRule, collapse_whitespace, find_primitives
from mc2_tasks.core.query import make_query
from mc2_tasks.core.signature import SELECTION_VERSION
from mc2_tasks.harness.filters import Reply
from mc2_tasks.harness.sampler import Document
from mc2_tasks.pipeline.source import SplitSource, Steps
from mc2_tasks.prompting.format import Messages
from mc2_tasks.prompting.relabelling import Relabelling
from mc2_tasks.scoring.thinking import Thinking


class _ThroughTask(abc.ABC):
    """Prompts and scores by the task's own configuration, which a user's YAML may have changed."""

    task: ConfigurableTask
    filters: Sequence[FilterEnsemble]

    @abc.abstractmethod
    def item_of(self, doc: Document) -> Item:
        """The item that a test document stands for."""

    @abc.abstractmethod
    def document_of(self, example: Example) -> Document:
        """The other way round, for demonstrations too."""

    def reply(self, item: Item, text: str) -> str:
        """A reply to an item, as the task's filter takes it."""
        return text

    def prompt(self, demonstrations: Sequence[Example], query: Example, **flags: Any) -> Any:
        """`flags` are those of lm-eval's `fewshot_context`, such as a chat template."""
        doc = self.document_of(query)
        self.task.sampler.chosen = [self.document_of(example) for example in demonstrations]
        flags.setdefault("gen_prefix", self.task.doc_to_prefix(doc))
        return ConfigurableTask.fewshot_context(
            self.task, doc, num_fewshot=len(demonstrations), **flags
        )

    def messages(self, demonstrations: Sequence[Example], query: Example) -> Messages:
        """With a pair of turns for each demonstration."""
        flags = {"apply_chat_template": True, "fewshot_as_multiturn": True}
        return list(self.prompt(demonstrations, query, chat_template=lambda m, **_: m, **flags))

    def score(self, items: Sequence[Item], replies: Sequence[str | None]) -> dict[str, float]:
        """Under the task's first filter."""
        if self.task.OUTPUT_TYPE != "generate_until":
            raise UserError(f"{self.task.config.task} is not a generation task: it has no replies.")
        answered = [
            Instance(
                "generate_until",
                self.document_of(item.example),
                (),
                0,
                resps=[self.reply(item, reply or "")],
            )
            for item, reply in zip(items, replies, strict=True)
        ]
        self.filters[0].apply(answered)
        scores = [
            self.task.process_results(one.doc, list(one.filtered_resps.values()))
            for one in answered
        ]
        aggregate = self.task.aggregation()
        return {name: aggregate[name]([one[name] for one in scores]) for name in scores[0]}


class TaskSource(_ThroughTask):
    """A user's own task, with its own data."""

    def __init__(self, task: ConfigurableTask, input_field: str) -> None:
        self.task, self._input_field = task, input_field
        self._documents: dict[Example, Document] = {}
        self.rule: PrimitiveRule = find_primitives
        self.options_read: set[str] = set()
        self.caution = ""
        self.steps: Steps | None = None
        self.relabelling: Relabelling | None = None
        self.tested: Mapping[str, str] = {
            "version": f"{SELECTION_VERSION}+{task.VERSION}",
            "split": task.config.task,
        }
        for number, doc in enumerate(task.eval_docs):
            make_query(self._input_of(doc), self.rule, f"{task.config.task}: item {number}")

    @functools.cached_property
    def items(self) -> Sequence[Item]:
        return make_items(map(self._example_of, self.task.eval_docs))

    @functools.cached_property
    def pool(self) -> Pool:
        return Pool(map(self._example_of, ConfigurableTask.fewshot_docs(self.task)))

    def describe(self, budget: Budget) -> dict[str, str | None]:
        return {}

    def room(self, *, chat: bool) -> int:
        if self.task.OUTPUT_TYPE == "multiple_choice":  # no token is shorter than a byte
            choices = (one for doc in self.task.eval_docs for one in self.task.doc_to_choice(doc))
            return 1 + max(len(choice.encode()) for choice in choices)
        return int((self.task.config.generation_kwargs or {}).get("max_gen_toks", 256))

    def query_for(self, text: str) -> Example:
        blank = {k: "" if isinstance(v, str) else v for k, v in self.task.eval_docs[0].items()}
        return self._example_of(blank | {self._input_field: text})

    def item_of(self, doc: Document) -> Item:
        return make_items([self._example_of(doc)])[0]

    def document_of(self, example: Example) -> Document:
        return self._documents[example]

    def _example_of(self, doc: Document) -> Example:
        target, shown = self.task.doc_to_target(doc), self.task.doc_to_text(doc)
        if self.task.OUTPUT_TYPE == "multiple_choice":
            choices = self.task.doc_to_choice(doc)
            # The choices are part of an item, whether or not its prompt lists them.
            shown = f"{shown}\n{json.dumps(choices, ensure_ascii=False)}"
            target = choices[target] if isinstance(target, int) else target
        example = AnnotatedExample(self._input_of(doc), str(target), context=str(shown))
        self._documents[example] = doc
        return example

    def _input_of(self, doc: Document) -> str:
        if not isinstance(text := doc.get(self._input_field), str):
            raise UserError(
                f"{self.task.config.task}: a document has no text in the field "
                f"{self._input_field!r}. Set mc2_input_field to one of: {', '.join(doc)}."
            )
        return collapse_whitespace(text)


class SiblingSource(_ThroughTask, SplitSource):
    """One of this package's splits, in a task. `layout` names what its YAML changes in prompts."""

    def __init__(
        self, task: ConfigurableTask, split: str, options: Options, layout: str | None
    ) -> None:
        super().__init__(split, options)
        self.task, self._layout = task, layout

    def describe(self, budget: Budget) -> dict[str, str | None]:
        return {**super().describe(budget), "layout": self._layout}

    def reply(self, item: Item, text: str, thinking: Thinking | None = None) -> str:
        reply = Reply(text)
        reply.answer = self.read(item, text, thinking)
        return reply

    def documents(self) -> list[Document]:
        """The test set, as lm-eval is given it."""
        return list(map(self._test_document, self.items))

    def _test_document(self, item: Item) -> Document:
        if self.relabelling is None:
            return {"id": item.id, **self.document_of(item.example)}
        shown = self.document_of(self.relabelling.of(item)(item.example))
        return {"id": item.id, **shown, "plain": shown_fields(item.example)}

    def item_of(self, doc: Document) -> Item:
        doc = doc | doc.get("plain", {})
        fields = (doc.get(name, "") for name in ("input", "target", "context", "case"))
        return Item(doc.get("id", ""), AnnotatedExample(*fields))

    def document_of(self, example: Example) -> Document:
        return {"input": example.input, "target": example.target, **filled_fields(example)}
