"""This package's selectors inside LangChain's few-shot prompt templates."""

import json
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from mc2_tasks.core.errors import UserError, require_format
from mc2_tasks.core.examples import AnnotatedExample, Example
from mc2_tasks.core.primitives import collapse_whitespace
from mc2_tasks.selection.legacy import with_old_defaults
from mc2_tasks.selection.methods.plugins import OwnMethod
from mc2_tasks.selection.selector import Selector

try:
    from langchain_core.example_selectors import BaseExampleSelector
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "mc2_tasks.langchain needs the langchain extra. In your clone of mc2-tasks, run: "
        'pip install ".[langchain]"'
    ) from error

__all__ = ["ExampleSelector"]

PICKLE_FORMAT = 3  # format 1 is the object's attributes, with no number

Record = Mapping[str, Any]


class ExampleSelector(BaseExampleSelector):
    """Selects among dictionaries, and gives them back whole, in prompt order.

    Args:
        examples: The dictionaries to choose from.
        method: As for `Selector`, whose other keywords it takes too.
        input_key: The field that selection reads, of an example and of the prompt's variables.
        target_key: The field of an example's output. By default all its other fields count.
        where: A function of an example and the prompt's variables: True if it may be shown.
    """

    def __init__(
        self,
        examples: Iterable[Record | Example] = (),
        method: str | OwnMethod = "mc2",
        *,
        input_key: str = "input",
        target_key: str | None = None,
        where: Callable[[Record, Record], bool] | None = None,
        **options: Any,
    ) -> None:
        self._input_key, self._target_key, self._where = input_key, target_key, where
        self._method, self._options = method, options
        self._records: dict[Example, dict[str, Any]] = {}
        for key, record in map(self._entry, examples):
            self._records.setdefault(key, record)
        self._selector = Selector(self._records, method, **options)
        self._lock = threading.Lock()  # keeps the records and the selector's pool alike

    def __getstate__(self) -> object:
        keys = {"input_key": self._input_key, "target_key": self._target_key}
        keywords = {**keys, "where": self._where, **self._options}
        with self._lock:
            arguments = list(self._records.values()), self._method, keywords
        return {"format": PICKLE_FORMAT, "arguments": arguments}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "format" in state:
            require_format(state["format"], PICKLE_FORMAT)
            records, method, keywords = state["arguments"]
        else:
            records, method = state["_records"].values(), state["_method"]
            keywords = {"input_key": state["_input_key"], **state["_options"]}
        if state.get("format", 1) < 3:
            keywords = with_old_defaults(keywords)
        ExampleSelector.__init__(self, records, method, **keywords)

    def add_example(self, example: Record | Example) -> None:
        """Add an example to the pool. The next selection indexes it."""
        key, record = self._entry(example)
        with self._lock:
            self._records.setdefault(key, record)
            self._selector.add([key])

    def remove_example(self, example: Record | Example) -> None:
        """Remove the example that equals this one. Raises ValueError if there is none."""
        key, _ = self._entry(example)
        with self._lock:
            self._selector.remove([key])
            del self._records[key]

    def select_examples(self, input_variables: Record) -> list[dict[str, Any]]:
        """Choose the demonstrations for `input_variables[input_key]`."""
        text, where = self._input_of(input_variables), self._where

        def is_allowed(example: Example) -> bool:
            return where is None or where(self._records[example], input_variables)

        with self._lock:
            chosen = self._selector.select(text, where=None if where is None else is_allowed)
            return [dict(self._records[example]) for example in chosen.examples]

    def _entry(self, example: Record | Example) -> tuple[Example, dict[str, Any]]:
        record = dict(vars(example) if isinstance(example, Example) else example)
        text = self._input_of(record)
        others = [value for key, value in sorted(record.items()) if key != self._input_key]
        if self._target_key is None:
            target = others[0] if len(others) == 1 else json.dumps(others, default=str)
            return Example(text, str(target)), record
        if self._target_key not in record:
            raise UserError(f"an example has no {self._target_key!r} among {', '.join(record)}.")
        # The context tells apart examples that differ only in other fields, such as their tenant.
        whole = json.dumps(others, default=str)
        return AnnotatedExample(text, str(record[self._target_key]), whole), record

    def _input_of(self, record: Mapping[str, Any]) -> str:
        text = record.get(self._input_key)
        if not isinstance(text, str):
            raise UserError(
                f"there is no text under {self._input_key!r} among {', '.join(record)}. "
                "input_key names the field that selection reads."
            )
        return collapse_whitespace(text)
