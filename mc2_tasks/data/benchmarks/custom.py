"""The user's own files, as a benchmark of one split."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example, annotated, golds_of, setting_of
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.options import options_of
from mc2_tasks.core.primitives import RULES, PrimitiveRule
from mc2_tasks.core.query import make_query
from mc2_tasks.core.spec import FileSpec, RunSpec
from mc2_tasks.data.benchmarks.benchmark import (
    SPARE_TOKENS,
    Benchmark,
    InMemory,
    Parts,
    Split,
    TreeFile,
)
from mc2_tasks.data.files.examples import example_of, layout_of, paths_of, read_examples
from mc2_tasks.data.files.rows import FileRow
from mc2_tasks.data.scorers import choose_scorer
from mc2_tasks.data.splitting.folder import PARTS, Origin, origin_of
from mc2_tasks.data.targets.structure import analyse
from mc2_tasks.prompts.format import LABELS
from mc2_tasks.scoring.choice import AUTO
from mc2_tasks.scoring.execution.databases import Databases
from mc2_tasks.scoring.scorer import Scorer

NAME = "custom"
OPTIONS = [*options_of("files"), "primitives", "same_context", "scorer"]
USED_UP = ["input_column", "target_column", "header", "quoting", "encoding"]  # by `mc2 split`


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
    layout, databases = layout_of(files, scorer), databases_of(files)
    rule, path = RULES[spec.pool.primitives], paths_of(files.train)[0]
    train = read_examples(files.train, layout)
    has_settings = databases or files.context_column or any(any(setting_of(e)) for e in train)
    if spec.pool.same_context and not has_settings:
        raise UserError("same_context needs a database or a context_column, to be the same.")
    name, chosen = choose_scorer(scorer, train, databases)
    check = functools.partial(_check, chosen, rule, databases)
    test, dev = (
        read_examples(file, layout, lambda _: check) if file else ()
        for file in (files.test, files.dev)
    )
    if origin and origin.kind == "template" and not files.cluster_column:
        test, dev = _clustered_by_template(train, (test, dev), origin.reading)
    trees = TreeFile(lambda: path, layout)
    parts = Parts(InMemory(train), InMemory(test), InMemory(dev) if dev else None, trees)
    golds = (gold for example in (*train, *dev, *test) for gold in golds_of(example))
    # The evaluated model's tokenizer is not known here, but none needs more than a token a byte.
    room = max(len(gold.encode()) for gold in golds) + SPARE_TOKENS
    benchmark = Benchmark(name, NAME, chosen.syntax, {NAME: parts}, room, rule, judge=chosen.judge)
    return Split(NAME, benchmark, parts, origin, databases)


def databases_of(files: FileSpec) -> Databases | None:
    """Find the databases that the options name, if they name any."""
    if files.database_column and not files.database:
        raise UserError("database_column needs a database: the folder whose files it names.")
    return Databases.at(files.database) if files.database else None


def testability(spec: RunSpec, rows: Sequence[FileRow]) -> Callable[[FileRow], None]:
    """Make the check that refuses an input past the limit, and a gold that no reply could match."""
    databases = databases_of(spec.files)
    _, scorer = choose_scorer(spec.test.scorer, list(map(example_of, rows)), databases)
    return functools.partial(_check, scorer, RULES[spec.pool.primitives], databases)


def _check(scorer: Scorer, rule: PrimitiveRule, databases: Databases | None, row: FileRow) -> None:
    example = annotated(example_of(row))
    make_query(example.input, rule, f"{row.where}: the input")
    try:
        if any(map(LABELS.input_line().search, golds_of(example))):
            raise UserError(
                f"the target has a line that starts with '{LABELS.input}:', which is where "
                "replies are cut."
            )
        if databases:
            databases.schemas([example.database])
        scorer.check(example)
    except UserError as fault:
        raise UserError(f"{row.where}: {fault}") from None


def _clustered_by_template(
    train: Sequence[Example], parts: Sequence[Sequence[Example]], reading: str
) -> list[tuple[Example, ...]]:
    """Mark the items of one template as a cluster: a model tends to know all of them, or none."""
    rows = [*itertools.chain(*parts), *train]
    names = (digest(structure.template)[:8] for structure in analyse(rows, reading).structures)
    return [tuple(replace(annotated(row), cluster=next(names)) for row in part) for part in parts]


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
        database=files.database or origin.database,
        database_column=files.database_column or origin.database_column,
        cluster_column=files.cluster_column or origin.cluster_column,
    ), origin
