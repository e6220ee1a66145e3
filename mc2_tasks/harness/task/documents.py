"""Converts between our items and examples and lm-eval's documents."""

import functools
import json
from collections.abc import Sequence
from typing import Any, Protocol

import datasets
from lm_eval.api.task import ConfigurableTask

from mc2_tasks.core import examples
from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import AnnotatedExample, Example, Item, make_items
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.primitives import PrimitiveRule, collapse_whitespace, find_characters
from mc2_tasks.core.query import make_query
from mc2_tasks.prompts.format import question
from mc2_tasks.tasks.source import Source

Document = dict[str, Any]
NOTES = "mc2"  # the field of a logged document that says how its item was prompted and read


def doc_to_text(doc: Document) -> str:
    """Give a document's question. A template would be compiled anew for each use."""
    return question(AnnotatedExample(doc["input"], "", doc.get("context", "")))


class Documents(Protocol):
    """The conversion in both directions."""

    def item_of(self, doc: Document) -> Item: ...

    def document_of(self, example: Example) -> Document: ...


class SplitDocuments:
    """The documents of one of this package's splits."""

    def __init__(self, source: Source) -> None:
        self._relabelling, self._items = source.relabelling, source.data.items
        self._are_drawn = source.brings_demonstrations
        self._by_id: dict[str, Item] = {}

    def test_set(self, *, is_processed: bool) -> datasets.Dataset:
        """Make the documents. Items that take time to draw are drawn only when they are read."""
        if is_processed or not self._are_drawn:
            documents = list(map(self._document, self._items))
            # A table has only the columns of its first row.
            blank = {name: type(value)() for doc in documents for name, value in doc.items()}
            return datasets.Dataset.from_list([blank | document for document in documents])
        names = list(self._document(self._items[0]))

        def draw(batch: dict[str, list[int]]) -> dict[str, list[Any]]:
            documents = [self._document(self._items[number]) for number in batch["id"]]
            return {name: [document[name] for document in documents] for name in names}

        numbers = datasets.Dataset.from_dict(dict.fromkeys(names, range(len(self._items))))
        numbers.set_transform(draw)
        return numbers

    def _document(self, item: Item) -> Document:
        """Make an item's document. A relabelled one has its text before renaming under `plain`."""
        shown, plain = item.example, {}
        if self._relabelling:
            shown = self._relabelling.of(item)(item.example)
            plain = {"plain": examples.shown_fields(item.example)}
        self._by_id[item.id] = item
        return {"id": item.id, **self.document_of(shown), **plain}

    def item_of(self, doc: Document) -> Item:
        """From the document's own text, which a YAML's `process_docs` may have changed."""
        doc, loaded = doc | doc.get("plain", {}), self._by_id.get(doc.get("id", ""))
        own = loaded.demonstrations if loaded else None
        return Item(doc.get("id", ""), examples.example_from(doc), own)

    def document_of(self, example: Example) -> Document:
        return {"input": example.input, "target": example.target, **examples.filled_fields(example)}


class TaskData:
    """The items and pool of a user's own task. An example's context is its text in the prompt."""

    benchmark, origin, is_users = None, None, True

    def __init__(self, task: ConfigurableTask, input_field: str, rule: PrimitiveRule) -> None:
        self._task, self._input_field = task, input_field
        self._documents: dict[Example, Document] = {}
        self.unseen_compounds: dict[str, list[str]] = {}
        self.rule = rule
        for number, doc in enumerate(task.eval_docs):
            make_query(self._input_of(doc), self.rule, f"{task.config.task}: item {number}")

    @functools.cached_property
    def items(self) -> Sequence[Item]:
        return make_items(map(self._example_of, self._task.eval_docs))

    @functools.cached_property
    def pool(self) -> Pool:
        return Pool(map(self._example_of, ConfigurableTask.fewshot_docs(self._task)), self.rule)

    def describe(self, budget: Budget) -> dict[str, str | None]:
        return {"primitives": "characters" if self.rule is find_characters else None}

    def item_for(self, text: str) -> Item:
        blank = {k: "" if isinstance(v, str) else v for k, v in self._task.eval_docs[0].items()}
        return self.item_of(blank | {self._input_field: text})

    def item_of(self, doc: Document) -> Item:
        return make_items([self._example_of(doc)])[0]

    def document_of(self, example: Example) -> Document:
        return self._documents[example]

    def _example_of(self, doc: Document) -> Example:
        target, shown = self._task.doc_to_target(doc), self._task.doc_to_text(doc)
        if self._task.OUTPUT_TYPE == "multiple_choice":
            choices = self._task.doc_to_choice(doc)
            # The choices are part of an item, whether or not its prompt lists them.
            shown = f"{shown}\n{json.dumps(choices, ensure_ascii=False)}"
            target = choices[target] if isinstance(target, int) else target
        example = AnnotatedExample(self._input_of(doc), str(target), context=str(shown))
        self._documents[example] = doc
        return example

    def _input_of(self, doc: Document) -> str:
        text = doc.get(self._input_field)
        if not isinstance(text, str):
            raise UserError(
                f"{self._task.config.task}: a document has no text in the field "
                f"{self._input_field!r}. Set mc2_input_field to one of: {', '.join(doc)}."
            )
        return collapse_whitespace(text)
