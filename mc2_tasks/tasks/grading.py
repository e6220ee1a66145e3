"""The one place where a reply to an item is scored."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Protocol

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import AnnotatedExample, Item
from mc2_tasks.data.benchmarks import find_syntax
from mc2_tasks.data.relabelling import Relabelling
from mc2_tasks.data.scorers import choose_scorer
from mc2_tasks.prompts.format import LABELS
from mc2_tasks.scoring.execution.databases import Databases
from mc2_tasks.scoring.scorer import MAJORITY, Grade, Scorer
from mc2_tasks.scoring.thinking import NOTHING_KNOWN, Thinking, text_of

Golds = str | Sequence[str]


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
        return self.scorer.grade(text_of(reply), item.example, thinking, swap)

    @staticmethod
    def average(grades: Sequence[Grade]) -> dict[str, float]:
        """Average each metric over the grades that have it."""
        values = defaultdict(list)
        for name, value in (pair for grade in grades for pair in grade.metrics.items()):
            values[name].append(value)
        return {name: fmean(own) for name, own in values.items()}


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
    """Make a benchmark's scorer, or a general one such as `text`, that needs no database."""
    return Scorer(find_syntax(name), LABELS)


def score_reply(
    name: str, reply: str | None, gold: Golds, database: str | PathLike[str] | None = None
) -> dict[str, float]:
    """Compute all the metrics of one reply."""
    golds = [gold] if isinstance(gold, str) else gold
    if not (isinstance(golds, list | tuple) and golds and all(isinstance(g, str) for g in golds)):
        raise UserError("the gold must be text, or a list of texts that are each right.")
    if database is not None and Path(database).expanduser().is_dir():
        raise UserError(
            f"database={database} is a folder. Give the SQLite file that the gold is for."
        )
    example = AnnotatedExample("", golds[0], alternatives=tuple(golds[1:]))
    _, scorer = choose_scorer(name, [example], None if database is None else Databases.at(database))
    return ScorerGrader(scorer).score(Item("", example), reply).metrics


def is_correct(
    benchmark: str, reply: str | None, gold: Golds, database: str | PathLike[str] | None = None
) -> bool:
    """Tell whether a model's reply is right, as `exact_match` counts it.

    Args:
        benchmark: The scorer: "scan", "cogs", "cfq", "slog", "geoquery_funql", "geoquery_sql",
            "ecommerce", "fresh", "chains", "text", "exact", "sql", "execution", "calls",
            "brackets", "json" or "file.py:function".
        reply: All that the model wrote, with any prose and thinking. No reply raises an error.
        gold: The right answer, or a list of right answers. One that the scorer cannot parse or
            run raises ValueError.
        database: The SQLite file on which "execution" runs both.

    >>> is_correct("scan", "The answer is `WALK WALK`.", "(WALK) * 2")
    True
    """
    return score_reply(benchmark, reply, gold, database)["exact_match"] == 1
