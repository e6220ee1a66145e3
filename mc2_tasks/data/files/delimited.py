"""Reads a CSV or TSV file, and settles whether its double quotes enclose cells or are text."""

import csv
import io
import re
from pathlib import Path

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.files import MAX_FILE_BYTES, read_text
from mc2_tasks.data.files.columns import FileLayout, Records, position_of, positions_of
from mc2_tasks.data.files.sheets import (
    MAX_TITLE_ROWS,
    Sheet,
    names_and_body,
    numbered,
    records,
    width_of,
)

_CHOICE = "Give quoting=none if its quotes are plain text, or quoting=csv if they enclose cells."
_EXCELS_HINT = re.compile(r'\A"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)


def read_delimited(path: Path, layout: FileLayout) -> Records:
    """Read the rows, with whichever of comma, semicolon and tab finds the header's columns."""
    text = read_text(path, layout.encoding).replace("\n\ufeff", "\n")  # files that were joined
    hint = _EXCELS_HINT.match(text)
    text = text[hint.end() :] if hint else text
    delimiter = hint[1] if hint else _delimiter(path, text, layout)
    remedy = "Put double quotes round a cell that holds the delimiter."
    if layout.quoting == "none":
        remedy = "Under quoting=none, no cell can hold the delimiter."
    if layout.quoting is None and '"' in text:
        sheet = _only_reading(path, text, delimiter, layout)
    else:
        sheet = _split(path, text, delimiter, is_quoted=layout.quoting != "none")
    yield from records(path, sheet, layout, remedy) if sheet else ()


def _delimiter(path: Path, text: str, layout: FileLayout) -> str:
    lines = text.lstrip("\n")[:100_000].split("\n")
    is_tsv = ".tsv" in map(str.lower, path.suffixes)

    def fit(delimiter: str) -> tuple[int, int]:
        rows = [
            [name.strip('" ') for name in line.split(delimiter)] for line in lines[:MAX_TITLE_ROWS]
        ]
        found = (sum(bool(positions_of(names, name)) for name in layout.columns) for names in rows)
        return max(found), len(rows[0])

    if layout.header:
        return max("\t,;" if is_tsv else ",;\t", key=fit)
    if is_tsv or "\t" in lines[0]:
        return "\t"
    unquoted = "".join(lines[0].split('"')[::2])
    if "," in unquoted and ";" in unquoted:
        raise UserError(f"{path}: with no header, it is unclear whether , or ; is the delimiter.")
    return ";" if ";" in unquoted else ","


def _split(path: Path, text: str, delimiter: str, *, is_quoted: bool) -> Sheet:
    reader = csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    rows: list[list[str]] = []
    limit = csv.field_size_limit(MAX_FILE_BYTES)
    try:
        rows.extend(reader)
    except csv.Error as error:
        raise UserError(
            f"{path}, row {len(rows) + 1}: {error}. A cell that starts with a double quote must "
            "end with one, and double those inside it. If quotes are plain text, give quoting=none."
        ) from None
    finally:
        csv.field_size_limit(limit)
    return numbered(rows)


def _only_reading(path: Path, text: str, delimiter: str, layout: FileLayout) -> Sheet:
    """Read a file with quoting or without, whichever makes sense. Refuses one where both do."""
    try:
        quoted = _split(path, text, delimiter, is_quoted=True)
    except UserError:
        # With tabs, most NLP data has no quoting. With commas, quoting is the rule.
        plain = _split(path, text, delimiter, is_quoted=False)
        sign_of_quoting = r'".*"".*"' if delimiter == "\t" else r'"[^"]*"?|".*"".*"'
        if any(re.fullmatch(sign_of_quoting, cell) for _, cells in plain for cell in cells):
            raise
        return plain
    names, body = names_and_body(path, quoted, layout)
    for place, cells in body:
        if any("\n" in cell for cell in cells) and _looks_like_rows(cells, names, delimiter, text):
            raise UserError(
                f"{path}, {place}: a cell in quotes runs over lines that look like rows. {_CHOICE}"
            )
    if delimiter == "\t" and not (layout.header and f'"{names[-1]}"' in text[:10_000]):
        _refuse_needless_quotes(path, text, [position_of(names, c, "") for c in layout.columns])
    return quoted


def _looks_like_rows(cells: list[str], names: list[str], delimiter: str, text: str) -> bool:
    """Tell whether a row would be several whole ones, if its quotes were plain text."""
    lines = [line.split(delimiter) for line in delimiter.join(cells).split("\n") if line.strip()]
    # A comma and a space are prose or code, unless the file has them between its cells too.
    is_prose = any(f"{delimiter} " in cell for cell in cells) and f" {names[-1]}" not in text[:1000]
    whole = sum(width_of(line) == width_of(names) for line in lines)
    return whole > 1 if delimiter == "\t" else whole == len(lines) > 1 and not is_prose


def _refuse_needless_quotes(path: Path, text: str, wanted: list[int]) -> None:
    """Refuse a quoted cell that no program would have quoted, so that its quotes may be text."""
    plain = _split(path, text, "\t", is_quoted=False)
    whole = [(place, row) for place, row in plain if width_of(row) > max(wanted)]
    texts = [(place, row[at].strip()) for place, row in whole for at in wanted]
    # A program quotes a cell for a quote, tab or line break in it. Excel also does for a comma.
    bare = "".join(cell for _, cell in texts if not cell.startswith('"'))
    reasons = '"' if "," in bare or '"' in bare else '",'
    for place, cell in texts:
        if len(cell) > 1 and cell[0] == cell[-1] == '"' and not set(reasons) & set(cell[1:-1]):
            raise UserError(f"{path}, {place}: {excerpt(cell)} can be read in two ways. {_CHOICE}")
