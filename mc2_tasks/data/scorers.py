"""What the options `scorer` and `database` come to, for a user's own examples."""

from collections.abc import Sequence
from dataclasses import replace

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example
from mc2_tasks.data.benchmarks import find_syntax
from mc2_tasks.prompts.format import LABELS
from mc2_tasks.scoring import text
from mc2_tasks.scoring.choice import AUTO, EXECUTION, likeliest_scorer
from mc2_tasks.scoring.execution.databases import Databases
from mc2_tasks.scoring.execution.judge import Execution
from mc2_tasks.scoring.own import OwnJudge, is_own
from mc2_tasks.scoring.scorer import Scorer


def choose_scorer(
    given: str, train: Sequence[Example], databases: Databases | None = None
) -> tuple[str, Scorer]:
    """Resolve the option `scorer`. Returns the name that a signature gives it, and the scorer."""
    if ":" in given:
        judge, finder = OwnJudge.load(given), likeliest_scorer(train)
        syntax = find_syntax(finder)
        syntax = replace(syntax, fallback=text.EXACT) if syntax.spans else syntax
        return f"{finder}+{judge.identity}", Scorer(syntax, LABELS, judge=judge)
    if is_own(given):
        raise UserError(f"this was made for your own scorer {given}: give scorer=file.py:function.")
    name = given if given != AUTO else EXECUTION if databases else likeliest_scorer(train)
    if name != EXECUTION:
        return name, Scorer(find_syntax(name), LABELS)
    if databases is None:
        raise UserError("scorer=execution needs a database: a SQLite file, or a folder of them.")
    execution = Execution(databases.named, decides=True)
    return name, Scorer(find_syntax(name), LABELS, judge=execution)
