"""Reads the wanted columns of a Parquet file, which can decode to far more than its size."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError, one_line
from mc2_tasks.core.files import read_bytes, require_size
from mc2_tasks.data.files import chats
from mc2_tasks.data.files.columns import FileLayout, Records, position_of, positions_of

BATCH_ROWS = 256
BYTES_A_CELL = 8  # the least that a cell counts for, so that millions of empty ones count too


def read_parquet(path: Path, layout: FileLayout) -> Records:
    """Other columns are never decoded, so their size and any fault in them do not matter."""
    import pyarrow

    try:
        columns, has_others = _read(path, layout)
    except UserError:
        raise
    except (OSError, ValueError, OverflowError, pyarrow.ArrowException) as error:
        raise UserError(f"{path} cannot be read as Parquet: {one_line(error)}") from None
    for number, cells in enumerate(zip(*columns.values(), strict=True), 1):
        place = f"row {number}"
        if has_others and all(cell is None for cell in cells):
            yield place, f"{path}, {place}: the {layout.columns[0]!r} cell is empty."
        else:
            yield place, list(zip(columns, cells, strict=True))


def _read(path: Path, layout: FileLayout) -> tuple[dict[str, list[Any]], bool]:
    """Give the wanted columns' values, and whether the file has other columns."""
    import pyarrow.compute
    import pyarrow.parquet

    raw = io.BytesIO(read_bytes(path))
    file = pyarrow.parquet.ParquetFile(raw)
    schema, metadata = file.schema_arrow, file.metadata
    is_log = layout.takes_chats and chats.is_chat(schema.names)
    optional = (*layout.optional, *chats.COLUMNS) if is_log else layout.optional
    wanted = layout.needed[2:] if is_log else layout.needed
    wanted += (column for column in optional if positions_of(schema.names, column))
    fields = {column: _field_path(schema, column, str(path)) for column in wanted}
    if layout.keeps_all:
        fields |= {name: [name] for name in schema.names if [name] not in fields.values()}
    roots = [".".join(names) for names in fields.values()]
    chunks = [
        chunk
        for group in map(metadata.row_group, range(metadata.num_row_groups))
        for chunk in map(group.column, range(group.num_columns))
        if any(f"{chunk.path_in_schema}.".startswith(f"{root}.") for root in roots)
    ]
    stored = (
        max(chunk.total_uncompressed_size, BYTES_A_CELL * chunk.num_values) for chunk in chunks
    )
    require_size(path, sum(stored))

    # A repeated value is stored once. It stays so until the size of all its copies is known.
    repeated = {chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page}
    file = pyarrow.parquet.ParquetFile(raw, read_dictionary=sorted(repeated))
    arrays, size = {column: list[Any]() for column in fields}, 0
    for batch in file.iter_batches(BATCH_ROWS, columns=list(dict.fromkeys(roots))):
        for column, (outer, *inner) in fields.items():
            array = pyarrow.compute.struct_field(batch[outer], inner) if inner else batch[outer]
            require_size(path, size := size + _decoded_size(array))
            arrays[column].append(array)
    values = {name: [v for array in own for v in _values(array)] for name, own in arrays.items()}
    return values, len(schema.names) > len({names[0] for names in fields.values()})


def _field_path(fields: Sequence[Any], column: str, where: str) -> list[str]:
    """Find the names that lead to a column, such as `translation` and `en`."""
    import pyarrow

    names, (outer, dot, inner) = [field.name for field in fields], column.partition(".")
    if dot and not positions_of(names, column) and positions_of(names, outer):
        field = fields[position_of(names, outer, where)]
        if pyarrow.types.is_struct(field.type):
            return [field.name, *_field_path(list(field.type), inner, f"{where}, in {outer!r}")]
    return [names[position_of(names, column, where)]]


def _decoded_size(array: Any) -> int:
    import pyarrow.compute

    if pyarrow.types.is_dictionary(array.type) and not pyarrow.types.is_primitive(
        array.type.value_type
    ):
        lengths = pyarrow.compute.binary_length(array.dictionary).take(array.indices)
        return int(pyarrow.compute.sum(lengths).as_py() or 0)
    if pyarrow.types.is_struct(array.type):
        return sum(map(_decoded_size, array.flatten()))
    return _decoded_size(array.flatten()) if hasattr(array, "offsets") else int(array.nbytes)


def _values(array: Any) -> list[Any]:
    import pyarrow

    if array.type in (pyarrow.float16(), pyarrow.float32()):  # 0.1, and not 0.10000000149
        return [float(str(number)) for number in array.to_numpy(zero_copy_only=False)]
    return list(array.to_pylist())
