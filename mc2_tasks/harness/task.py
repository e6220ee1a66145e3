"""The task class that gives any generation task MC²'s demonstrations and a signature."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

from lm_eval.api.task import ConfigurableTask

from mc2_tasks.benchmarks.split import Row
from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.options import METADATA_PREFIX, options_from_metadata
from mc2_tasks.core.pool import Example, Pool, fingerprint, in_standard_order
from mc2_tasks.core.primitives import PrimitiveRule, collapse_whitespace, find_primitives
from mc2_tasks.core.signature import TASK_VERSION, Signature
from mc2_tasks.harness.sampler import Document, SelectionSampler
from mc2_tasks.pipeline.coverage import uncovered
from mc2_tasks.pipeline.engine import Engine, Selection, check_rules, find_method, options_read
from mc2_tasks.pipeline.replay import Replay
from mc2_tasks.pipeline.selection_file import SelectedItem
from mc2_tasks.selection.job import make_query


class SelectingTask(ConfigurableTask):  # type: ignore[misc]
    """Name it as a task's `class`. It reads three keys of its own from the YAML.

    `mc2_input_field` is the field that selection reads (`input` by default). `mc2_method` is a
    built-in method (`mc2` by default) or a `!function`. `mc2_split` takes the data, prompt and
    scoring from one of this package's splits.
    """

    sampler: SelectionSampler
    _rule: PrimitiveRule = staticmethod(find_primitives)

    def __new__(cls, config: dict[str, Any] | None = None) -> "SelectingTask":
        from mc2_tasks.harness.benchmark_task import BenchmarkTask

        is_ours = cls is SelectingTask and "mc2_split" in (config or {})
        return object.__new__(BenchmarkTask if is_ours else cls)

    def __init__(self, config: dict[str, Any]) -> None:
        config = {"num_fewshot": 1, **config}
        config.pop("class", None)
        self._input_field = config.pop("mc2_input_field", "input")
        self._method = find_method(config.pop("mc2_method", "mc2"))
        if misplaced := [key for key in config if key.startswith(METADATA_PREFIX)]:
            raise UserError(
                f"{config['task']}: {misplaced[0]} is not mc2_input_field, mc2_method or "
                "mc2_split. Options go under `metadata`."
            )
        self._options = options_from_metadata(config.get("metadata") or {})
        folder = self._options.runtime.selections
        self._replay = None if folder is None else Replay(folder, config["task"])
        if not self._replay:
            check_rules(self._method, self._options)

        config["fewshot_config"] = {**config.get("fewshot_config", {}), "sampler": SelectionSampler}
        super().__init__(config=config)
        self.sampler.select, self.sampler.document_of = self._select, self._document_of
        self._documents: dict[Example, Document] = {}
        self._tested: list[Document] = list(self.eval_docs)
        for number, doc in enumerate(self._tested):
            make_query(self._input_of(doc), self._rule, f"{self.config.task}: item {number}")
        self._warn_of_unused_options()

    # What lm-eval calls.

    def fewshot_docs(self) -> list[Document]:
        return []  # the base class would copy the whole split before anyone needs it

    def doc_iterator(
        self,
        *,
        rank: int = 0,
        limit: int | None = None,
        world_size: int = 1,
        samples: list[int] | None = None,
    ) -> Iterator[tuple[int, Document]]:
        """Yields `samples` in the order given, which is how the evaluator labels them."""
        docs = list(self.eval_docs)
        if samples and (strays := [number for number in samples if number not in range(len(docs))]):
            raise UserError(
                f"--samples: {self.config.task} has 0 to {len(docs) - 1}, not {strays}."
            )
        chosen = [docs[number] for number in samples] if samples else docs[: limit or None]
        return iter(list(enumerate(chosen))[rank::world_size])

    def build_all_requests(self, **kwargs: Any) -> None:
        run = {key: kwargs[key] for key in ("limit", "samples") if key in kwargs}
        share = {key: kwargs[key] for key in ("rank", "world_size") if key in kwargs}
        self._tested = [doc for _, doc in self.doc_iterator(**run)]
        if self._replay:
            self._replay.require(self._fixed_by_this_run())
            self._replay.require_items([self._example_of(doc) for doc in self._tested])

        inputs = [self._input_of(doc) for _, doc in self.doc_iterator(**run, **share)]
        selections = self.sampler.prepare(inputs, self._shots)
        if self._shots:
            self._warn_of_data(inputs, selections)
        # lm-eval's cache of requests knows nothing of options, seed or data. Ours is as fast.
        super().build_all_requests(**{**kwargs, "cache_requests": False})

    def fewshot_context(self, doc: Document, num_fewshot: int, **kwargs: Any) -> Any:
        self.sampler.query = self._input_of(doc)
        return super().fewshot_context(doc, num_fewshot=num_fewshot, **kwargs)

    def dump_config(self) -> dict[str, Any]:
        config: dict[str, Any] = super().dump_config()
        # The model's arguments, API keys too, arrive as metadata. They stay out of our entry.
        config["metadata"] = {
            "version": self.VERSION,
            **{METADATA_PREFIX + name: value for name, value in self._options.given.items()},
            "mc2_signature": self._signature().to_json(),
        }
        return config

    # What a subclass replaces to bring its own data.

    @functools.cached_property
    def _pool(self) -> Pool:
        docs = super().fewshot_docs()
        self._documents = {self._example_of(doc): doc for doc in docs}
        return Pool(self._documents)

    def _example_of(self, doc: Document) -> Example:
        return Row(self._input_of(doc), str(self.doc_to_target(doc)), str(self.doc_to_text(doc)))

    def _document_of(self, example: Example) -> Document:
        return self._documents[example]

    def _what_is_tested(self) -> dict[str, str]:
        return {"version": f"{TASK_VERSION}+{self.VERSION}", "split": self.config.task}

    def _prompt_settings(self) -> dict[str, str | None]:
        return {}

    def _data_options_read(self) -> set[str]:
        return set()

    # Selection.

    @property
    def _shots(self) -> int:
        if (shots := int(self.config.num_fewshot or 0)) < 0:
            raise UserError(f"--num_fewshot {shots} is not valid: use 0, 1, 2 and so on.")
        return shots

    @functools.cached_property
    def _engine(self) -> Engine:
        return Engine(self._pool, self._method, self._options)

    def _input_of(self, doc: Document) -> str:
        if not isinstance(text := doc.get(self._input_field), str):
            raise UserError(
                f"{self.config.task}: a document has no text in the field {self._input_field!r}. "
                f"Set mc2_input_field to one of: {', '.join(doc)}."
            )
        return collapse_whitespace(text)

    def _select(self, inputs: Sequence[str], shots: int, seed: int | None) -> list[Selection]:
        if self._replay:
            return self._replay.select(inputs, self._pool)
        return self._engine.select(inputs, shots, seed, keep_models=False)

    def _selected_item(self, doc: Document) -> SelectedItem:
        """One document's demonstrations, and its prompt as a base model gets it."""
        (selection,) = self.sampler.prepare([self._input_of(doc)], self._shots)
        prompt = self.fewshot_context(doc, self._shots, gen_prefix=self.doc_to_prefix(doc))
        return SelectedItem(self._example_of(doc), selection, prompt)

    def _signature(self) -> Signature:
        items = in_standard_order(map(self._example_of, self._tested))
        tested = {**self._what_is_tested(), "items": fingerprint(items)}
        if self._replay:
            return Signature(tested, self._replay.signature.how)
        how = {"method": self._method.name, "shots": "0"}
        if self._shots:
            how = self._engine.describe(self._shots, self.sampler.seed)
        return Signature(tested, how | {k: v for k, v in self._prompt_settings().items() if v})

    def _fixed_by_this_run(self) -> dict[str, str | None]:
        """What a replayed file must agree with. Options that were not given are the file's."""
        tested = self._what_is_tested()
        fixed = {name: tested[name] for name in ("version", "split")} | self._prompt_settings()
        fixed |= {"method": self._method.name, "shots": str(self._shots)}
        if self._shots:
            wanted = {"pool", "seed", *self._options.given}
            fixed |= self._engine.describe(self._shots, self.sampler.seed, only=wanted)
        return fixed

    # Warnings.

    def _warn_of_unused_options(self) -> None:
        read = {"selections", *options_read(self._method, self._options)}
        if unused := sorted(self._options.given.keys() - read - self._data_options_read()):
            names = ", ".join(METADATA_PREFIX + name for name in unused)
            warn_once(f"{self.config.task} does not use {names}")

    def _warn_of_data(self, inputs: Sequence[str], selections: Sequence[Selection]) -> None:
        split = self._what_is_tested()["split"]
        if seen := sum(bool(self._pool.rows_with_input(text)) for text in inputs):
            warn_once(
                f"{split}: {seen} of {len(inputs)} test inputs also occur in the pool "
                "(an item is never shown its own input)"
            )
        pairs = zip(inputs, selections, strict=True)
        gaps = [uncovered(text, selection.examples, self._rule) for text, selection in pairs]
        if lacking := sum(map(bool, gaps)):
            some = sorted({primitive for gap in gaps for primitive in gap})[:5]
            warn_once(
                f"{split}: {lacking} of {len(inputs)} items have a primitive that no "
                f"demonstration covers, such as {', '.join(map(repr, some))}"
            )
