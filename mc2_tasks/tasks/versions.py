"""A task's version: one number in the signature, but two inside.

A corrected scorer leaves the prompts' version alone, so that stored replies are rescored and not
asked for again.
"""

from typing import NamedTuple

from mc2_tasks.core.spec import ItemSpec
from mc2_tasks.data.benchmarks import TIERS, all_splits, custom, find_syntax

SELECTION_VERSION = 1  # for users' own tasks, to which this package gives only demonstrations
CUSTOM_SCORING = LIKELIHOOD_SCORING = 4


class Versions(NamedTuple):
    """The task versions at which the prompts and the scoring last changed."""

    prompts: int
    scoring: int

    @property
    def current(self) -> int:
        return max(self)

    def with_same_prompts(self) -> list[str]:
        """List the task versions, as signatures give them, that had today's prompts."""
        return [str(number) for number in range(self.prompts, self.current + 1)]


def versions_of(test: ItemSpec) -> Versions:
    """Look up the versions of a task on one of this package's splits, whose scorer is resolved."""
    split = all_splits().get(test.split) or TIERS.get(test.split)
    benchmark = split.benchmark if split else None
    scoring = max(
        find_syntax(test.scorer).version,
        CUSTOM_SCORING * (test.split == custom.NAME),
        LIKELIHOOD_SCORING * (test.mode == "likelihood"),
    )
    return Versions(benchmark.prompts_version if benchmark else 1, scoring)
