"""The file `best.json`: a setting with its pool and its prompt, which needs nothing else."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError, excerpt, require_format
from mc2_tasks.core.examples import AnnotatedExample, Example, example_from, filled_fields
from mc2_tasks.core.files import read_json_values
from mc2_tasks.core.primitives import RULES, PrimitiveRule, scan_primitives
from mc2_tasks.prompts.format import INSTRUCTION, Delivery, Messages, PromptFormat

SETTING_FORMAT = 1
BACKGROUND = ("system", "tools", "database")  # the fields that a prompt shows of its query alone

_RULES = RULES | {"with_directions": scan_primitives}


@dataclass(frozen=True)
class Prompting:
    """How a query and its demonstrations became a prompt."""

    form: PromptFormat = field(default_factory=lambda: PromptFormat(INSTRUCTION))
    delivery: Delivery = field(default_factory=Delivery)
    is_chat: bool = True
    # Of `BACKGROUND`, the values that all items had. Any other must come with each input.
    background: Mapping[str, str] = field(default_factory=lambda: dict.fromkeys(BACKGROUND, ""))
    same_context: bool = False
    withholds_twins: bool = True

    def query(self, text: str, context: str, **given: str | None) -> AnnotatedExample:
        """Make the example to ask about, from the fields of `BACKGROUND` that are not None."""
        fields = {**self.background, **{k: v for k, v in given.items() if v is not None}}
        if lacking := [name for name in BACKGROUND if name not in fields]:
            raise UserError(f"each item had its own {lacking[0]}, so give {lacking[0]}= too.")
        if self.form.schemas and fields["database"] not in self.form.schemas:
            known = excerpt(", ".join(self.form.schemas))
            raise UserError(f"database={fields['database']!r} is not among {known}.")
        return example_from({"input": text, "context": context, **fields})

    def messages(self, demonstrations: Sequence[Example], query: Example) -> Messages:
        """Make the messages, with any calls as text."""
        return self.delivery.applied(self.form.messages(demonstrations, query))

    def text(self, demonstrations: Sequence[Example], query: Example) -> str:
        """Make the prompt of a model without a chat template."""
        text = replace(self.form, sends_tools=False).text(demonstrations, query)
        return self.delivery.before(text, has_heading=bool(self.form.heading(query)))


@dataclass(frozen=True)
class SavedSetting:
    """All that the file holds."""

    method: str
    options: Mapping[str, Any]  # keywords of `Selector`
    rule: PrimitiveRule
    examples: Sequence[Example]
    prompting: Prompting
    code: str | None  # the digest of a user's own method, which no file holds
    about: Mapping[str, str]  # for people

    def as_json(self) -> str:
        """Write the file's text."""
        stored = {
            "format": SETTING_FORMAT,
            **{name: getattr(self, name) for name in ("about", "method", "code", "options")},
            "primitives": next(name for name, rule in _RULES.items() if rule is self.rule),
            "prompt": asdict(self.prompting),
            "examples": list(map(filled_fields, self.examples)),
        }
        return json.dumps(stored, indent=1) + "\n"

    @classmethod
    def read(cls, path: Path) -> "SavedSetting":
        """Read a file that `mc2 compare` wrote."""
        values = [value for _, value in read_json_values(path)]
        try:
            (stored,) = values
            require_format(stored["format"], SETTING_FORMAT)
            prompt = stored["prompt"]
            parts = {
                "form": PromptFormat(**prompt["form"]),
                "delivery": Delivery(**prompt["delivery"]),
            }
            examples = list(map(example_from, stored["examples"]))
            rule, prompting = _RULES[stored["primitives"]], Prompting(**prompt | parts)
            method, options = stored["method"], dict(stored["options"])
            return cls(method, options, rule, examples, prompting, stored["code"], stored["about"])
        except UserError as error:
            raise UserError(f"{path} cannot be read: {error}.") from None
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise UserError(f"{path} is not a best.json from `mc2 compare` ({error!r}).") from None
