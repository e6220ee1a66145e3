"""The signature that says what a score means, after sacreBLEU's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mc2_tasks.core.errors import UserError

TASK_VERSION = 1  # raise it with any change to a task's prompts or scoring
SIGNATURE_FORMAT = 1


@dataclass(frozen=True)
class Signature:
    tested: Mapping[str, str]  # runs can be paired when these are equal
    how: Mapping[str, str]

    def to_json(self) -> dict[str, Any]:
        return {"format": SIGNATURE_FORMAT, "tested": _join(self.tested), "how": _join(self.how)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Signature":
        require_format(stored["format"], SIGNATURE_FORMAT)
        return cls(_split(stored["tested"]), _split(stored["how"]))


def require_format(found: object, known: int) -> None:
    if found != known:
        raise UserError(f"it has format {found}, but this release reads {known}: upgrade mc2-tasks")


def _join(fields: Mapping[str, str]) -> str:
    return "|".join(f"{name}:{value}" for name, value in fields.items())


def _split(text: str) -> dict[str, str]:
    return dict(field.split(":", 1) for field in text.split("|"))
