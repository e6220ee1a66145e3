"""The conversions that make exact match fair, as lm-eval's filter and metrics."""

from collections.abc import Iterable, Sequence

from lm_eval.api.filter import Filter

from mc2_tasks.harness.sampler import Document
from mc2_tasks.pipeline.scorers import find_scorer
from mc2_tasks.scoring.answers import Answer


class CanonicalFilter(Filter):  # type: ignore[misc]
    """Finds each reply's answer and gives its canonical form."""

    def __init__(self, scorer: str) -> None:
        self._scorer = find_scorer(scorer)

    def apply(self, resps: Iterable[Sequence[str | None]], docs: object) -> list[Answer]:
        return [self._scorer.read(replies[0]) for replies in resps]


def process_results(scorer: str, doc: Document, results: Sequence[Answer]) -> dict[str, float]:
    """A filter sees only replies, so the gold is converted here, by the same code."""
    return find_scorer(scorer).score(results[0], doc["target"])
