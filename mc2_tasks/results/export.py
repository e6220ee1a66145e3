"""What a selection file or a batch's ids say about the `mc2 select` that replies answer."""

import itertools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl, urlencode

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.hashing import SLOW_DIGEST, digest
from mc2_tasks.core.options import OPTIONS, Options, options_with_role, parse_options
from mc2_tasks.core.roles import Role
from mc2_tasks.core.signature import Signature, require_format
from mc2_tasks.data.benchmarks.fresh import seed_name

TAG_FORMAT = 2  # of the middle part of a batch's ids. Format 1 is the bare digest
_LONGEST_VALUE = 32  # of a request's field; a longer one is given by its digest
# The options that a signature or tag can spell out. The others are paths or free text.
_SPELT_OUT = [name for name, one in OPTIONS.items() if not one.values.is_text and name != "mode"]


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
    def of_signature(cls, signature: Signature, *, is_chat: bool) -> "Export":
        fields = {**signature.tested, **signature.how}
        # Older exports have `text` for any data whose owner named no scorer.
        has_scorer = fields["split"] == "custom" and (
            int(fields["version"]) > 3 or fields["scorer"] != "text"
        )
        names = [*_SPELT_OUT, "scorer"] if has_scorer else _SPELT_OUT
        return cls(
            {name: fields[name] for name in names if name in fields},
            int(fields["shots"]),
            int(fields["seed"]) if fields.get("seed", "None") != "None" else None,
            int(fields["items"].partition("@")[0]),
            is_chat,
            frozenset([digest_of(signature)]),
        )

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
        """What a selection file and the ids of a batch say together."""
        known = {name: value for name, value in vars(other).items() if value or value == 0}
        both = {
            "options": {**self.options, **other.options},
            "digests": self.digests | other.digests,
        }
        return replace(self, **{**known, **both, "is_chat": self.is_chat or other.is_chat})

    def options_with(self, given: Options) -> Options:
        """The export's options and those given, which must not contradict them."""
        spelt = dict(self.options)
        if spelt.get("fresh_seed", "").startswith(SLOW_DIGEST):
            if spelt.pop("fresh_seed") != seed_name(given.fresh_seed):
                raise UserError(
                    "these prompts were exported with a private seed, which no file holds. Give "
                    "the same --fresh_seed as to `mc2 select`."
                )
            spelt["fresh_seed"] = str(given.fresh_seed)
        exported = parse_options(spelt)
        # An export that spells its options out has the default of any other that changes scoring.
        fixed = options_with_role(Role.KIND, Role.STEPS) if self.items else []
        for name in given.given.keys() & {*self.options, *fixed}:
            require_same(f"--{name}", getattr(exported, name), getattr(given, name))
        return parse_options({**exported.given, **given.given})

    def require_signature(self, signature: Signature) -> None:
        """Refuse to label results with a signature that is not the export's."""
        # An older export has the same prompts. It may have another scorer, or a clear seed.
        today, scorer = signature.tested["version"], signature.tested.get("scorer")
        versions = map(str, range(1, int(today) + 1)) if today.isdigit() else [today]
        scorers = [{"scorer": name} for name in (scorer, "text")] if scorer else [{}]
        seed = {name: value for name, value in self.options.items() if name == "fresh_seed"}
        ours = (
            replace(signature, tested={**signature.tested, **seed, **other, "version": version})
            for version, other in itertools.product(versions, scorers)
        )
        if not self.digests <= set(map(digest_of, ours)):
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


def digest_of(signature: Signature) -> str:
    """A short digest of what decides the prompts, whatever the run's `--limit`."""
    tested = {name: value for name, value in signature.tested.items() if name != "mode"}
    return digest({**tested, "items": None}, {**signature.how, "thinking_end": None})[:6]


def make_tag(
    signature: Signature, options: Options, seed: int | None, request: Mapping[str, Any]
) -> str:
    """Such as `2~5d41ab~n=100&shots=1&seed=1234&k=8`. `request` has what the user changed."""
    export = Export.of_signature(signature, is_chat=True)
    fields: dict[str, object] = {"n": export.items, "shots": export.shots, "seed": seed}
    fields |= {
        name: value for name, value in export.options.items() if name in (*options.given, "scorer")
    }
    for name, value in request.items():
        text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
        fields[f".{name}"] = text if 0 < len(text) <= _LONGEST_VALUE else digest(text)[:8]
    return f"{TAG_FORMAT}~{digest_of(signature)}~{urlencode(fields)}"
