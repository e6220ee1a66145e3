"""The user's own training and test files."""

from pathlib import Path

from mc2_tasks.benchmarks import SPLITS
from mc2_tasks.benchmarks.split import InMemory, Row, Split
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import DataOptions
from mc2_tasks.core.primitives import find_primitives
from mc2_tasks.pipeline.scorers import SYNTAXES
from mc2_tasks.scoring.answers import MAX_ANSWER_CHARACTERS, read_answer, visible_part
from mc2_tasks.selection.job import make_query
from mc2_tasks.storage.tables import read_columns

OPTIONS = ("train", "test", "input_column", "target_column", "context_column", "scorer")
SPARE_TOKENS = 16  # for the stop sequence


def find_split(name: str, options: DataOptions, *, needs_test: bool = True) -> Split:
    """One of this package's splits, or for `custom` the user's."""
    if name == "custom":
        return _custom_split(options, needs_test)
    if name not in SPLITS:
        raise UserError(f"{name} is not a split. Use {', '.join(SPLITS)} or custom.")
    return SPLITS[name]


def columns(options: DataOptions) -> list[str]:
    return [options.input_column, options.target_column, *filter(None, [options.context_column])]


def _custom_split(options: DataOptions, needs_test: bool) -> Split:
    if options.train is None or (needs_test and options.test is None):
        raise UserError(
            "mc2_custom needs your files: --metadata mc2_train=FILE mc2_test=FILE to lm_eval, "
            "or --train FILE --test FILE to mc2."
        )
    train = _read(options.train, options)
    test = _read(options.test, options) if options.test else []
    for where, row in test:
        make_query(row.input, find_primitives, f"{where}: the input")
        _check_target(row.target, options.scorer, where)
    # The evaluated model's tokenizer is not known here, but none needs more than a token a byte.
    longest = max(len(row.target.encode()) for _, row in train)
    rows = (InMemory(tuple(row for _, row in part)) for part in (train, test))
    return Split("custom", next(rows), next(rows), options.scorer, longest + SPARE_TOKENS)


def _read(file: str, options: DataOptions) -> list[tuple[str, Row]]:
    rows = read_columns(Path(file).expanduser(), columns(options))
    return [(where, Row(*cells)) for where, cells in rows]


def _check_target(target: str, scorer: str, where: str) -> None:
    """A gold that no reply could match would lower the score in silence."""
    if visible_part(target) != target:
        raise UserError(
            f"{where}: the target has a think tag or a line that starts with 'Input:', "
            "which is where replies are cut."
        )
    if not read_answer(SYNTAXES[scorer], target).well_formed:
        raise UserError(
            f"{where}: the target is not an answer that scorer={scorer} can parse, "
            f"in at most {MAX_ANSWER_CHARACTERS} characters."
        )
