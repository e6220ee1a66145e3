"""What a selection file or a batch's ids say about the `mc2 select` that replies answer."""

import itertools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl, urlencode

from mc2_tasks.core.errors import UserError, require_format
from mc2_tasks.core.hashing import SLOW_DIGEST, digest
from mc2_tasks.core.options import OPTIONS, Options, parse_options, unusual_options
from mc2_tasks.core.signature import halves
from mc2_tasks.core.spec import RunSpec
from mc2_tasks.data.benchmarks.fresh import seed_name
from mc2_tasks.results.signatures import spelt_options
from mc2_tasks.scoring.own import is_own
from mc2_tasks.tasks.versions import versions_of

TAG_FORMAT = 2  # of the text that describes a batch's export. Format 1 is the bare digest
_LONGEST_VALUE = 32  # of a request's field; a longer one is given by its digest
# What changes the scoring, and so has its default in an export that does not name it.
_OF_THE_SCORING = ("part", "relabel", "relabel_seed", "fresh_seed", "prompt")


@dataclass(frozen=True)
class Export:
    """How prompts were exported, as far as that is known. None is unknown."""

    options: Mapping[str, str] = field(default_factory=dict)
    shots: int | None = None
    seed: int | None = None
    items: int | None = None
    is_chat: bool = False
    digests: frozenset[str] = frozenset()  # of its signature
    request: Mapping[str, str] = field(default_factory=dict)  # what the user changed in a batch

    @classmethod
    def of_spec(cls, spec: RunSpec, *, is_chat: bool) -> "Export":
        """Describe the export that has this signed spec."""
        signed, options = spec.signed, spelt_options(spec.signed)
        options.pop("mode", None)
        options |= {"fresh_seed": signed["fresh_seed"]} if "fresh_seed" in signed else {}
        # Older exports have `text` for any data whose owner named no scorer.
        if spec.test.split == "custom" and (
            int(signed["version"]) > 3 or signed["scorer"] != "text"
        ):
            options["scorer"] = signed["scorer"]
        items, digests = int(signed["items"].partition("@")[0]), frozenset([digest_of(spec)])
        return cls(options, spec.selection.shots, spec.selection.seed, items, is_chat, digests)

    @classmethod
    def of_tag(cls, tag: str) -> "Export":
        """Read what `make_tag` wrote."""
        if "~" not in tag:
            return cls(is_chat=True, digests=frozenset([tag]))
        try:
            number, signed, query = tag.split("~", 2)
            require_format(int(number), TAG_FORMAT)
            fields = dict(parse_qsl(query))
            request = {name[1:]: fields.pop(name) for name in list(fields) if name[0] == "."}
            shots, seed, items = (int(fields.pop(name)) for name in ("shots", "seed", "n"))
        except (KeyError, ValueError) as error:
            raise UserError(f"the batch's tag {tag!r} cannot be read: {error}.") from None
        return cls(fields, shots, seed, items, True, frozenset([signed]), request)

    def joined(self, other: "Export") -> "Export":
        """Combine what a selection file and the ids of a batch say about one export."""
        known = {name: value for name, value in vars(other).items() if value or value == 0}
        both = {
            "options": {**self.options, **other.options},
            "digests": self.digests | other.digests,
        }
        return replace(self, **{**known, **both, "is_chat": self.is_chat or other.is_chat})

    def options_with(self, given: Options) -> dict[str, Any]:
        """Join the export's options to those given, which must not contradict them."""
        spelt = dict(self.options)
        if spelt.get("fresh_seed", "").startswith(SLOW_DIGEST):
            if spelt["fresh_seed"] != seed_name(given.get("fresh_seed", 0)):
                raise UserError(
                    "these prompts were exported with a private seed, which no file holds. Give "
                    "the same --fresh_seed as to `mc2 select`."
                )
            spelt["fresh_seed"] = given["fresh_seed"]
        if is_own(spelt.get("scorer", "")) and ":" in given.get("scorer", ""):
            del spelt["scorer"]  # the signature's digest tells whether it is the same function
        exported = parse_options(spelt)
        for name in given.keys() & {*spelt, *(_OF_THE_SCORING if self.items else ())}:
            require_same(f"--{name}", exported.get(name, OPTIONS[name].default), given[name])
        return {**exported, **given}

    def require_spec(self, spec: RunSpec) -> None:
        """Refuse to label results with a signature that is not the export's."""
        # An older export has the same prompts. It may have another scorer, or a clear seed.
        scorer = spec.signed["scorer"]
        versions = versions_of(replace(spec.test, scorer=scorer)).with_same_prompts()
        seed = {name: value for name, value in self.options.items() if name == "fresh_seed"}
        forms = (
            replace(spec, signed={**spec.signed, **seed, "scorer": name, "version": version})
            for version, name in itertools.product(versions, (scorer, "text"))
        )
        if not self.digests <= set(map(digest_of, forms)):
            raise UserError(
                "these prompts were exported with other options than these, so their results "
                "would be mislabelled. Give the options that `mc2 select` was given, and its "
                "folder as --selections."
            )


def require_same(flag: str, exported: object, given: object) -> None:
    """Refuse a flag that contradicts the export."""
    if exported != given:
        raise UserError(
            f"these prompts were exported with other options: {flag} was {exported}, not {given}."
        )


def digest_of(spec: RunSpec) -> str:
    """Digest what decides the prompts, whatever the run's `--limit`."""
    tested, how = halves(spec)
    tested.pop("mode", None)
    return digest({**tested, "items": None}, {**how, "thinking_end": None})[:6]


def make_tag(spec: RunSpec, request: Mapping[str, Any]) -> str:
    """Make a tag like `2~5d41ab~n=100&shots=1&seed=1234&k=8`. `request` has the user's changes."""
    export, named = Export.of_spec(spec, is_chat=True), [*unusual_options(spec), "scorer"]
    fields: dict[str, object] = {"n": export.items, "shots": export.shots, "seed": export.seed}
    fields |= {name: value for name, value in export.options.items() if name in named}
    for name, value in request.items():
        text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
        fields[f".{name}"] = text if 0 < len(text) <= _LONGEST_VALUE else digest(text)[:8]
    return f"{TAG_FORMAT}~{digest_of(spec)}~{urlencode(fields)}"
