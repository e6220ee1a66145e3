"""The user's own files, as a benchmark of one split."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import options_of
from mc2_tasks.core.primitives import RULES, PrimitiveRule
from mc2_tasks.core.query import make_query
from mc2_tasks.core.spec import FileSpec, RunSpec
from mc2_tasks.data.benchmarks import find_syntax
from mc2_tasks.data.benchmarks.benchmark import Benchmark, InMemory, Parts, Split, TreeFile
from mc2_tasks.data.files.examples import example_of, layout_of, paths_of, read_examples
from mc2_tasks.data.files.tables import FileRow
from mc2_tasks.data.splitting.folder import PARTS, Origin, origin_of
from mc2_tasks.prompts.format import LABELS
from mc2_tasks.scoring.choice import AUTO, choose_scorer
from mc2_tasks.scoring.syntax import MAX_ANSWER_CHARACTERS

NAME = "custom"
OPTIONS = [*options_of("files"), "primitives", "same_context", "scorer"]
USED_UP = ["input_column", "target_column", "header", "quoting", "encoding"]  # by `mc2 split`
SPARE_TOKENS = 16  # for the stop sequence


def custom_split(spec: RunSpec, *, needs_test: bool = True) -> Split:
    """Read the user's files at once, so that a mistake is named with its row."""
    files, scorer, origin = spec.files, spec.test.scorer, None
    if files.data:
        files, origin = _from_folder(Path(files.data).expanduser(), files)
        scorer = origin.scorer if scorer == AUTO else scorer
    is_dev = spec.test.part == "dev" and files.dev
    if files.train is None or (needs_test and files.test is None and not is_dev):
        raise UserError(
            "mc2_custom needs your files: --metadata mc2_train=FILE mc2_test=FILE to lm_eval, "
            "or --train FILE --test FILE to mc2. For a folder from `mc2 split`, give mc2_data=DIR "
            "or --data DIR."
        )
    if spec.pool.same_context and not files.context_column:
        raise UserError("same_context needs a context_column, whose cells are to be the same.")
    layout = layout_of(files, scorer)
    rule = RULES[spec.pool.primitives]
    path = paths_of(files.train)[0]
    train = read_examples(files.train, layout)
    scorer = choose_scorer(scorer, (example.target for example in train))
    check = functools.partial(testability, scorer, rule)
    test, dev = (
        read_examples(file, layout, check) if file else () for file in (files.test, files.dev)
    )
    trees = TreeFile(lambda: path, layout)
    parts = Parts(InMemory(train), InMemory(test), InMemory(dev) if dev else None, trees)
    # The evaluated model's tokenizer is not known here, but none needs more than a token a byte.
    room = max(len(example.target.encode()) for example in (*train, *dev, *test)) + SPARE_TOKENS
    benchmark = Benchmark(scorer, NAME, find_syntax(scorer), {NAME: parts}, room, rule)
    return Split(NAME, benchmark, parts, origin)


def testability(
    scorer: str, rule: PrimitiveRule, rows: Sequence[FileRow]
) -> Callable[[FileRow], None]:
    """Make the check that refuses an input past the limit, and a gold that no reply could match."""
    scorer = choose_scorer(scorer, (example_of(row).target for row in rows))
    syntax = find_syntax(scorer)

    def check(row: FileRow) -> None:
        example = example_of(row)
        make_query(example.input, rule, f"{row.where}: the input")
        if LABELS.input_line().search(example.target):
            raise UserError(
                f"{row.where}: the target has a line that starts with '{LABELS.input}:', which is "
                "where replies are cut."
            )
        if not syntax.accepts(example.target):
            raise UserError(
                f"{row.where}: the target is not an answer that scorer={scorer} can parse, in at "
                f"most {MAX_ANSWER_CHARACTERS} characters. scorer=text takes any text."
            )

    return check


def _from_folder(folder: Path, files: FileSpec) -> tuple[FileSpec, Origin]:
    """Put the folder's three files in place of `data`."""
    for name in (*PARTS, *USED_UP):
        if getattr(files, name) != getattr(FileSpec, name):
            raise UserError(
                f"data cannot go with {name}: a folder from `mc2 split` has its own files, with "
                "the columns input and target."
            )
    origin, dev = origin_of(folder), folder / "dev.jsonl"
    return replace(
        files,
        train=str(folder / "train.jsonl"),
        dev=str(dev) if dev.is_file() and dev.stat().st_size else None,
        test=str(folder / "test.jsonl"),
        context_column=files.context_column or origin.context_column,
    ), origin
