"""CFQ (Keysers et al., 2020): questions to SPARQL, with readable names for Freebase's symbols."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from mc2_tasks.core.errors import warn_once
from mc2_tasks.core.examples import Example
from mc2_tasks.data.benchmarks.benchmark import Benchmark, Parts, Renamable, words_except
from mc2_tasks.data.benchmarks.cfq_query import SYMBOLS, SYNTAX
from mc2_tasks.data.download import HUB_DATASETS, HubFile

_COMMIT = "6627f9390245fe11ef09f349b82f6c89f577aabf"
_URL = f"{HUB_DATASETS}google-research-datasets/cfq/resolve/{_COMMIT}/"
_COLUMNS = ["question", "query"]
_ROWS = {"train": 95_743, "test": 11_968}
_NAMES = {symbol["freebase"]: symbol["name"] for symbol in SYMBOLS}


def convert(query: str) -> str:
    """Put a query on one line, rename its terms, and drop FILTERs that restate other clauses."""
    head, *clauses, tail = query.strip().splitlines()
    kept = (_rename(clause) for clause in clauses if not clause.startswith("FILTER"))
    return f"{head} {' . '.join(kept)} {tail}"


@functools.cache
def _rename(clause: str) -> str:
    words = [_NAMES.get(word, word) for word in clause.removesuffix(" .").split()]
    for word in words:
        if "ns:" in word:
            warn_once(f"CFQ's symbol {word} has no readable name, so it is kept as it is")
    return " ".join(words)


def _check(rows: int, path: Path) -> None:
    """Check the file's content, since the same table has been published as different bytes."""
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(path).read()
        table.validate(full=True)
    except pyarrow.ArrowException as error:
        raise ValueError(error) from None
    if table.column_names != _COLUMNS or table.drop_null().num_rows != rows:
        found = f"{table.drop_null().num_rows} rows of {table.column_names}"
        raise ValueError(f"it has {found}, not {rows} rows of {_COLUMNS}")


def _file(split: str, part: str) -> str:
    return f"{split}/{part}-00000-of-00001.parquet"


def _read(split: str, part: str) -> Iterator[Example]:
    import pyarrow.parquet

    name = _file(split, part)
    path = HubFile(f"cfq/{name}", _URL + name, functools.partial(_check, _ROWS[part])).fetch()
    for batch in pyarrow.parquet.ParquetFile(path).iter_batches(4096):
        for question, query in zip(*batch.to_pydict().values(), strict=True):
            yield Example(f"{question}?", convert(query))


_SPLITS = {
    f"cfq_{split}": Parts(
        functools.partial(_read, split, "train"),
        functools.partial(_read, split, "test"),
        sizes=(_ROWS["train"], _ROWS["test"]),
        files=[f"cfq/{_file(split, part)}" for part in _ROWS],
    )
    for split in ("mcd1", "mcd2", "mcd3")
}
_RENAMABLE = Renamable(
    words_except("select", "distinct", "where", "count", "filter", "a", r"M\d"),
    ignores_case=False,
    synonyms=_NAMES.values(),
    literals=re.compile(r"\bM\d\b"),
)
CFQ = Benchmark(
    "cfq",
    "CFQ",
    SYNTAX,
    _SPLITS,
    answer_tokens=256,
    groups={"cfq": list(_SPLITS)},
    renamable=_RENAMABLE,
)
