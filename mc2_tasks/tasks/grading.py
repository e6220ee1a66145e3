"""The one place where a reply to an item is scored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Protocol

from mc2_tasks.core.examples import Example, Item
from mc2_tasks.data.benchmarks import find_syntax
from mc2_tasks.data.relabelling import Relabelling
from mc2_tasks.prompts.format import LABELS
from mc2_tasks.scoring.scorer import MAJORITY, Answer, Scorer
from mc2_tasks.scoring.thinking import NOTHING_KNOWN, Thinking, text_of


@dataclass(frozen=True)
class Grade:
    """The metrics of one reply, and the answer that was found in it."""

    metrics: dict[str, float]
    answer: Answer


class Grader(Protocol):
    """Scores replies: by one of our scorers, or by the filters and metrics of a user's task."""

    def score(self, item: Item, reply: str | None, thinking: Thinking = NOTHING_KNOWN) -> Grade: ...

    def average(self, grades: Sequence[Grade]) -> dict[str, float]: ...


@dataclass(frozen=True)
class ScorerGrader:
    """Finds a reply's answer, undoes any relabelling, and compares it with the item's gold."""

    scorer: Scorer
    relabelling: Relabelling | None = None

    def score(self, item: Item, reply: str | None, thinking: Thinking = NOTHING_KNOWN) -> Grade:
        swap = self.relabelling.of(item).swap if self.relabelling else str
        answer = self.scorer.read(text_of(reply), thinking, swap)
        return Grade(self.scorer.score(answer, item.example.target), answer)

    @staticmethod
    def average(grades: Sequence[Grade]) -> dict[str, float]:
        return {name: fmean(grade.metrics[name] for grade in grades) for name in grades[0].metrics}


def item_metrics(grades: Sequence[Grade]) -> dict[str, float]:
    """Each metric's mean over the replies to one item. With several, also a majority vote."""
    means = ScorerGrader.average(grades)
    if len(grades) == 1:
        return means
    # Replies with no answer that parses have no vote. A tie goes to the earlier reply.
    voters = [grade for grade in grades if grade.metrics["well_formed"]]
    votes = Counter((voter.answer.tokens, voter.metrics["exact_match"]) for voter in voters)
    return means | {MAJORITY: votes.most_common(1)[0][0][1] if votes else 0.0}


def find_scorer(name: str) -> Scorer:
    """`name` is a benchmark's, or a general one such as `text`."""
    return Scorer(find_syntax(name), LABELS)


def score_reply(name: str, reply: str | None, gold: str) -> dict[str, float]:
    """All the metrics of one reply."""
    return ScorerGrader(find_scorer(name)).score(Item("", Example("", gold)), reply).metrics


def is_correct(benchmark: str, reply: str | None, gold: str) -> bool:
    """Whether a model's reply is right, as `exact_match` counts it.

    Args:
        benchmark: The scorer: "scan", "cogs", "cfq", "slog", "geoquery_funql", "geoquery_sql",
            "ecommerce", "fresh", "text", "exact", "sql", "brackets" or "json".
        reply: All that the model wrote, with any prose and thinking. No reply raises an error.
        gold: The right answer. One that the scorer cannot parse raises ValueError.

    >>> is_correct("scan", "The answer is `WALK WALK`.", "(WALK) * 2")
    True
    """
    return score_reply(benchmark, reply, gold)["exact_match"] == 1
