"""The user's own training and test files, as a benchmark of one split."""

import functools
from collections.abc import Callable
from pathlib import Path

from mc2_tasks.benchmarks import find_syntax
from mc2_tasks.benchmarks.benchmark import Benchmark, InMemory, Parts, Split, TreeFile
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import AnnotatedExample, Example
from mc2_tasks.core.options import OPTIONS as ALL_OPTIONS
from mc2_tasks.core.options import Options
from mc2_tasks.core.primitives import RULES, warn_if_unspaced
from mc2_tasks.core.query import make_query
from mc2_tasks.storage.columns import FileLayout
from mc2_tasks.storage.tables import read_columns

NAME = "custom"
OPTIONS = [name for name, option in ALL_OPTIONS.items() if option.about.startswith("custom:")]
SPARE_TOKENS = 16  # for the stop sequence


def custom_split(
    options: Options, fault_in_gold: Callable[[str], str | None], *, needs_test: bool = True
) -> Split:
    """Reads the files at once, so that a mistake in them is named with its row."""
    if options.train is None or (needs_test and options.test is None):
        raise UserError(
            "mc2_custom needs your files: --metadata mc2_train=FILE mc2_test=FILE to lm_eval, "
            "or --train FILE --test FILE to mc2."
        )
    syntax, rule = find_syntax(options.scorer), RULES[options.primitives]
    train = _read(options.train, options)
    test = _read(options.test, options) if options.test else []
    for where, example in test:
        make_query(example.input, rule, f"{where}: the input")
        if fault := fault_in_gold(example.target):
            raise UserError(f"{where}: the target {fault}.")
    warn_if_unspaced([example.input for _, example in train], rule)
    parts = Parts(
        InMemory(tuple(example for _, example in train)),
        InMemory(tuple(example for _, example in test)),
        trees=TreeFile(functools.partial(_path, options.train), _layout(options)),
    )
    # The evaluated model's tokenizer is not known here, but none needs more than a token a byte.
    longest = max(len(example.target.encode()) for _, example in train)
    benchmark = Benchmark(options.scorer, NAME, syntax, {NAME: parts}, longest + SPARE_TOKENS, rule)
    return Split(NAME, benchmark, parts)


def _path(file: str) -> Path:
    return Path(file).expanduser()


def _layout(options: Options) -> FileLayout:
    names = options.input_column, options.target_column
    if not options.header:
        names = options.given.get("input_column", "1"), options.given.get("target_column", "2")
    columns = [*names, *filter(None, [options.context_column])]
    return FileLayout(columns, options.header, options.given.get("quoting"))


def _read(file: str, options: Options) -> list[tuple[str, Example]]:
    """Each example, with its place in the file for messages."""
    rows = read_columns(_path(file), _layout(options))
    return [(where, AnnotatedExample(*cells)) for where, cells in rows]
