"""The few-shot sampler."""

from collections.abc import Callable, Sequence
from typing import Any

from lm_eval.api.samplers import ContextSampler

from mc2_tasks.core.pool import Example
from mc2_tasks.pipeline.engine import DEFAULT_SEED, Selection

Document = dict[str, Any]


class SelectionSampler(ContextSampler):  # type: ignore[misc]
    """Gives lm-eval the demonstrations for `query`, with `n` meaning n for each primitive.

    lm-eval does not tell a sampler the query, so `SelectingTask` sets these three attributes.
    """

    query: str
    select: Callable[[Sequence[str], int, int | None], list[Selection]]
    document_of: Callable[[Example], Document]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.seed: int | None = DEFAULT_SEED
        self._ready: dict[tuple[str, int, int | None], Selection] = {}

    def set_rnd(self, rnd: int | None) -> "SelectionSampler":
        self.seed = rnd
        return self

    def prepare(self, queries: Sequence[str], n: int) -> list[Selection]:
        """Select for many queries at once, which is far faster than one by one."""
        if new := [query for query in queries if (query, n, self.seed) not in self._ready]:
            selections = self.select(new, n, self.seed) if n else [Selection([], None)] * len(new)
            for query, selection in zip(new, selections, strict=True):
                self._ready[query, n, self.seed] = selection
        return [self._ready[query, n, self.seed] for query in queries]

    def sample(self, n: int, *_args: Any, **_kwargs: Any) -> list[Document]:
        (selection,) = self.prepare([self.query], n)
        return [self.document_of(example) for example in selection.examples]
