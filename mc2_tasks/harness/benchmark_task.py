"""The task class for this package's own splits: their data, prompt and scoring."""

import functools
import json
from dataclasses import replace
from typing import Any

import datasets
from lm_eval.api.metrics import mean
from lm_eval.tasks._yaml_loader import load_yaml

from mc2_tasks.core.errors import warn_once
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.options import Options, options_from_metadata
from mc2_tasks.core.signature import TASK_VERSION
from mc2_tasks.harness.filters import answers_in, process_results
from mc2_tasks.harness.sampler import Document
from mc2_tasks.harness.sources import SiblingSource
from mc2_tasks.harness.task import SelectingTask, name_in_config
from mc2_tasks.pipeline.notices import tell_of_replies
from mc2_tasks.scoring.scorer import FILTER, MAJORITY
from mc2_tasks.scoring.thinking import text_of
from mc2_tasks.storage.folders import task_configs_dir

# Keys of a sibling's YAML that lay the prompt out otherwise, and keys that the split replaces.
LAYOUT_KEYS = (
    *("doc_to_text", "doc_to_target", "gen_prefix"),
    *("target_delimiter", "fewshot_delimiter", "fewshot_config"),
)
REPLACED_KEYS = (
    *("dataset_path", "dataset_name", "dataset_kwargs", "custom_dataset"),
    *("training_split", "fewshot_split", "process_results"),
)
_ROOM_ALIASES = {"max_new_tokens", "max_tokens", "max_completion_tokens"}


class BenchmarkTask(SelectingTask):
    """What a `SelectingTask` becomes when its YAML has `mc2_split`."""

    def __init__(self, config: dict[str, Any]) -> None:
        # A user's sibling names only its split and method, so the template is applied here too.
        template = load_yaml(task_configs_dir() / "_template_yaml")
        config = {**template, **config}
        if replaced := [key for key in REPLACED_KEYS if key in config]:
            warn_once(f"{config['task']}: mc2_split takes the place of {', '.join(replaced)}")
        split, layout = config.pop("mc2_split"), _layout_digest(config, template)
        options = _options_of(config)
        self._sibling = source = SiblingSource(self, split, options, layout)

        generation = config["generation_kwargs"]
        # A YAML's stops are taken to be for base models: only --gen_kwargs sets a chat model's.
        self._generation_set_by_user = generation.keys() - {"until"}
        config["generation_kwargs"] = {**self._stops_and_room(chat=False), **generation}
        config["description"] = source.format.heading
        config["process_results"] = functools.partial(process_results, source.tested["scorer"])
        config["filter_list"][0]["filter"][0]["scorer"] = source.tested["scorer"]
        super().__init__(config)
        self.VERSION = TASK_VERSION

    def download(self, *_args: Any, **_kwargs: Any) -> None:
        """Only the test set. The pool is the plan's, and loads when it is needed."""
        self.dataset = {"test": datasets.Dataset.from_list(self._sibling.documents())}

    @staticmethod
    def resolve_field(_doc: Document, field: str | None = None) -> str | None:
        """The instruction is the user's text, not a template."""
        return field

    def set_config(self, key: str, value: Any, update: bool = False) -> None:
        """Notes what `--gen_kwargs` sets, so that it wins over the settings for chat models."""
        if key == "generation_kwargs":
            self._generation_set_by_user |= value.keys()
        super().set_config(key, value, update)

    def build_all_requests(self, **kwargs: Any) -> None:
        """Only now is it known whether the model is a chat model."""
        if not self._is_likelihood:
            self._settle_generation(chat=bool(kwargs.get("apply_chat_template")))
        super().build_all_requests(**kwargs)
        if self.config.repeats > 1:
            self._of_the_run["repeats"] = str(self.config.repeats)

    def apply_filters(self) -> None:
        """Tells the filter what each prompt implies for its replies, and notes what it found."""
        if self._is_likelihood:
            super().apply_filters()
            return
        for request in self.instances:
            item, end = self._sibling.item_of(request.doc), self._options.thinking_end
            # With several ranks, lm-eval pads the last request with further replies.
            request.resps = [
                self._sibling.reply(item, text, self._backend.thinking(text, request, end))
                for text in map(text_of, request.resps[: request.repeats])
            ]
        super().apply_filters()
        read = []
        for request in self.instances:
            answers = answers_in(request.filtered_resps.get(FILTER, []))
            self._notes[request.doc_id]["answers"] = [answer.note() for answer in answers]
            read += answers
        tell_of_replies(self.config.task, read)

    def aggregation(self) -> dict[str, Any]:
        """`repeats` can be set after the task is built, so its metric is not in the YAML."""
        return {**super().aggregation(), **({MAJORITY: mean} if self.config.repeats > 1 else {})}

    def higher_is_better(self) -> dict[str, bool]:
        return {
            **super().higher_is_better(),
            **({MAJORITY: True} if self.config.repeats > 1 else {}),
        }

    def _settle_generation(self, *, chat: bool) -> None:
        generation, by_user = self.config.generation_kwargs, self._generation_set_by_user
        if chat:
            ours = self._stops_and_room(chat=True)
            generation.update({key: value for key, value in ours.items() if key not in by_user})
        # lm-eval prefers max_gen_toks to its aliases, so ours would override the user's.
        for alias in by_user & _ROOM_ALIASES:
            if alias in generation and "max_gen_toks" not in by_user:
                generation["max_gen_toks"] = generation[alias]

    def _stops_and_room(self, *, chat: bool) -> dict[str, Any]:
        prompt_format = self._sibling.format
        return {
            "max_gen_toks": prompt_format.room(chat=chat),
            "until": prompt_format.stops(chat=chat),
        }

    def _make_source(self, input_field: str) -> SiblingSource:
        return self._sibling


def _options_of(config: dict[str, Any]) -> Options:
    """A `description` in the YAML is the instruction, unless the option gives another."""
    options = options_from_metadata(config.get("metadata") or {})
    if "description" not in config:
        return options
    if "instruction" in options.given:
        warn_once(f"{config['task']}: mc2_instruction takes the place of its description")
        return options
    return replace(options, instruction=str(config["description"] or "").strip())


def _layout_digest(config: dict[str, Any], template: dict[str, Any]) -> str | None:
    changed = {
        key: config[key]
        for key in LAYOUT_KEYS
        if key in config and config[key] != template.get(key)
    }
    return digest(json.dumps(changed, default=name_in_config))[:8] if changed else None
