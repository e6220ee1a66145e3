"""The names of this package's tasks and groups. The YAML files are generated from these."""

import difflib
from collections.abc import Collection, Sequence

from mc2_tasks.benchmarks import PAPER_SPLITS, all_groups, all_splits, custom
from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import Options
from mc2_tasks.pipeline.plan import Plan
from mc2_tasks.pipeline.source import SplitSource
from mc2_tasks.pipeline.strategy import Strategy
from mc2_tasks.selection.methods import METHODS


def tasks() -> dict[str, tuple[str, str]]:
    """Each task's split and method."""
    return {
        _sibling(f"mc2_{split}", method): (split, method)
        for split in (*all_splits(), custom.NAME)
        for method in METHODS
    }


def split_groups() -> dict[str, Sequence[str]]:
    """The splits of each group, under the name that it has with MC²."""
    return {"mc2": PAPER_SPLITS, **{f"mc2_{stem}": splits for stem, splits in all_groups().items()}}


def groups() -> dict[str, list[str]]:
    """Each group's tasks."""
    return {
        _sibling(group, method): [_sibling(f"mc2_{split}", method) for split in splits]
        for group, splits in split_groups().items()
        for method in METHODS
    }


def split_of(task: str) -> str:
    """For commands that need only the data, which sibling tasks share. A split's name will do."""
    return tasks().get(task, (task, ""))[0]


def load_plans(names: Sequence[str], options: Options, budget: Budget, seed: int) -> list[Plan]:
    """The plans of these tasks and groups, each once."""
    known, members = tasks(), groups()
    require_known(names, [*known, *members])
    wanted = dict.fromkeys(task for name in names for task in members.get(name, [name]))
    plans = []
    for name in wanted:
        split, method = known[name]
        strategy = Strategy(METHODS[method], options)
        plans.append(Plan(name, SplitSource(split, options), strategy, budget, seed))
    return plans


def require_known(names: Sequence[str], known: Collection[str]) -> None:
    """Refuse a mistyped name, with the closest ones."""
    for name in names:
        if name not in known:
            close = ", ".join(difflib.get_close_matches(name, known, cutoff=0))
            raise UserError(f"there is no task or group {name!r}. The closest are: {close}.")


def _sibling(name: str, method: str) -> str:
    return name if method == "mc2" else f"{name}_{method}"
