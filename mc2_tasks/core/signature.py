"""The signature that says what a score means, after sacreBLEU's."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mc2_tasks.core.errors import UserError

SELECTION_VERSION = 1  # for users' own tasks, to which this package gives only demonstrations
CUSTOM_VERSION = LIKELIHOOD_VERSION = 4
SIGNATURE_FORMAT = 1


@dataclass(frozen=True)
class Signature:
    """Named fields, stored as two lines such as `version:1|split:cogs|items:300@a942…`."""

    tested: Mapping[str, str]  # runs can be paired when these are equal
    how: Mapping[str, str]

    def to_json(self) -> dict[str, Any]:
        """As results and selection files store it."""
        return {"format": SIGNATURE_FORMAT, "tested": _join(self.tested), "how": _join(self.how)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Signature":
        """Raises UserError for a format that only a later release reads."""
        require_format(stored["format"], SIGNATURE_FORMAT)
        return cls(_split(stored["tested"]), _split(stored["how"]))


def require_format(found: object, known: int) -> None:
    """Refuse a stored file that a later release wrote."""
    if found not in range(1, known + 1):
        raise UserError(f"it has format {found}, but this release reads {known}: upgrade mc2-tasks")


def _join(fields: Mapping[str, str]) -> str:
    return "|".join(f"{name}:{value.replace('|', '%7C')}" for name, value in fields.items())


def _split(text: str) -> dict[str, str]:
    # A bar that no field's name follows is part of a value: stored results have such bars.
    fields = (field.split(":", 1) for field in re.split(r"\|(?=\w+:)", text))
    return {name: value.replace("%7C", "|") for name, value in fields}


def task_version(scoring: int, *, is_custom: bool, is_likelihood: bool) -> str:
    """Give the latest of the versions at which the parts of a task last changed."""
    return str(max(scoring, CUSTOM_VERSION * is_custom, LIKELIHOOD_VERSION * is_likelihood))
