"""Reads a user's file of examples, as the options describe it."""

from pathlib import Path
from typing import Any

from mc2_tasks.core.examples import AnnotatedExample, Example, filled_fields
from mc2_tasks.core.spec import FileSpec
from mc2_tasks.data.files.columns import FileLayout, plain_name
from mc2_tasks.data.files.rows import FileRow
from mc2_tasks.data.files.tables import Check, read_columns, read_parallel

DATABASE_COLUMN = "db_id"  # Spider's and BIRD's


def layout_of(files: FileSpec, scorer: str) -> FileLayout:
    """Work out the columns of an example's fields, and how to read them."""
    usual = ("input", "target") if files.header else ("1", "2")
    names = files.input_column or usual[0], files.target_column or usual[1]
    context = [files.context_column] if files.context_column else []
    has_many = files.database and Path(files.database).expanduser().is_dir()
    database = (files.database_column or DATABASE_COLUMN) if has_many else None
    labels = {"database": database, "cluster": files.cluster_column}
    return FileLayout(
        [*names, *context],
        files.header,
        files.quoting,
        files.encoding,
        may_be_empty=context,
        optional=[] if "tools" in map(plain_name, [*names, *context]) else ["tools"],
        scorer=scorer,
        labels={name: column for name, column in labels.items() if column},
        takes_chats=not (files.input_column or files.target_column),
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
    return AnnotatedExample(row.texts[0], row.texts[1], **row.further)


def as_row(example: Example) -> dict[str, Any]:
    """Give the columns of a JSON row that is read back as this example."""
    row = filled_fields(example)
    if "alternatives" in row:
        row["target"] = [example.target, *row.pop("alternatives")]
    return row
