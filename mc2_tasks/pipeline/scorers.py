"""Scorers by name, for replies to this package's prompts."""

from mc2_tasks.benchmarks import find_syntax
from mc2_tasks.prompting.format import LABELS
from mc2_tasks.scoring.scorer import Scorer
from mc2_tasks.scoring.thinking import text_of


def find_scorer(name: str) -> Scorer:
    """`name` is a benchmark's, `text` or `sql`."""
    return Scorer(find_syntax(name), LABELS)


def score_reply(name: str, reply: str | None, gold: str) -> dict[str, float]:
    """All the metrics of one reply."""
    scorer = find_scorer(name)
    return scorer.score(scorer.read(text_of(reply)), gold)


def is_correct(benchmark: str, reply: str | None, gold: str) -> bool:
    """Whether a model's reply is right, as `exact_match` counts it.

    `benchmark` is "scan", "cogs", "cfq", "slog", "geoquery_funql", "geoquery_sql", "ecommerce",
    "sql" or "text". No reply raises an error; a `gold` that is no such answer raises ValueError.
    """
    return score_reply(benchmark, reply, gold)["exact_match"] == 1
