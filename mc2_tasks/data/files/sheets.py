"""Reads rows of cells under a header, as a CSV file or a spreadsheet has them."""

import datetime
import io
import zipfile
from collections.abc import Sequence
from pathlib import Path

from mc2_tasks.core.errors import UserError, one_line
from mc2_tasks.core.files import read_bytes, require_size
from mc2_tasks.data.files.columns import FileLayout, Records, plain_name, position_of, positions_of

Sheet = list[tuple[str, list[str]]]  # the rows that are not blank, each with its place

MAX_TITLE_ROWS = 20


def read_workbook(path: Path, layout: FileLayout) -> Records:
    """Read the one visible sheet of an Excel workbook that has the layout's columns."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    raw = read_bytes(path)
    try:
        require_size(
            path, sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(raw)).filelist)
        )
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        cells = {
            sheet.name: book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} cannot be read as a workbook: {one_line(error)}") from None
    sheets = {
        name: numbered([list(map(_as_shown, r)) for r in rows]) for name, rows in cells.items()
    }
    sheets = {name: sheet for name, sheet in sheets.items() if sheet}
    fitting = [name for name, sheet in sheets.items() if header_row(sheet, layout) is not None]
    if len(fitting) > 1:
        raise UserError(
            f"{path} has these columns in several sheets: {', '.join(fitting)}. Save the one that "
            "you mean as a file of its own."
        )
    for name in (fitting or list(sheets))[:1]:
        yield from records(path, sheets[name], layout, "Give each column a name.")


def _as_shown(cell: object) -> str:
    """Write a cell as Excel does under the format General. It stores 7 as 7.0."""
    match cell:
        case bool():
            return str(cell).upper()
        case float():
            return f"{cell:.15g}"
        case datetime.datetime() if cell.time() == datetime.time():
            return str(cell.date())
    return str(cell)


def numbered(rows: Sequence[list[str]]) -> Sheet:
    """Drop the blank rows, and number the others as a spreadsheet does."""
    return [(f"row {n}", cells) for n, cells in enumerate(rows, 1) if "".join(cells).strip()]


def header_row(sheet: Sheet, layout: FileLayout) -> int | None:
    """Find the first row that names all the columns. Any rows above it are a title."""
    for at, (_, cells) in enumerate(sheet[: MAX_TITLE_ROWS + 1]):
        if not layout.header or all(positions_of(cells, column) for column in layout.columns):
            return at
    return None


def names_and_body(path: Path, sheet: Sheet, layout: FileLayout) -> tuple[list[str], Sheet]:
    """Part a sheet into its columns' names and its rows. Refuses one that lacks a column."""
    if layout.header:
        # If no row has all the columns, the widest of the first is likeliest to be the header.
        widths = [sum(map(bool, cells)) for _, cells in sheet[:3]]
        at = header_row(sheet, layout)
        (place, names), *body = sheet[widths.index(max(widths)) if at is None else at :]
        for column in layout.columns:
            position_of(names, column, f"{path}, {place}")
        return names, body
    names = [str(number) for number in range(1, len(sheet[0][1]) + 1)]
    strays = [column for column in layout.columns if column not in names]
    if strays:
        raise UserError(
            f"{path}: with header=false, columns are numbered from 1 to {len(names)}, so there "
            f"is no column {strays[0]!r}."
        )
    return names, sheet


def records(path: Path, sheet: Sheet, layout: FileLayout, remedy: str) -> Records:
    """Name each row's cells. `remedy` is the advice for a row that has too many."""
    names, body = names_and_body(path, sheet, layout)
    header, width = _as_names(names) if layout.header else None, width_of(names)
    for place, cells in body:
        if "".join(cells[width:]).strip():
            fault = f"there are more cells than the header's {width}. {remedy}"
            yield place, f"{path}, {place}: {fault}"
        elif header and plain_name(max(cells)) in header and _as_names(cells) == header:
            yield place, f"{path}, {place}: the header is repeated."
        else:
            yield place, list(zip(names, cells + [""] * len(names), strict=False))


def width_of(cells: Sequence[str]) -> int:
    """Count a row's cells, up to the last that is not empty."""
    return max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)


def _as_names(cells: Sequence[str]) -> set[str]:
    return set(map(plain_name, cells)) - {""}
