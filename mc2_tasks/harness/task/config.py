"""Reads a task's YAML: takes our keys out of it, and fills in what one of our splits decides."""

import json
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from lm_eval.tasks._yaml_loader import load_yaml

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Example
from mc2_tasks.core.folders import task_configs_dir
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.options import METADATA_PREFIX, Options, options_from_metadata, spec_of
from mc2_tasks.core.spec import RunSpec
from mc2_tasks.harness.task.documents import Document
from mc2_tasks.harness.task.filters import CanonicalFilter, process_results
from mc2_tasks.prompts.format import ROOM_NAMES, AnswerRoom, stops
from mc2_tasks.scoring.execution.judge import EMPTY_MATCH
from mc2_tasks.scoring.scorer import Grade
from mc2_tasks.selection.strategy import Plugins
from mc2_tasks.tasks.plan import Plan
from mc2_tasks.tasks.source import Source, split_source

Config = dict[str, Any]

# Keys of a sibling's YAML that lay the prompt out otherwise, and keys that the split replaces.
LAYOUT_KEYS = (
    *("doc_to_text", "doc_to_target", "gen_prefix"),
    *("target_delimiter", "fewshot_delimiter", "fewshot_config"),
)
REPLACED_KEYS = (
    *("dataset_path", "dataset_name", "dataset_kwargs", "custom_dataset"),
    *("training_split", "fewshot_split", "process_results"),
)


def take_spec(config: Config, split: str) -> tuple[RunSpec, Plugins, Options]:
    """Read the YAML's method and options. Removes our keys, since lm-eval would refuse them."""
    parameters = config.pop("mc2_parameters", None) or {}
    if not isinstance(parameters, dict):
        raise UserError(f"{config['task']}: mc2_parameters must map names to values.")
    tools = [
        config.pop(key) if callable(config.get(key)) else None
        for key in ("mc2_chunker", "mc2_matcher")
    ]
    method, plugins = Plugins.of(config.pop("mc2_method", "mc2"), parameters, *tools)
    misplaced = [key for key in config if key.startswith(METADATA_PREFIX)]
    if misplaced:
        raise UserError(
            f"{config['task']}: {misplaced[0]} is not mc2_input_field, mc2_method, "
            "mc2_parameters, mc2_split or a !function for mc2_chunker or mc2_matcher. "
            "Options go under `metadata`."
        )
    options = options_from_metadata(config.get("metadata") or {})
    return spec_of(options, split=split, method=method), plugins, options


def sibling_plan(config: Config, spec: RunSpec, plugins: Plugins) -> Plan:
    """Make the plan of a YAML with `mc2_split`. Its `description` is the instruction."""
    name, template = config["task"], _template()
    replaced = [key for key in REPLACED_KEYS if key in config]
    if replaced:
        raise UserError(
            f"{name}: mc2_split brings its own data and scoring, so {', '.join(replaced)} would "
            "have no effect. Remove one or the other."
        )
    if "description" in config and spec.prompt.instruction is not None:
        warn_once(f"{name}: mc2_instruction takes the place of its description")
    elif "description" in config:
        spec = spec.with_values(instruction=str(config["description"] or "").strip())
    source = split_source(spec)
    own = {key: config[key] for key in LAYOUT_KEYS if key in config}
    changed = {key: value for key, value in own.items() if value != template.get(key)}
    if changed:
        layout = digest(json.dumps(changed, default=name_in_config))[:8]
        source = replace(source, wording={**source.wording, "layout": layout})
    return Plan(name, spec, source, plugins)


def split_config(config: Config, plan: Plan, score: Callable[[Document, str], Grade]) -> Config:
    """Lay the YAML over our template, and add the plan's instruction and scoring."""
    config = {**_template(), **config}
    scoring = {"scorer": plan.source.tested["scorer"], "score": score}
    filters = [
        {
            **chain,
            "filter": [step | scoring if _is_ours(step) else step for step in chain["filter"]],
        }
        for chain in config["filter_list"]
    ]
    ours = {
        "description": plan.source.form.heading(Example("", "")),
        "process_results": process_results,
    }
    judge = plan.source.data.benchmark and plan.source.data.benchmark.judge
    further = [
        {"metric": name, "aggregation": "mean", "higher_is_better": name != EMPTY_MATCH}
        for name in (judge.metrics if judge else ())
    ]
    config["metric_list"] = [*config["metric_list"], *further]
    return config | ours | {"filter_list": filters}


def generation_settings(
    given: Config, by_user: Collection[str], source: Source, *, chat: bool
) -> Config:
    """Set a task's stop sequences and token limit, keeping any that the user chose."""
    ours = {"max_gen_toks": AnswerRoom(source.room(chat=chat)), "until": stops(chat=chat)}
    settings = ours | given | {key: ours[key] for key in ours if chat and key not in by_user}
    # Some backends would prefer ours to the user's alias, and others would send both.
    rooms = [given[name] for name in ROOM_NAMES if name in given and name in by_user]
    if rooms and "max_gen_toks" not in by_user:
        settings["max_gen_toks"] = rooms[0]
    return {name: value for name, value in settings.items() if name not in ROOM_NAMES[1:]}


def name_in_config(value: object) -> str:
    """Name a function or class, without the path or address that `str` would give."""
    return str(getattr(value, "__qualname__", value))


def _is_ours(step: Config) -> bool:
    return step["function"] is CanonicalFilter


def _template() -> Config:
    return dict(load_yaml(task_configs_dir() / "_template_yaml"))
