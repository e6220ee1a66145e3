"""Reads the rows of a CSV or TSV file."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.storage.columns import FileLayout, Records, plain_name, position_of, positions_of
from mc2_tasks.storage.files import MAX_FILE_BYTES, read_text

Rows = list[tuple[str, list[str]]]  # those that are not blank, each with its place

_CHOICE = "Give quoting=none if its quotes are plain text, or quoting=csv if they enclose cells."


def read_delimited(path: Path, layout: FileLayout) -> Records:
    """The delimiter is whichever of comma, semicolon and tab finds the columns in the header."""
    text = read_text(path).replace("\n\ufeff", "\n")  # files that were joined
    delimiter = _delimiter(path, text, layout)
    rows = _split(path, text, delimiter, is_quoted=layout.quoting != "none")
    if not rows:
        return
    if layout.header:
        (place, names), *body = rows
        for column in layout.columns:
            position_of(names, column, f"{path}, {place}")
    else:
        names, body = [str(number) for number in range(1, len(rows[0][1]) + 1)], rows
        if strays := [column for column in layout.columns if column not in names]:
            raise UserError(
                f"{path}: with header=false, columns are numbered from 1 to {len(names)}, so there "
                f"is no column {strays[0]!r}."
            )
    # In a file with commas quotes are the rule. With tabs, most NLP data has none.
    if delimiter == "\t" and layout.quoting is None and '"' in text:
        wanted = [position_of(names, column, str(path)) for column in layout.columns]
        _refuse_if_ambiguous(
            path, rows, _split(path, text, delimiter, is_quoted=False), wanted, layout
        )

    width = max((at + 1 for at, name in enumerate(names) if name.strip()), default=0)
    header = _as_names(names) if layout.header else None
    remedy = "Put double quotes round a cell that holds the delimiter."
    if layout.quoting == "none":
        remedy = "Under quoting=none, no cell can hold the delimiter."
    for place, cells in body:
        if "".join(cells[width:]).strip():
            fault = f"there are more cells than the first row's {width}. {remedy}"
            yield place, f"{path}, {place}: {fault}"
        elif header and plain_name(max(cells)) in header and _as_names(cells) == header:
            yield place, f"{path}, {place}: the header is repeated."
        else:
            yield place, list(zip(names, cells + [""] * len(names), strict=False))


def _as_names(cells: Sequence[str]) -> set[str]:
    return set(map(plain_name, cells)) - {""}


def _delimiter(path: Path, text: str, layout: FileLayout) -> str:
    first_line = text.lstrip(",; \t\n" if layout.header else "\n").partition("\n")[0]
    is_tsv = ".tsv" in map(str.lower, path.suffixes)

    def columns_found(delimiter: str) -> int:
        names = [name.strip('" ') for name in first_line.split(delimiter)]
        return sum(bool(positions_of(names, column)) for column in layout.columns)

    if layout.header:
        return max("\t,;" if is_tsv else ",;\t", key=columns_found)
    if is_tsv or "\t" in first_line:
        return "\t"
    unquoted = "".join(first_line.split('"')[::2])
    if "," in unquoted and ";" in unquoted:
        raise UserError(f"{path}: with no header, it is unclear whether , or ; is the delimiter.")
    return ";" if ";" in unquoted else ","


def _split(path: Path, text: str, delimiter: str, *, is_quoted: bool) -> Rows:
    """The rows that are not blank, numbered as a spreadsheet numbers them."""
    reader = csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    rows: Rows = []
    number, limit = 0, csv.field_size_limit(MAX_FILE_BYTES)
    try:
        for number, cells in enumerate(reader, 1):
            if "".join(cells).strip():
                rows.append((f"row {number}", cells))
    except csv.Error as error:
        raise UserError(
            f"{path}, row {number + 1}: {error}. A cell that starts with a double quote must end "
            "with one, and double those inside it. If quotes are plain text, give quoting=none."
        ) from None
    finally:
        csv.field_size_limit(limit)
    return rows


def _refuse_if_ambiguous(
    path: Path, quoted: Rows, plain: Rows, wanted: Sequence[int], layout: FileLayout
) -> None:
    """Refuse a file that makes sense both with quoting and without, unless both give the same."""
    if layout.header and any(plain[0][1][at] != quoted[0][1][at] for at in wanted):
        return  # its header is quoted
    complete = [
        (place, cells)
        for place, cells in plain
        if len(cells) > max(wanted) and all(cells[at].strip() for at in wanted)
    ]
    if len(complete) > len(quoted):
        place = next(place for place, cells in quoted if "\n" in "".join(cells))
        raise UserError(
            f"{path}, {place}: a cell in quotes runs over lines that look like rows. {_CHOICE}"
        )
    # A program quotes a cell for a quote, tab or line break in it. Excel also does for a comma.
    texts = [(place, cells[at].strip()) for place, cells in complete for at in wanted]
    bare = "".join(text for _, text in texts if not text.startswith('"'))
    reasons = '"' if "," in bare or '"' in bare else '",'
    for place, text in texts:
        if len(text) > 1 and text[0] == text[-1] == '"' and not set(reasons) & set(text[1:-1]):
            raise UserError(f"{path}, {place}: {excerpt(text)} can be read in two ways. {_CHOICE}")
