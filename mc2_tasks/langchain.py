"""This package's selectors inside LangChain's few-shot prompt templates."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example
from mc2_tasks.core.primitives import collapse_whitespace
from mc2_tasks.pipeline.selector import Selector
from mc2_tasks.selection.plugins import OwnMethod

try:
    from langchain_core.example_selectors import BaseExampleSelector
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "mc2_tasks.langchain needs the langchain extra. In your clone of mc2-tasks, run: "
        'pip install ".[langchain]"'
    ) from error

__all__ = ["ExampleSelector"]


class ExampleSelector(BaseExampleSelector):
    """Selects among dictionaries by their `input_key`, and gives them back whole, in prompt order.

    `method` and `options` are those of `Selector`. An example's other fields count as its target.
    """

    def __init__(
        self,
        examples: Iterable[Mapping[str, Any] | Example] = (),
        method: str | OwnMethod = "mc2",
        *,
        input_key: str = "input",
        **options: Any,
    ) -> None:
        self._input_key, self._method, self._options = input_key, method, options
        self._records: dict[Example, dict[str, Any]] = {}
        for example in examples:
            self.add_example(example)
        self._built = len(self._records), Selector(self._records, method, **options)

    def add_example(self, example: Mapping[str, Any] | Example) -> None:
        """The next selection indexes the examples again. Cached vectors are not encoded again."""
        record = dict(vars(example) if isinstance(example, Example) else example)
        others = [value for key, value in sorted(record.items()) if key != self._input_key]
        target = others[0] if len(others) == 1 else json.dumps(others, default=str)
        self._records.setdefault(Example(self._input_of(record), str(target)), record)

    def select_examples(self, input_variables: Mapping[str, Any]) -> list[dict[str, Any]]:
        """The demonstrations for `input_variables[input_key]`."""
        size, selector = self._built
        if size != len(self._records):
            examples = list(self._records)
            selector = Selector(examples, self._method, **self._options)
            self._built = len(examples), selector
        chosen = selector.select(self._input_of(input_variables)).examples
        return [dict(self._records[example]) for example in chosen]

    def _input_of(self, record: Mapping[str, Any]) -> str:
        if not isinstance(text := record.get(self._input_key), str):
            raise UserError(
                f"there is no text under {self._input_key!r} among {', '.join(record)}. "
                "input_key names the field that selection reads."
            )
        return collapse_whitespace(text)
