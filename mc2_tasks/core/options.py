"""Parses what users type into the fields of a `RunSpec`."""

import functools
import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any

from pydantic import TypeAdapter, ValidationError

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.spec import RunSpec

METADATA_PREFIX = "mc2_"

Options = Mapping[str, Any]  # those that a user gave, by name, after their check

_IN_WORDS = {
    "boolean": "false or true",
    "integer": "a whole number",
    "string": "text (to keep lm-eval from guessing another type, give --metadata as JSON)",
}


@dataclass(frozen=True)
class Option:
    """A field of a `RunSpec` that users can set."""

    part: str
    about: str
    text: str
    default: Any
    annotation: Any

    @functools.cached_property
    def adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.annotation)

    @functools.cached_property
    def _kinds(self) -> list[dict[str, Any]]:
        schema = self.adapter.json_schema()
        return [kind for kind in schema.get("anyOf", [schema]) if kind["type"] != "null"]

    @property
    def is_text(self) -> bool:
        """Whether it takes any text, such as a path."""
        return self.valid_values == _IN_WORDS["string"]

    @property
    def valid_values(self) -> str:
        """What it accepts, in words."""
        words = []
        for kind in self._kinds:
            usual = "a number above 0" if "exclusiveMinimum" in kind else _IN_WORDS[kind["type"]]
            usual = "a number from 0" if "minimum" in kind else usual
            words += kind.get("enum", [kind.get("const", usual)])
        return " or ".join(words)

    @property
    def placeholder(self) -> str:
        """The option's valid values as `--help` shows them after its flag, such as `N|all`."""
        by_type = {"boolean": "true|false", "integer": "N", "string": self.text}
        shown = (
            kind.get("enum", [kind.get("const", by_type[kind["type"]])]) for kind in self._kinds
        )
        return "|".join(itertools.chain(*shown))

    def parse(self, value: object) -> Any:
        """Check and coerce a value. lm-eval may read `none` as None, or leave it as text."""
        if str(value).lower() == "none" and not self.is_text:
            value = "none" if "none" in self.valid_values else None
        return self.adapter.validate_python(value)


OPTIONS = {
    field.name: Option(
        name, field.metadata["about"], field.metadata["text"], field.default, field.type
    )
    for name, part in vars(RunSpec()).items()
    if name != "signed"
    for field in fields(part)
    if field.metadata
}


def options_of(*parts: str) -> list[str]:
    """Name the options that belong to these parts of a `RunSpec`."""
    return [name for name, option in OPTIONS.items() if option.part in parts]


def parse_options(
    values: Mapping[str, object], allowed: Collection[str] = OPTIONS, prefix: str = ""
) -> dict[str, Any]:
    """Check and coerce `values`. `prefix` is how the user spells the names."""
    given = {}
    for name, value in values.items():
        if name not in allowed:
            names = ", ".join(prefix + option for option in allowed)
            raise UserError(f"{prefix}{name} is not an option. The options are: {names}.")
        try:
            given[name] = OPTIONS[name].parse(value)
        except ValidationError:
            valid = OPTIONS[name].valid_values
            raise UserError(f"{prefix}{name}={value!r} is not valid: use {valid}.") from None
    return given


def options_from_metadata(metadata: Mapping[str, object]) -> dict[str, Any]:
    """Read the `mc2_` keys alone: lm-eval puts the model's arguments, API keys too, beside them."""
    ours = {
        key.removeprefix(METADATA_PREFIX): value
        for key, value in metadata.items()
        if key.startswith(METADATA_PREFIX)
    }
    return parse_options(ours, prefix=METADATA_PREFIX)


def as_metadata(options: Options) -> dict[str, Any]:
    """Spell options as lm-eval's `--metadata` does."""
    return {METADATA_PREFIX + name: value for name, value in options.items()}


def spec_of(options: Options, **others: Any) -> RunSpec:
    """Describe a run with these options. `others` are further fields, such as `split`."""
    return RunSpec().with_values(**options, **others)


def unusual_options(spec: RunSpec) -> dict[str, Any]:
    """Give the options in which a run differs from the defaults."""
    values = {name: getattr(getattr(spec, option.part), name) for name, option in OPTIONS.items()}
    return {name: value for name, value in values.items() if value != OPTIONS[name].default}
