"""The runs of a comparison: data x methods x k x seeds, and what their prompts cost."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Item
from mc2_tasks.core.functions import load_function
from mc2_tasks.core.options import OPTIONS, Options, options_of, parse_options, spec_of
from mc2_tasks.core.primitives import twin_key
from mc2_tasks.core.spec import GIVEN, ZERO_SHOT, SelectionSpec
from mc2_tasks.data.benchmarks import TIERS
from mc2_tasks.experiments.compare.datasets import Dataset
from mc2_tasks.prompts.tokens import TokenCounter
from mc2_tasks.selection.methods import Method
from mc2_tasks.selection.strategy import Plugins, Strategy
from mc2_tasks.tasks.catalogue import sibling
from mc2_tasks.tasks.data import find_split
from mc2_tasks.tasks.plan import Plan
from mc2_tasks.tasks.prompted import PromptedItem
from mc2_tasks.tasks.source import Source, split_source

_OF_A_METHOD = {*options_of("selection")} - {"selections"}  # the others shape data or prompt


@dataclass(frozen=True, eq=False)
class Setting:
    """A method with the options that are its own, such as k."""

    method: str
    plugins: Plugins
    options: Options

    @property
    def is_zero_shot(self) -> bool:
        return self is NO_EXAMPLES

    @property
    def name(self) -> str:
        return " ".join([self.method, *(f"{k}={v}" for k, v in sorted(self.options.items()))])


NO_EXAMPLES = Setting(ZERO_SHOT, Plugins(Method(ZERO_SHOT, lambda _job, _queries: ())), {})


@dataclass(frozen=True, eq=False)
class Trial:
    """One run: a setting with one seed on one data set."""

    setting: Setting
    dataset: Dataset
    plan: Plan
    prompted: Sequence[PromptedItem]
    tokens: Sequence[int] | None  # of each prompt; None if there is no tokenizer

    @property
    def mean_tokens(self) -> float | None:
        return None if self.tokens is None else fmean(self.tokens)

    @property
    def mean_size(self) -> float:
        """The prompts' mean length in tokens, or in characters if tokens were not counted."""
        return self.mean_tokens or fmean(len(prompted.prompt) for prompted in self.prompted)

    @functools.cached_property
    def items(self) -> list[Item]:
        return [prompted.item for prompted in self.prompted]

    def longest_run(self) -> tuple[Plan, list[Item]]:
        """Give the plan with those few of its items that are the likeliest not to fit a context."""
        sizes = self.tokens or [len(prompted.prompt) for prompted in self.prompted]
        longest = sorted(range(len(sizes)), key=sizes.__getitem__)[-5:]
        return self.plan, [self.prompted[at].item for at in sorted(longest)]


def find_settings(methods: Sequence[str], ks: Sequence[int | None]) -> list[Setting]:
    """Cross methods with k. A method is a name or `file.py:function`, then any `option=value`."""
    settings = {ZERO_SHOT: NO_EXAMPLES} if 0 in ks else {}
    for text in dict.fromkeys(methods):
        name, *pairs = re.split(r"\s+(?=\w+=)", text.strip())
        method, plugins = Plugins.of(load_function(name) if ":" in name else name)
        allowed = sorted(_OF_A_METHOD | {"augment", "prompt", "same_context"})
        own = parse_options(dict(pair.split("=", 1) for pair in pairs), allowed)
        takes_k = method != GIVEN and Strategy(SelectionSpec(method), plugins).method.takes_k
        for k in ks if takes_k and "k" not in own else [own.get("k")]:
            if k == 0:  # which is the same under every method
                settings[ZERO_SHOT] = NO_EXAMPLES
                continue
            options = {key: value for key, value in {**own, "k": k}.items() if value is not None}
            setting = Setting(method, plugins, options)
            other = settings.setdefault(setting.name, setting).plugins.method
            if other and plugins.method and other.identity != plugins.method.identity:
                raise UserError(f"two methods are named {method}. Rename one function.")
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
        given = dataset.own(self.options) | dict(setting.options)
        given |= {"part": part} if part == "dev" else {}
        spec = spec_of(given, split=dataset.split, method=setting.method)
        if setting.is_zero_shot:
            spec = spec.with_values(shots=0, method=GIVEN if dataset.split in TIERS else ZERO_SHOT)
        key = str(replace(spec, selection=SelectionSpec()))
        if key not in self._sources:
            self._sources[key] = split_source(spec)
        name = sibling(f"mc2_{dataset.split}", spec.selection.method)
        plan = Plan(name, spec, self._sources[key], setting.plugins)
        # An option for the whole comparison is for those methods that read it.
        unread = _OF_A_METHOD - {*plan.demonstrations.options_read(), *setting.options}
        plan = replace(plan, spec=spec.with_values(**{n: OPTIONS[n].default for n in unread}))
        plan.check()
        is_seeded = (
            spec.selection.method != GIVEN and Strategy(spec.selection, plan.plugins).method.seeded
        )
        return [plan.under(None, seed) for seed in self.seeds] if is_seeded else [plan]

    def trials(
        self, settings: Sequence[Setting], datasets: Sequence[Dataset], part: str
    ) -> Iterator[Trial]:
        """Select for each run. Every plan is checked before the first selection is made.

        One data set's development rows can be another's test rows, and those are left out.
        """
        plans = [
            (setting, dataset, plan)
            for setting, dataset in itertools.product(settings, datasets)
            for plan in self.plans(setting, dataset, part)
        ]
        tested = self._test_inputs(datasets) if part == "dev" else set()

        def untested(plan: Plan) -> list[Item]:
            items = (item for item in plan.items if twin_key(item.example.input) not in tested)
            return list(itertools.islice(items, self.limit))

        runs = [(*run, untested(run[2])) for run in plans]
        if not any(items for *_, items in runs):
            raise UserError(
                "every development item is also a test item of one of these data sets, so none is "
                "left to choose a setting on. Compare on fewer data sets at a time."
            )
        for setting, dataset, plan, items in (run for run in runs if run[3]):
            prompted = plan.prompts(items, chat=self.is_chat)
            prompts = (prompt.messages or prompt.prompt for prompt in prompted)
            tokens = list(map(self.counter.count, prompts)) if self.counter else None
            yield Trial(setting, dataset, plan, prompted, tokens)

    def _test_inputs(self, datasets: Sequence[Dataset]) -> set[str]:
        inputs: set[str] = set()
        for dataset in (dataset for dataset in datasets if dataset.split not in TIERS):
            spec = spec_of(dataset.own(self.options), split=dataset.split)
            tested = find_split(spec).tested(spec.test)
            inputs.update(twin_key(example.input) for example in tested)
        return inputs

    @functools.cached_property
    def counter(self) -> TokenCounter | None:
        try:
            return TokenCounter(self.tokenizer)
        except UserError as error:
            if "tokenizer" in self.options:
                raise
            warn_once(f"prompts are measured in characters and not in tokens, since {error}")
            return None
