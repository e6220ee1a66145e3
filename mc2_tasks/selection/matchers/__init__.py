"""Matchers: from a text to its similarity to each pool example."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from mc2_tasks.core.pool import Pool
from mc2_tasks.core.spec import SelectionSpec
from mc2_tasks.selection.matchers.bm25 import Bm25Matcher
from mc2_tasks.selection.matchers.vector import VectorMatcher, encoder_model
from mc2_tasks.selection.models.model import HelperModel
from mc2_tasks.selection.similarity import Similarity


class Matcher(Protocol):
    """Costs nothing to make: it loads and indexes when first called."""

    @property
    def model(self) -> HelperModel | None: ...

    def __call__(self, texts: Sequence[str]) -> Iterable[Similarity]: ...

    def release(self) -> None:
        """Free the model. A later call loads it again."""

    def on(self, pool: Pool) -> "Matcher":
        """Make the same matcher for another pool. It shares any model that is loaded."""


MATCHERS: dict[str, Callable[[Pool, SelectionSpec], Matcher]] = {
    "vector": lambda pool, spec: VectorMatcher(pool, encoder_model(spec)),
    "bm25": lambda pool, spec: Bm25Matcher(pool),
}
