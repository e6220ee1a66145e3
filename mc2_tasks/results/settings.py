"""Reads from a results file everything that can change a reply and is not in the signature."""

import re
from collections.abc import Mapping
from datetime import date
from typing import Any

from mc2_tasks.core.hashing import digest
from mc2_tasks.core.roles import ARGUMENT_ROLES, OWN_ROLES, Role, role_of
from mc2_tasks.core.spec import DEFAULT_SEED, ModelSpec, RunSpec
from mc2_tasks.prompts.format import ROOM_NAMES, stops
from mc2_tasks.results.secrets import Redactor

Results = Mapping[str, Any]

SHORT_TEXT = 40  # a longer system instruction is shown as a digest
_USUAL_SEEDS = {"random_seed": 0, "numpy_seed": DEFAULT_SEED, "torch_seed": DEFAULT_SEED}
# The keys of a user's own task that can change a reply, and that no item shows.
_YAML_KEYS = ("description", "target_delimiter", "fewshot_delimiter", "gen_prefix", "repeats")


def model_name(results: Results, redact: Redactor) -> str:
    """Read the model's name from its arguments. lm-eval's own may be a random one."""
    arguments = _model_arguments(results)
    naming = (key for key, role in ARGUMENT_ROLES.items() if role is Role.NAME)
    names = [str(redact(arguments[key])) for key in naming if key in arguments]
    return " + ".join(names) or str(results["config"]["model"])


def model_of(results: Results, label: object, redact: Redactor) -> ModelSpec:
    """Describe the model by those of `--model_args` that can change a reply."""
    arguments = {
        f"model_{name}" if name in OWN_ROLES else name: value
        for name, value in _model_arguments(results).items()
        if ARGUMENT_ROLES.get(name) not in (Role.NAME, Role.RUNTIME) and not name.startswith("mc2_")
    }
    name, backend = model_name(results, redact), str(results["config"]["model"])
    shown = {key: str(value) for key, value in redact(arguments).items()}
    return (
        ModelSpec(str(label), backend, shown | {"name": name})
        if label
        else ModelSpec(name, backend, shown)
    )


def is_chat(results: Results) -> bool:
    """Tell whether a run used chat messages. API backends then log an empty template."""
    return results.get("chat_template") is not None


def _layout(results: Results) -> dict[str, str]:
    """Say how lm-eval's flags made the backend lay out the prompt."""
    settings = {}
    if is_chat(results):
        settings["chat"] = "multi-turn" if results.get("fewshot_as_multiturn") else "single-turn"
        if results["chat_template"]:
            settings["template"] = digest(results["chat_template"])[:6]
    if system := results.get("system_instruction"):
        settings["system"] = repr(system) if len(system) <= SHORT_TEXT else digest(system)[:6]
    return settings


def decoding(
    results: Results, config: Results, usual_room: int | None, redact: Redactor, *, is_split: bool
) -> dict[str, str]:
    """Collect what `--gen_kwargs` or a sibling's YAML set, and the seed of a sampled run."""
    given, sent = results["config"]["gen_kwargs"] or {}, config.get("generation_kwargs") or {}
    usual = {"do_sample": False, "temperature": 0, "until": stops(chat=is_chat(results))}
    usual["max_gen_toks"] = usual_room or sent.get("max_gen_toks")
    if given.keys() & set(ROOM_NAMES[1:]):
        usual["max_gen_toks"] = sent.get("max_gen_toks")  # the task copied it from that alias
    in_yaml = {name: value for name, value in sent.items() if value != usual.get(name)}
    settings = _layout(results)
    for name, value in redact({**in_yaml, **given} if is_split else given).items():
        is_taken = name in OWN_ROLES or role_of(name) is not Role.MODEL
        settings[f"sampling_{name}" if is_taken else name] = str(value)
    name = str(_model_arguments(results).get("model"))
    if results["config"]["model"] == "openai-chat-completions" and re.search("5|o[134]", name):
        settings["temperature"] = "1"  # lm-eval's doing, which older signatures do not show
    seeds = {name: results["config"].get(name, usual) for name, usual in _USUAL_SEEDS.items()}
    if (sent.get("do_sample") or sent.get("temperature")) and seeds != _USUAL_SEEDS:
        values = list(map(str, seeds.values()))
        settings["run_seed"] = values[0] if len(set(values)) == 1 else ",".join(values)
    return settings


def variant(results: Results, config: Results, spec: RunSpec) -> dict[str, str]:
    """Digest what can change a reply, but is too long to name and differs from task to task.

    `commit` is the commit or version that the model's name led to, `day` the date that its template
    inserted, and `yaml` a digest of how a user's own task prompts and decodes. They name a row
    only where they tell two runs of one task apart.
    """
    served_by = " + ".join(config["metadata"].get("mc2_run", {}).get("served_by", ()))
    fields = {"commit": str(results["config"].get("model_sha") or "")[:7] or Redactor()(served_by)}
    if "strftime_now" in (results.get("chat_template") or "") and "day" not in spec.signed:
        fields["day"] = date.fromtimestamp(results["date"]).isoformat()
    if not spec.test.scorer:
        keys = {key: config.get(key) for key in (*_YAML_KEYS, "generation_kwargs")}
        fields["yaml"] = digest(Redactor()(keys))[:6]
    return {name: value for name, value in fields.items() if value}


def _model_arguments(results: Results) -> Mapping[str, Any]:
    arguments = results["config"].get("model_args") or {}
    if isinstance(arguments, str):
        return dict(pair.strip().split("=", 1) for pair in arguments.split(",") if "=" in pair)
    return dict(arguments)
