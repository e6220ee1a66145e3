"""The task class for this package's own splits: their data, prompt and scoring."""

import functools
from typing import Any

import datasets
from lm_eval.tasks._yaml_loader import load_yaml

from mc2_tasks.benchmarks import custom
from mc2_tasks.benchmarks.split import Row, Split
from mc2_tasks.core.errors import warn_once
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.options import DataOptions, options_from_metadata
from mc2_tasks.core.pool import Example, Pool
from mc2_tasks.core.signature import TASK_VERSION, Signature
from mc2_tasks.harness.filters import process_results
from mc2_tasks.harness.sampler import Document
from mc2_tasks.harness.task import SelectingTask
from mc2_tasks.storage.folders import task_configs_dir

CHAT_EXTRA_TOKENS = 512  # room for some prose round the answer
# The end of the turn stops a chat model, and `Input:` may well come up in its thinking. Some
# servers refuse an empty list of stops, so this one is given, which no reply holds.
CHAT_STOP = "<|endoftext|>"


class BenchmarkTask(SelectingTask):
    def __init__(self, config: dict[str, Any]) -> None:
        # A user's sibling names only its split and method, so the template is applied here too.
        config = {**load_yaml(task_configs_dir() / "_template_yaml"), **config}
        data = options_from_metadata(config.get("metadata") or {}).data
        self._plain_split = custom.find_split(config.pop("mc2_split"), data)
        self._split = split = _augmented(self._plain_split, data)
        self._rule = split.primitives
        generation = config["generation_kwargs"]
        self._generation_set_by_user = generation.keys() & {"max_gen_toks"}

        config["generation_kwargs"] = {"max_gen_toks": split.max_gen_toks, **generation}
        config["description"] = f"{data.instruction}\n\n" if data.instruction else ""
        config["process_results"] = functools.partial(process_results, split.scorer)
        config["filter_list"][0]["filter"][0]["scorer"] = split.scorer
        super().__init__(config)
        self.VERSION = TASK_VERSION

    def download(self, *_args: Any, **_kwargs: Any) -> None:
        items, size = self._split.items(), self._options.data.test_size
        if self._split.name == "custom" and size and len(items) > size:
            warn_once(f"custom: testing {size} of {len(items)} rows; mc2_test_size=all tests all")
        docs = [self._document_of(item) for item in items[:size]]
        self.dataset = {"test": datasets.Dataset.from_list(docs)}

    @staticmethod
    def resolve_field(_doc: Document, field: str | None = None) -> str | None:
        return field  # the instruction is the user's text, not a template

    def set_config(self, key: str, value: Any, update: bool = False) -> None:
        if key == "generation_kwargs":
            self._generation_set_by_user |= value.keys()
        super().set_config(key, value, update)

    def build_all_requests(self, **kwargs: Any) -> None:
        generation, by_user = self.config.generation_kwargs, self._generation_set_by_user
        if kwargs.get("apply_chat_template"):
            room = self._split.max_gen_toks + CHAT_EXTRA_TOKENS
            chat = {"until": [CHAT_STOP], "max_gen_toks": room}
            generation.update({key: value for key, value in chat.items() if key not in by_user})
        # lm-eval prefers max_gen_toks to its aliases, so ours would override the user's.
        for alias in by_user & {"max_new_tokens", "max_tokens", "max_completion_tokens"}:
            if alias in generation and "max_gen_toks" not in by_user:
                generation["max_gen_toks"] = generation[alias]
        super().build_all_requests(**kwargs)

    @functools.cached_property
    def _pool(self) -> Pool:
        return self._split.pool()

    def _example_of(self, doc: Document) -> Example:
        return Row(**doc)

    def _document_of(self, example: Example) -> Document:
        return {name: value for name, value in vars(example).items() if value}

    def _what_is_tested(self) -> dict[str, str]:
        split = self._split
        return {"version": str(TASK_VERSION), "split": split.name, "scorer": split.scorer}

    def _prompt_settings(self) -> dict[str, str | None]:
        data = self._options.data
        is_standard = data.instruction == DataOptions.instruction
        return {
            "instruction": None if is_standard else digest(data.instruction)[:8],
            "augment": data.augment if self._shots and data.augment != "none" else None,
        }

    def _signature(self) -> Signature:
        signature = super()._signature()
        if "augment" not in signature.how:
            return signature
        # The grown pool alone would not tell a report which plain runs to pair this one with.
        train = self._plain_split.pool().identity
        return Signature(signature.tested, {**signature.how, "train": train})

    def _data_options_read(self) -> set[str]:
        return {
            "test_size",
            "instruction",
            "augment",
            *(custom.OPTIONS if self._split.name == "custom" else ()),
        }


def _augmented(split: Split, options: DataOptions) -> Split:
    if options.augment == "none":
        return split
    from mc2_tasks.augment.augment import augmented_split

    return augmented_split(split, options)
