"""Demonstrations read from a file in place of being chosen, so that no helper model is needed."""

import functools
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.examples import Example, Item
from mc2_tasks.core.options import Options, options_of
from mc2_tasks.core.roles import AFTER_SELECTION, OF_THE_TEST, role_of
from mc2_tasks.core.spec import RunSpec
from mc2_tasks.results.selection_file import SelectionFile, read_selections
from mc2_tasks.selection.engine import Selection
from mc2_tasks.selection.strategy import Plugins
from mc2_tasks.tasks.demonstrations import Demonstrations, allowed_for, demonstrations_for
from mc2_tasks.tasks.plan import Plan
from mc2_tasks.tasks.source import Source
from mc2_tasks.tasks.versions import versions_of


def prepared(plan: Plan, given: Options, excused: Collection[str] = ()) -> Plan:
    """Check a plan, after pointing it at the file that the option `selections` names, if any.

    Selection options that are not among those `given` are the file's, and so is the token limit.
    """
    folder = plan.spec.selection.selections
    if folder is not None:
        path = Path(folder).expanduser() / f"{plan.name}.jsonl"
        remedy = f"Make it with: mc2 select {plan.name} -o {folder}"
        if not path.is_file():
            raise UserError(f"{path} does not exist. {remedy}")
        file = read_selections(path)
        provider = functools.partial(Replayed, file, given, remedy)
        plan = replace(plan, spec=_with_limit_of(file, plan.spec, given), provider=provider)
    plan.check(excused)
    return plan


def _with_limit_of(file: SelectionFile, spec: RunSpec, given: Options) -> RunSpec:
    limit = file.spec.prompt.max_prompt_tokens
    if "max_prompt_tokens" in given or limit is None:
        return spec
    tokenizer = spec.prompt.tokenizer or file.spec.signed["tokenizer"].rpartition("@")[0]
    if tokenizer == "folder":
        raise UserError(f"{file.path} was made with a tokenizer in a folder: give mc2_tokenizer.")
    return spec.with_values(max_prompt_tokens=limit, tokenizer=tokenizer)


@dataclass(frozen=True)
class Replayed:
    """The demonstrations in one task's file from `mc2 select`."""

    file: SelectionFile
    given: Options
    remedy: str
    source: Source
    spec: RunSpec
    plugins: Plugins

    @functools.cached_property
    def _live(self) -> Demonstrations:
        """The run's demonstrations without replay, whose settings the file must match."""
        return demonstrations_for(self.source, self.spec, self.plugins)

    @property
    def budget(self) -> Budget:
        return self._live.budget

    def options_read(self) -> Collection[str]:
        return options_of("selection")

    def describe(self, only: Container[str] | None = None) -> dict[str, str]:
        # One file serves all values of what takes effect after selection.
        signed, others = self.file.spec.signed, (*OF_THE_TEST, *AFTER_SELECTION)
        return {name: value for name, value in signed.items() if role_of(name) not in others}

    def select(self, task: str, items: Sequence[Item]) -> list[Selection]:
        self._require_agreement()
        stored = self._stored(items)
        if self.source.brings_demonstrations or self.budget.is_zero_shot:
            return self._live.select(task, items)
        pool, selections = self.source.data.pool, []
        places = {(e.input, e.target): place for place, e in enumerate(pool.examples)}
        for item, selection in zip(items, stored, strict=True):
            where = allowed_for(item, self.source, self.spec)
            try:
                shown = [pool.at(places[e.input, e.target], where) for e in selection.examples]
            except KeyError as error:
                raise self._refusal(
                    f"and this run's data differ in {excerpt(str(error))}"
                ) from None
            selections.append(Selection(shown, selection.tree))
        return selections

    def _require_agreement(self) -> None:
        stored, always = self.file.spec, ("method", "pool", "seed", "parameters", "shots", "k")
        expected = {
            **{name: self.source.tested.get(name) for name in ("split", "part")},
            **self.source.describe(self.budget),
            **self._live.describe({*always, *self.given}),
        }
        version = stored.signed["version"]
        if not stored.test.scorer or version not in versions_of(stored.test).with_same_prompts():
            expected["version"] = self.source.tested["version"]
        for name, value in expected.items():
            if stored.signed.get(name) != value:
                raise self._refusal(
                    f"was made with {name}={stored.signed.get(name, 'default')}, "
                    f"but this run has {name}={value or 'default'}"
                )

    def _stored(self, items: Sequence[Item]) -> list[Selection]:
        """Find each item by its id. Or by its text: in a user's task, ids follow the prompt."""
        by_id = {line.item.id: line.selection for line in self.file.lines}
        by_text = {line.item.example: line.selection for line in self.file.lines}
        texts = (Example(item.example.input, item.example.target) for item in items)
        found = [by_id.get(i.id) or by_text.get(text) for i, text in zip(items, texts, strict=True)]
        if None in found:
            raise self._refusal(
                f"lacks {found.count(None)} of this run's {len(items)} items, such as "
                f"{excerpt(items[found.index(None)].example.input)}: it was made from other data "
                "or with a lower limit"
            )
        return list(filter(None, found))

    def _refusal(self, reason: str) -> UserError:
        return UserError(f"{self.file.path} {reason}. {self.remedy}")
