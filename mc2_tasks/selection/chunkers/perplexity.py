"""Perplexity chunking: the paper's Algorithm 1, run level by level over many inputs at once."""

import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from mc2_tasks.core.cache import Cache
from mc2_tasks.core.progress import progress_bar
from mc2_tasks.core.query import Query
from mc2_tasks.core.tree import Tree
from mc2_tasks.selection.models.model import HelperModel

if TYPE_CHECKING:
    from mc2_tasks.selection.chunkers.language_model import LanguageModel

Component = tuple[str, ...]

GROUP_SIZE = 100  # inputs that are cut together: enough to batch, and few enough to show progress


def candidate_sentences(component: Component) -> list[str]:
    """One sentence for each place where `component` can be split."""
    whole = " ".join(component)
    halves = ((component[:cut], component[cut:]) for cut in range(1, len(component)))
    return [
        f"Using / to split the sentence {whole}. {' '.join(left)} / {' '.join(right)}"
        for left, right in halves
    ]


class PerplexityChunker:
    """Splits an input where a language model is least surprised by a slash, then its halves."""

    def __init__(self, model: HelperModel) -> None:
        self.model = model

    def __call__(self, queries: Sequence[Query]) -> list[Tree]:
        cuts: dict[Component, int] = {}
        with progress_bar("Chunking", len(queries), "input") as bar:
            for start in range(0, len(queries), GROUP_SIZE):
                group = queries[start : start + GROUP_SIZE]
                self._cut_to_the_leaves({query.primitives for query in group}, cuts)
                bar.update(len(group))
        return [_grow(query.primitives, cuts) for query in queries]

    def release(self) -> None:
        vars(self).pop("_language_model", None)

    @functools.cached_property
    def _language_model(self) -> "LanguageModel":
        from mc2_tasks.selection.chunkers.language_model import LanguageModel

        return LanguageModel(self.model)

    def _cut_to_the_leaves(self, level: set[Component], cuts: dict[Component, int]) -> None:
        # Two primitives can be split in one way only, so the model is not asked.
        while level := {part for part in level if len(part) > 2 and part not in cuts}:
            cuts |= self._best_cuts(sorted(level))
            level = {half for part in level for half in (part[: cuts[part]], part[cuts[part] :])}

    def _best_cuts(self, components: Sequence[Component]) -> dict[Component, int]:
        by_key = {json.dumps(component): component for component in components}

        def compute(keys: list[str]) -> Iterator[dict[str, bytes]]:
            contests = (candidate_sentences(by_key[key]) for key in keys)
            winners = self._language_model.least_perplexing(contests)
            for key, winner in zip(keys, winners, strict=True):
                yield {key: b"%d" % (winner + 1)}

        stored = Cache("cuts", self.model.cache_key).fetch(by_key, compute)
        return {by_key[key]: int(cut) for key, cut in stored.items()}


def _grow(component: Component, cuts: Mapping[Component, int]) -> Tree:
    if len(component) == 1:
        return component[0]
    cut = cuts[component] if len(component) > 2 else 1
    return _grow(component[:cut], cuts), _grow(component[cut:], cuts)
