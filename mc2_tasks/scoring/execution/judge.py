"""Judges an answer by whether it gives the gold's rows."""

from collections.abc import Callable
from dataclasses import dataclass

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Example, annotated
from mc2_tasks.scoring.execution.databases import Database
from mc2_tasks.scoring.execution.rows import is_ordered, same_rows
from mc2_tasks.scoring.syntax import MAX_ANSWER_CHARACTERS

EXECUTION_MATCH = "execution_match"
EMPTY_MATCH = "empty_match"  # right, but only in that neither query gives a row


@dataclass(frozen=True)
class Execution:
    """Runs answer and gold on the item's database."""

    database_named: Callable[[str], Database]
    decides: bool  # and does not only add its metrics to those of a benchmark's own scorer
    metrics = (EXECUTION_MATCH, EMPTY_MATCH)

    def check(self, gold: str, example: Example) -> None:
        """Refuse a gold that fails. Beside a benchmark's own metrics, it is only named."""
        database = self.database_named(annotated(example).database)
        try:
            database.expected(gold)
        except UserError as error:
            if self.decides:
                raise
            warn_once(f"{error} That item has no {EXECUTION_MATCH}.")

    def __call__(self, answer: str, gold: str, example: Example) -> dict[str, float]:
        database = self.database_named(annotated(example).database)
        try:
            expected = database.expected(gold)
        except UserError:
            self.check(gold, example)
            return {}
        found = database.found(answer if len(answer) <= MAX_ANSWER_CHARACTERS else "", expected)
        runs = found.error is None
        is_right = runs and same_rows(found.rows, expected.rows, in_order=is_ordered(gold))
        verdicts = {EXECUTION_MATCH: is_right, EMPTY_MATCH: is_right and not found.rows}
        verdicts |= {"exact_match": is_right, "well_formed": runs} if self.decides else {}
        return {name: float(verdict) for name, verdict in verdicts.items()}
