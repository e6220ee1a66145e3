"""The one place where a stored signature becomes a `RunSpec` again."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mc2_tasks.core.errors import require_format
from mc2_tasks.core.options import OPTIONS, parse_options, spec_of
from mc2_tasks.core.signature import SIGNATURE_FORMAT
from mc2_tasks.core.spec import RunSpec

# Not a digest, as in `scrypt-caea6e` or `my_chunker@3fa2`, and not the work of a command.
_AS_TYPED = re.compile(r"(?!least_to_most)-?\w+")


def read_spec(stored: Mapping[str, Any]) -> RunSpec:
    """Describe a run from its signature. An option that was signed by a digest stays unset."""
    require_format(stored["format"], SIGNATURE_FORMAT)
    # A bar that no field's name follows is part of a value: stored results have such bars.
    fields = re.split(r"\|(?=\w+:)", f"{stored['tested']}|{stored['how']}")
    signed = {name: text.replace("%7C", "|") for name, text in (f.split(":", 1) for f in fields)}
    spec = spec_of(
        parse_options(spelt_options(signed)),
        split=signed["split"],
        scorer=signed.get("scorer", ""),  # a user's own task has none of ours
        method=signed["method"],
        shots=int(signed.get("shots", 0)),
        seed=int(signed["seed"]) if signed.get("seed", "None") != "None" else None,
    )
    return replace(spec, signed=signed)


def spelt_options(signed: Mapping[str, str]) -> dict[str, str]:
    """Pick the fields that give an option's value as a user would type it."""
    return {
        name: value
        for name, value in signed.items()
        if name in OPTIONS and not OPTIONS[name].is_text and _AS_TYPED.fullmatch(value)
    }
