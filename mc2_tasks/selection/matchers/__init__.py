"""Matchers: from a text to its similarity to each pool example."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from mc2_tasks.core.options import Options
from mc2_tasks.core.pool import Pool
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
        """The same matcher for another pool. It shares any model that is loaded."""


MATCHERS: dict[str, Callable[[Pool, Options], Matcher]] = {
    "vector": lambda pool, options: VectorMatcher(pool, encoder_model(options)),
    "bm25": lambda pool, options: Bm25Matcher(pool),
}
