"""The table of scorers."""

from mc2_tasks.benchmarks import cfq_query, cogs, ecommerce, funql, geoquery_sql, scan
from mc2_tasks.core.errors import UserError
from mc2_tasks.scoring import sql, text
from mc2_tasks.scoring.answers import Syntax, read_answer
from mc2_tasks.scoring.metrics import score

SYNTAXES: dict[str, Syntax] = {
    "text": text.SYNTAX,
    "sql": sql.SYNTAX,
    "scan": scan.SYNTAX,
    "cogs": cogs.SYNTAX,
    "cfq": cfq_query.SYNTAX,
    "geoquery_funql": funql.SYNTAX,
    "geoquery_sql": geoquery_sql.SYNTAX,
    "ecommerce": ecommerce.SYNTAX,
}


def score_reply(scorer: str, reply: str | None, gold: str) -> dict[str, float]:
    if scorer not in SYNTAXES:
        raise UserError(f"{scorer!r} is not a scorer. Use one of: {', '.join(SYNTAXES)}.")
    return score(SYNTAXES[scorer], read_answer(SYNTAXES[scorer], reply), gold)


def is_correct(benchmark: str, reply: str | None, gold: str) -> bool:
    """Whether a model's reply is right, as `exact_match` counts it.

    `benchmark` is "scan", "cogs", "cfq", "geoquery_funql", "geoquery_sql", "ecommerce", "sql" or
    "text". No reply raises an error; a `gold` that is no answer in that syntax raises ValueError.
    """
    return score_reply(benchmark, reply, gold)["exact_match"] == 1
