"""The names of this package's tasks and groups. The YAML files are generated from these."""

import difflib
from collections.abc import Iterable, Sequence

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import Options, spec_of
from mc2_tasks.core.spec import DEFAULT_SEED, GIVEN
from mc2_tasks.data.benchmarks import (
    FAMILIES,
    PAPER_SPLITS,
    TIERS,
    all_groups,
    all_splits,
    custom,
)
from mc2_tasks.selection.methods import METHODS
from mc2_tasks.tasks.plan import Plan
from mc2_tasks.tasks.source import split_source


def tasks() -> dict[str, tuple[str, str]]:
    """Each task's split and method."""
    return {
        sibling(f"mc2_{split}", method): (split, method)
        for split in (*all_splits(), custom.NAME, *TIERS)
        for method in _methods_of(split)
    }


def split_groups() -> dict[str, Sequence[str]]:
    """Give the splits of each group, under the name that it has with MC²."""
    stems = {**all_groups(), **{name: list(tiers) for name, tiers in FAMILIES.items()}}
    return {"mc2": PAPER_SPLITS, **{f"mc2_{stem}": splits for stem, splits in stems.items()}}


def groups() -> dict[str, list[str]]:
    """Each group's tasks."""
    return {
        sibling(group, method): [sibling(f"mc2_{split}", method) for split in splits]
        for group, splits in split_groups().items()
        for method in _methods_of(splits[0])
    }


def _methods_of(split: str) -> Iterable[str]:
    return [GIVEN] if split in TIERS else METHODS


def split_of(task: str) -> str:
    """Give the split of a task. Given a split's name, that name."""
    return tasks().get(task, (task, ""))[0]


class Catalogue:
    """Looks up this package's tasks, without lm-eval. A subclass adds those in YAML files."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def names(self) -> list[str]:
        return [*tasks(), *groups()]

    def plans(self, name: str) -> Iterable[Plan]:
        """Make the plan of a task, or those of a group's tasks."""
        for task in groups().get(name, [name]):
            split, method = tasks()[task]
            spec = spec_of(self.options, split=split, method=method)
            yield Plan(task, spec, split_source(spec))


def load_plans(
    catalogue: Catalogue, names: Sequence[str], shots: int | None = None, seed: int = DEFAULT_SEED
) -> list[Plan]:
    """Load the plans of these tasks and groups, each once. A typo gets the closest names."""
    for name in names:
        if name not in (known := catalogue.names()):
            close = ", ".join(difflib.get_close_matches(name, known, cutoff=0))
            raise UserError(f"there is no task or group {name!r}. The closest are: {close}.")
    plans = {plan.name: plan for name in names for plan in catalogue.plans(name)}
    return [plan.under(shots, seed) for plan in plans.values()]


def sibling(name: str, method: str) -> str:
    """Give the name of a task or group under a method."""
    return name if method in ("mc2", GIVEN) else f"{name}_{method}"
