"""The user's own training and test files, as a benchmark of one split."""

import functools
from collections.abc import Callable
from pathlib import Path

from mc2_tasks.benchmarks import find_syntax
from mc2_tasks.benchmarks.benchmark import Benchmark, InMemory, Parts, Split, TreeFile
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import AnnotatedExample, Example
from mc2_tasks.core.options import Options
from mc2_tasks.core.primitives import find_primitives
from mc2_tasks.core.query import make_query
from mc2_tasks.storage.tables import read_columns

NAME = "custom"
OPTIONS = ("train", "test", "input_column", "target_column", "context_column", "scorer")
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
    syntax = find_syntax(options.scorer)
    train = _read(options.train, options)
    test = _read(options.test, options) if options.test else []
    for where, example in test:
        make_query(example.input, find_primitives, f"{where}: the input")
        if fault := fault_in_gold(example.target):
            raise UserError(f"{where}: the target {fault}.")
    parts = Parts(
        InMemory(tuple(example for _, example in train)),
        InMemory(tuple(example for _, example in test)),
        trees=TreeFile(functools.partial(_path, options.train), _columns(options)),
    )
    # The evaluated model's tokenizer is not known here, but none needs more than a token a byte.
    longest = max(len(example.target.encode()) for _, example in train)
    benchmark = Benchmark(options.scorer, NAME, syntax, {NAME: parts}, longest + SPARE_TOKENS)
    return Split(NAME, benchmark, parts)


def _path(file: str) -> Path:
    return Path(file).expanduser()


def _columns(options: Options) -> list[str]:
    return [options.input_column, options.target_column, *filter(None, [options.context_column])]


def _read(file: str, options: Options) -> list[tuple[str, Example]]:
    """Each example, after its place in the file."""
    rows = read_columns(_path(file), _columns(options))
    return [(where, AnnotatedExample(*cells)) for where, cells in rows]
