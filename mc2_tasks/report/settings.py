"""Which of a run's arguments can change a reply. Secrets are dropped here, unread and unhashed."""

import re
from collections.abc import Mapping
from typing import Any

from mc2_tasks.core.hashing import digest
from mc2_tasks.core.identity import ARGUMENT_ROLES, OWN_ROLES
from mc2_tasks.core.roles import Role

_SECRET_NAME = re.compile(
    r"secret|passw|credential|authoriz"
    r"|(?:key|key_id|pass|pwd|header|cookie|auth|bearer|signature)s?$"
    r"|(?<!bos_)(?<!eos_)(?<!pad_)(?<!end_)(?<!start_)token$",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(r"sk-|Bearer |hf_[A-Za-z0-9]{20}|eyJ")
_ADDRESS = re.compile(r"(\w+://)(?:[^/]*@)?([^?#]*).*", re.DOTALL)
_SECRET_IN_PATH = re.compile(r"/(?:sk-[^/]*|[^/]*[A-Za-z0-9]{20}[^/]*)")


def model_name(results: Mapping[str, Any]) -> str:
    """The model's name in its arguments. lm-eval's own may be a random one."""
    arguments = _public(_model_arguments(results))
    naming = (key for key, role in ARGUMENT_ROLES.items() if role is Role.NAME)
    names = [str(arguments[key]) for key in naming if key in arguments]
    return " + ".join(names) or str(results["config"]["model"])


def model_settings(results: Mapping[str, Any]) -> dict[str, str]:
    """Those of `--model_args` that can change a reply."""
    return {
        f"model_{name}" if name in OWN_ROLES else name: str(value)
        for name, value in _public(_model_arguments(results)).items()
        if ARGUMENT_ROLES.get(name) not in (Role.NAME, Role.RUNTIME) and not name.startswith("mc2_")
    }


def run_settings(results: Mapping[str, Any]) -> dict[str, str]:
    """lm-eval's flags that can change a reply, and that a signature does not know."""
    config = results["config"]
    settings = {"backend": str(config["model"])}
    # API backends have no template to record, but log an empty one when chat is on.
    if results.get("chat_template") is not None:
        settings["chat"] = "multi-turn" if results.get("fewshot_as_multiturn") else "single-turn"
        if results["chat_template"]:
            settings["template"] = digest(results["chat_template"])[:6]
    if results.get("system_instruction"):
        settings["system"] = digest(results["system_instruction"])[:6]
    generation = _public(config["gen_kwargs"] or {})
    return settings | {
        "sampling_seed" if name == "seed" else name: str(value)
        for name, value in generation.items()
    }


def _model_arguments(results: Mapping[str, Any]) -> Mapping[str, Any]:
    arguments = results["config"].get("model_args") or {}
    if isinstance(arguments, str):
        return dict(pair.strip().split("=", 1) for pair in arguments.split(",") if "=" in pair)
    return dict(arguments)


def _public(value: Any) -> Any:
    """Without secrets, at any depth. An address loses its user, its query and any key-like part."""
    if isinstance(value, Mapping):
        return {
            name: _public(inner)
            for name, inner in value.items()
            if not _SECRET_NAME.search(name) and not _SECRET_VALUE.match(str(inner))
        }
    if isinstance(value, str) and (address := _ADDRESS.fullmatch(value)):
        host, slash, path = address[2].partition("/")
        return address[1] + host + _SECRET_IN_PATH.sub("/...", slash + path)
    return value
