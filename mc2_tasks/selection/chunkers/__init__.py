"""Chunkers: from an input to a tree with its primitives at the leaves."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from mc2_tasks.core.query import Query
from mc2_tasks.core.spec import SelectionSpec
from mc2_tasks.core.tree import Tree
from mc2_tasks.selection.chunkers.benepar import BeneparChunker
from mc2_tasks.selection.chunkers.parser_model import ParserModel
from mc2_tasks.selection.chunkers.perplexity import PerplexityChunker
from mc2_tasks.selection.models.model import HelperModel


class Chunker(Protocol):
    """Costs nothing to make: it loads its model when it meets an input that is not cached."""

    @property
    def model(self) -> HelperModel | None: ...

    def __call__(self, queries: Sequence[Query]) -> Iterable[Tree]: ...

    def release(self) -> None:
        """Free the model. A later call loads it again."""


CHUNKERS: dict[str, Callable[[SelectionSpec], Chunker]] = {
    "ppl": lambda spec: PerplexityChunker(HelperModel.of("ppl_model", spec)),
    "benepar": lambda spec: BeneparChunker(ParserModel.of("parser_model", spec)),
}
