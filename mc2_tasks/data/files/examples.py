"""Reads a user's file of examples, as the options describe it."""

from pathlib import Path

from mc2_tasks.core.examples import AnnotatedExample, Example
from mc2_tasks.core.spec import FileSpec
from mc2_tasks.data.files.columns import FileLayout
from mc2_tasks.data.files.tables import Check, FileRow, read_columns, read_parallel


def layout_of(files: FileSpec, scorer: str) -> FileLayout:
    """Work out the columns of the input, the target and any context, and how to read them."""
    usual = ("input", "target") if files.header else ("1", "2")
    names = files.input_column or usual[0], files.target_column or usual[1]
    context = [files.context_column] if files.context_column else []
    return FileLayout(
        [*names, *context],
        files.header,
        files.quoting,
        files.encoding,
        may_be_empty=context,
        json_column=names[1] if scorer in ("auto", "json") else None,
        takes_string_lists=scorer == "json",
        skips_bad_rows=files.bad_rows == "skip",
    )


def paths_of(file: str) -> list[Path]:
    """One table, or for `INPUTS+TARGETS` two text files. A name may itself hold a plus sign."""
    cuts = ([file[:at], file[at + 1 :]] for at, char in enumerate(file) if char == "+")
    readings = [[Path(name).expanduser() for name in names] for names in ([file], *cuts)]
    # The reading with most files that exist, so that an error names the one that does not.
    return max(readings, key=lambda paths: sum(map(Path.is_file, paths)) / len(paths))


def read_rows(file: str, layout: FileLayout, check: Check | None = None) -> list[FileRow]:
    """Read a table, or the two text files of `INPUTS+TARGETS`."""
    first, *second = paths_of(file)
    if second:
        return read_parallel(first, second[0], layout, check)
    return read_columns(first, layout, check)


def read_examples(file: str, layout: FileLayout, check: Check | None = None) -> tuple[Example, ...]:
    return tuple(map(example_of, read_rows(file, layout, check)))


def example_of(row: FileRow) -> Example:
    return AnnotatedExample(*row.texts)
