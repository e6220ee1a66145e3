"""The few-shot sampler."""

from collections.abc import Sequence
from typing import Any

from lm_eval.api.samplers import ContextSampler

from mc2_tasks.core.options import DEFAULT_SEED

Document = dict[str, Any]
NOTES = "mc2"  # the field of a logged document that says how its item was prompted and read


class SelectionSampler(ContextSampler):  # type: ignore[misc]
    """Hands lm-eval the demonstrations that a plan chose.

    lm-eval does not tell a sampler the query, so the task sets `chosen` before each prompt.
    """

    chosen: Sequence[Document] = ()
    seed: int | None = DEFAULT_SEED

    def set_rnd(self, rnd: int | None) -> "SelectionSampler":
        self.seed = rnd
        return self

    def sample(self, *_args: Any, **_kwargs: Any) -> list[Document]:
        return list(self.chosen)
