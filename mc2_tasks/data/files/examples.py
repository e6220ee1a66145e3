"""Reads a user's file of examples, as the options describe it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from mc2_tasks.core.examples import AnnotatedExample, Example
from mc2_tasks.core.options import Options
from mc2_tasks.data.files.columns import FileLayout
from mc2_tasks.data.files.tables import Check, Row, read_columns, read_parallel


def layout_of(options: Options) -> FileLayout:
    """The columns of the input, the target and any context, and how to read them."""
    names = options.input_column, options.target_column
    if not options.header:
        names = options.given.get("input_column", "1"), options.given.get("target_column", "2")
    context = [options.context_column] if options.context_column else []
    return FileLayout(
        [*names, *context],
        options.header,
        options.given.get("quoting"),
        options.encoding,
        may_be_empty=context,
        json_column=names[1] if options.scorer in ("auto", "json") else None,
        takes_string_lists=options.scorer == "json",
        skips_bad_rows=options.bad_rows == "skip",
    )


def paths_of(file: str) -> list[Path]:
    """One table, or for `INPUTS+TARGETS` two text files. A name may itself hold a plus sign."""
    cuts = ([file[:at], file[at + 1 :]] for at, char in enumerate(file) if char == "+")
    readings = [[Path(name).expanduser() for name in names] for names in ([file], *cuts)]
    # The reading with most files that exist, so that an error names the one that does not.
    return max(readings, key=lambda paths: sum(map(Path.is_file, paths)) / len(paths))


def read_rows(file: str, options: Options, check: Check | None = None, **layout: Any) -> list[Row]:
    """The rows of a file. `layout` sets further fields of its `FileLayout`."""
    (first, *second), wanted = paths_of(file), replace(layout_of(options), **layout)
    if second:
        return read_parallel(first, second[0], wanted, check)
    return read_columns(first, wanted, check)


def read_examples(file: str, options: Options, check: Check | None = None) -> tuple[Example, ...]:
    return tuple(map(example_of, read_rows(file, options, check)))


def example_of(row: Row) -> Example:
    return AnnotatedExample(*row.texts)
