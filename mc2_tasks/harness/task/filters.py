"""lm-eval's filter and metrics for our splits. The plan does the scoring."""

from collections.abc import Callable, Iterable, Sequence

from lm_eval.api.filter import Filter

from mc2_tasks.harness.task.documents import Document
from mc2_tasks.scoring.scorer import Grade
from mc2_tasks.tasks.grading import item_metrics


class Filtered(str):
    """A reply's canonical answer, which lm-eval logs as text, with its grade."""

    grade: Grade

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)  # other ranks and copies of the results need only the text


class CanonicalFilter(Filter):  # type: ignore[misc]
    """Gives each reply's answer in canonical form. The task supplies `score`."""

    def __init__(self, score: Callable[[Document, str], Grade], **_others: object) -> None:
        self._score = score

    def apply(
        self, resps: Iterable[Sequence[str]], docs: Sequence[Document]
    ) -> list[Filtered | list[Filtered]]:
        """Extract an answer for each item, or a list of them where `repeats` is above 1."""
        read = [
            [self._read(doc, value) for value in own] for own, doc in zip(resps, docs, strict=True)
        ]
        return [answers[0] if len(answers) == 1 else answers for answers in read]

    def _read(self, doc: Document, reply: str) -> Filtered:
        grade = self._score(doc, reply)
        filtered = Filtered(grade.answer)
        filtered.grade = grade
        return filtered


def grades_in(filtered: Filtered | list[Filtered]) -> list[Grade]:
    """Give the grade of each reply to one item."""
    return [answer.grade for answer in (filtered if isinstance(filtered, list) else [filtered])]


def process_results(_doc: Document, results: Sequence[Filtered]) -> dict[str, float]:
    return item_metrics(grades_in(results[0]))
