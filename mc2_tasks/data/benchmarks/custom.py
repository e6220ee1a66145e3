"""The user's own files, as a benchmark of one split."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import OPTIONS as ALL_OPTIONS
from mc2_tasks.core.options import Options
from mc2_tasks.core.primitives import RULES
from mc2_tasks.data.benchmarks import find_syntax
from mc2_tasks.data.benchmarks.benchmark import Benchmark, InMemory, Parts, Split, TreeFile
from mc2_tasks.data.files.examples import layout_of, paths_of, read_examples
from mc2_tasks.data.files.tables import Row
from mc2_tasks.data.splitting.folder import PARTS, Origin, origin_of
from mc2_tasks.scoring.choice import choose_scorer

NAME = "custom"
OPTIONS = [name for name, option in ALL_OPTIONS.items() if option.about.startswith("custom:")]
FILE_OPTIONS = [
    "input_column",
    "target_column",
    "header",
    "quoting",
    "encoding",
]  # `mc2 split` uses them up
SPARE_TOKENS = 16  # for the stop sequence


def custom_split(
    options: Options,
    check: Callable[[Options, Sequence[Row]], Callable[[Row], None]],
    *,
    needs_test: bool = True,
) -> Split:
    """Reads the files at once, so that a mistake is named with its row. `check` is for items."""
    origin = None
    if options.data:
        options, origin = _from_folder(Path(options.data).expanduser(), options)
    is_dev = options.part == "dev" and options.dev
    if options.train is None or (needs_test and options.test is None and not is_dev):
        raise UserError(
            "mc2_custom needs your files: --metadata mc2_train=FILE mc2_test=FILE to lm_eval, "
            "or --train FILE --test FILE to mc2. For a folder from `mc2 split`, give mc2_data=DIR "
            "or --data DIR."
        )
    train_file = options.train
    if options.same_context and not options.context_column:
        raise UserError("same_context needs a context_column, whose cells are to be the same.")
    train = read_examples(train_file, options)
    options = replace(options, scorer=choose_scorer(options.scorer, (e.target for e in train)))
    test, dev = (
        read_examples(file, options, functools.partial(check, options)) if file else ()
        for file in (options.test, options.dev)
    )
    path = paths_of(train_file)[0]
    trees = TreeFile(lambda: path, layout_of(options))
    parts = Parts(InMemory(train), InMemory(test), InMemory(dev) if dev else None, trees)
    # The evaluated model's tokenizer is not known here, but none needs more than a token a byte.
    room = max(len(example.target.encode()) for example in (*train, *dev, *test)) + SPARE_TOKENS
    syntax, rule = find_syntax(options.scorer), RULES[options.primitives]
    return Split(
        NAME, Benchmark(options.scorer, NAME, syntax, {NAME: parts}, room, rule), parts, origin
    )


def _from_folder(folder: Path, options: Options) -> tuple[Options, Origin]:
    """The options with the folder's three files in place of `data`."""
    if clashing := [name for name in (*PARTS, *FILE_OPTIONS) if name in options.given]:
        raise UserError(
            f"data cannot go with {clashing[0]}: a folder from `mc2 split` has its own files, "
            "with the columns input and target."
        )
    origin, dev = origin_of(folder), folder / "dev.jsonl"
    return replace(
        options,
        train=str(folder / "train.jsonl"),
        dev=str(dev) if dev.is_file() and dev.stat().st_size else None,
        test=str(folder / "test.jsonl"),
        scorer=options.given.get("scorer") or origin.scorer,
        context_column=options.context_column or origin.context_column,
    ), origin
