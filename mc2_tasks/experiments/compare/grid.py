"""The runs of a comparison: data x methods x k x seeds, and what their prompts cost."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Item
from mc2_tasks.core.functions import load_function
from mc2_tasks.core.options import Options, options_with_role, parse_options
from mc2_tasks.core.primitives import twin_key
from mc2_tasks.core.roles import Role
from mc2_tasks.data.benchmarks import custom, fresh
from mc2_tasks.prompts.tokens import TokenCounter
from mc2_tasks.selection.methods import Method
from mc2_tasks.selection.strategy import Strategy, find_method
from mc2_tasks.tasks.catalogue import sibling
from mc2_tasks.tasks.data import find_split
from mc2_tasks.tasks.plan import Plan
from mc2_tasks.tasks.prompted import PromptedItem
from mc2_tasks.tasks.source import Source, split_source

# The options that only a method reads. The others shape the data or the prompt.
_OF_THE_DATA = {"augment", "primitives", "same_context"}
_OF_A_METHOD = {*options_with_role(Role.SELECTION), "prebuilt"} - _OF_THE_DATA


@dataclass(frozen=True)
class Dataset:
    """A built-in split, or `custom` with the options that name its files."""

    split: str
    options: Mapping[str, Any] = field(default_factory=dict)

    def own(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Of the options for the whole comparison, those that apply here."""
        unused = [] if self.split == custom.NAME else custom.OPTIONS
        unused = [*unused, *custom.FILE_OPTIONS, "train", "dev", "test"] if self.options else unused
        return {name: one for name, one in given.items() if name not in unused} | dict(self.options)


@dataclass(frozen=True, eq=False)
class Setting:
    """A method with the options that are its own, such as k."""

    method: Method
    options: Mapping[str, Any]

    @property
    def name(self) -> str:
        return " ".join([self.method.name, *(f"{k}={v}" for k, v in sorted(self.options.items()))])


@dataclass(frozen=True)
class Trial:
    """One run: a setting with one seed on one data set."""

    setting: Setting
    plan: Plan
    prompted: Sequence[PromptedItem]
    tokens: Sequence[int] | None  # of each prompt; None if there is no tokenizer

    @property
    def mean_tokens(self) -> float | None:
        return None if self.tokens is None else fmean(self.tokens)

    def longest_run(self) -> tuple[Plan, list[Item]]:
        """Give the plan with those few of its items that are the likeliest not to fit a context."""
        sizes = self.tokens or [len(prompted.prompt) for prompted in self.prompted]
        longest = sorted(range(len(sizes)), key=sizes.__getitem__)[-5:]
        return self.plan, [self.prompted[at].item for at in sorted(longest)]


def find_settings(methods: Sequence[str], ks: Sequence[int | None]) -> list[Setting]:
    """A method is a name or `file.py:function`, then any options: `topk matcher=bm25`."""
    settings: dict[str, Setting] = {}
    for text in dict.fromkeys(methods):
        name, *pairs = re.split(r"\s+(?=\w+=)", text.strip())
        method = find_method(load_function(name) if ":" in name else name)
        own = parse_options(
            dict(pair.split("=", 1) for pair in pairs),
            sorted(_OF_A_METHOD | {"augment", "prompt", "same_context"}),
        )
        for k in ks if method.takes_k and "k" not in own.given else [own.k]:
            options = {key: one for key, one in {**own.given, "k": k}.items() if one is not None}
            setting = Setting(method, options)
            if settings.setdefault(setting.name, setting).method.identity != method.identity:
                raise UserError(f"two methods are named {method.name}. Rename one function.")
    return list(settings.values())


@dataclass
class Grid:
    """Makes trials. Each data set is read once, however many settings use it."""

    options: Options
    seeds: Sequence[int]
    limit: int | None
    is_chat: bool
    tokenizer: str
    _sources: dict[str, Source] = field(default_factory=dict)

    def plans(self, setting: Setting, dataset: Dataset, part: str) -> list[Plan]:
        """One for each seed if seeds change the method's choice, and otherwise just one."""
        given = dataset.own(self.options.given) | dict(setting.options)
        given |= {"part": part} if part == "dev" else {}
        read = Strategy(setting.method, parse_options(given)).options_read()
        unread = _OF_A_METHOD - read - setting.options.keys()
        options = parse_options({name: one for name, one in given.items() if name not in unread})
        key = str([dataset.split, [one for one in given.items() if one[0] not in _OF_A_METHOD]])
        if key not in self._sources:
            self._sources[key] = split_source(dataset.split, options)
        name = sibling(f"mc2_{dataset.split}", setting.method.name)
        plan = Plan(name, self._sources[key], Strategy(setting.method, options))
        return [plan.under(None, seed) for seed in self.seeds] if setting.method.seeded else [plan]

    def trials(
        self, settings: Sequence[Setting], datasets: Sequence[Dataset], part: str
    ) -> Iterator[Trial]:
        """Select for each run. Every plan is checked before the first selection is made.

        One data set's development rows can be another's test rows, and those are left out.
        """
        plans = [
            (s, plan) for s in settings for one in datasets for plan in self.plans(s, one, part)
        ]
        tested = self._test_inputs(datasets) if part == "dev" else set()
        runs = [
            (
                setting,
                plan,
                [item for item in plan.items if twin_key(item.example.input) not in tested],
            )
            for setting, plan in plans
        ]
        if not any(items for *_, items in runs):
            raise UserError(
                "every development item is also a test item of one of these data sets, so none is "
                "left to choose a setting on. Compare on fewer data sets at a time."
            )
        for setting, plan, items in (run for run in runs if run[2]):
            prompted = plan.prompts(items[: self.limit], chat=self.is_chat)
            prompts = (one.messages or one.prompt for one in prompted)
            tokens = list(map(self.counter.count, prompts)) if self.counter else None
            yield Trial(setting, plan, prompted, tokens)

    def _test_inputs(self, datasets: Sequence[Dataset]) -> set[str]:
        inputs: set[str] = set()
        for dataset in (one for one in datasets if one.split not in fresh.SPLITS):
            options = parse_options(dataset.own(self.options.given))
            tested = find_split(dataset.split, options).test_examples()[: options.test_size]
            inputs.update(twin_key(example.input) for example in tested)
        return inputs

    @functools.cached_property
    def counter(self) -> TokenCounter | None:
        try:
            return TokenCounter(self.tokenizer)
        except UserError as error:
            if "tokenizer" in self.options.given:
                raise
            warn_once(f"prompts are measured in characters and not in tokens, since {error}")
            return None


def distinct_requests(trials: Sequence[Trial]) -> tuple[int, int]:
    """How many requests these trials need, and their prompts' tokens. None is sent twice."""
    tokens = {}
    for trial in trials:
        is_likelihood = trial.plan.options.mode == "likelihood"
        for one, count in zip(
            trial.prompted, trial.tokens or [0] * len(trial.prompted), strict=True
        ):
            tokens[one.prompt, one.item.example.target if is_likelihood else None] = count
    return len(tokens), sum(tokens.values())
