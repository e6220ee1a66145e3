"""The conversions that make exact match fair, as lm-eval's filter and metrics."""

from collections.abc import Iterable, Sequence

from lm_eval.api.filter import Filter

from mc2_tasks.harness.sampler import Document
from mc2_tasks.pipeline.scorers import find_scorer
from mc2_tasks.scoring.scorer import Answer


class Reply(str):
    """A reply's text with its answer, which depends on more than a filter is told."""

    answer: Answer

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)  # other ranks and copies of the results need only the text


class CanonicalFilter(Filter):  # type: ignore[misc]
    """Finds each reply's answer and gives its canonical form."""

    def __init__(self, scorer: str) -> None:
        self._scorer = find_scorer(scorer)

    def apply(self, resps: Iterable[Sequence[str]], docs: object) -> list[Answer | list[Answer]]:
        """An answer for each item, or a list of them where `repeats` is above 1."""
        read = [list(map(self._read, replies)) for replies in resps]
        return [answers[0] if len(answers) == 1 else answers for answers in read]

    def _read(self, reply: str) -> Answer:
        return reply.answer if isinstance(reply, Reply) else self._scorer.read(reply)


def answers_in(filtered: Answer | list[Answer]) -> list[Answer]:
    """What the filter gave for one item, always as a list."""
    return filtered if isinstance(filtered, list) else [filtered]


def process_results(
    scorer: str, doc: Document, results: Sequence[Answer | list[Answer]]
) -> dict[str, float]:
    """A filter sees only replies, so the gold is converted here, by the same code."""
    return find_scorer(scorer).score_all(answers_in(results[0]), doc.get("plain", doc)["target"])
