"""The folder that `mc2 split` writes: `split.json`, and `<kind>/{train,dev,test}.jsonl`."""

import itertools
import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from mc2_tasks.core.errors import UserError, require_format
from mc2_tasks.core.examples import Example, annotated, fingerprint, tidied
from mc2_tasks.core.files import is_litter, read_json_values, write_whole
from mc2_tasks.core.ownership import MANIFEST, is_replaceable, manifest_of, refusal
from mc2_tasks.core.spec import RunSpec
from mc2_tasks.data.files.columns import plain_name, positions_of
from mc2_tasks.data.files.examples import as_row, example_of
from mc2_tasks.data.files.json_rows import as_json
from mc2_tasks.data.files.rows import FileRow
from mc2_tasks.data.splitting.splits import CONTROL, FOLDERS, KINDS, DataSplit, Recipe, Splitter
from mc2_tasks.data.targets.readings import READINGS
from mc2_tasks.data.targets.structure import AUTO

SPLIT_FORMAT = 2  # format 1 has no scorer
RECORD = "split.json"
PARTS = ("train", "dev", "test")
COUNT = "mc2_count"  # the column that says how many rows were merged into one
MERGED = "mc2_merged"  # the other columns of those rows, where they differ


@dataclass(frozen=True)
class Origin:
    """What a task knows of the folder that it reads, such as `mtop/compound`."""

    name: str
    rows: str | None = None  # the fingerprint of all the rows, which the other kinds share
    reading: str = AUTO
    context_column: str | None = None
    scorer: str = "auto"
    database: str | None = None
    database_column: str | None = None
    cluster_column: str | None = None

    @property
    def kind(self) -> str:
        return self.name.rpartition("/")[2]


def merge_rows(rows: Sequence[FileRow], columns: Sequence[str]) -> dict[Example, str]:
    """Give each distinct example its JSON lines. `columns` has the input's and the target's.

    A conversation stays as it came, with any repeats: fine-tuning services refuse further keys.
    """
    others, chats = (defaultdict[Example, list[str]](list) for _ in range(2))
    for row in rows:
        example: Example = replace(tidied(annotated(example_of(row))), cluster="")
        names = [name for name, _ in row.cells]
        if row.is_chat:
            chats[example].append(as_json(tuple(row.cells)))
            continue
        renamed = {at for column in columns[:2] for at in positions_of(names, column)}
        kept = sorted(
            (
                (_free_name(name), value)
                for at, (name, value) in enumerate(row.cells)
                if at not in renamed
            ),
            key=lambda cell: cell[0],
        )
        others[example].append(as_json(tuple(cell for cell in kept if cell[0] or cell[1])))
    lines: dict[Example, str] = {}
    for example, repeats in others.items():
        target = as_row(example)["target"]
        own = as_json({"input": example.input, "target": target, COUNT: len(repeats)})
        first, *rest = sorted(repeats)  # so that the order of the rows makes no difference
        merged = f'"{MERGED}": [{", ".join(rest)}]' if set(rest) - {first} else ""
        lines[example] = "{" + ", ".join(filter(None, (own[1:-1], first[1:-1], merged))) + "}"
    for example, repeats in chats.items():
        lines[example] = "\n".join(filter(None, [lines.get(example), *sorted(repeats)]))
    return lines


def _free_name(name: str) -> str:
    return f"original_{name}" if plain_name(name) in ("input", "target", COUNT, MERGED) else name


def require_free(folder: Path, sources: Sequence[Path]) -> None:
    """Refuse a folder that holds anything but our own unchanged split, since all of it goes."""
    if folder.is_file():
        raise UserError(f"{folder} is a file, but the splits need a folder.")
    is_unlisted, read = _is_unlisted_split(folder), [source.resolve() for source in sources]
    for path in _contents(folder):
        name = path.relative_to(folder).as_posix()
        if path.resolve() in read:
            raise UserError(f"writing the splits would replace {path}. Choose a new folder.")
        if path.is_symlink() or not (
            name in (MANIFEST, *FOLDERS) or is_unlisted or is_replaceable(folder, name)
        ):
            raise refusal(path)


def _contents(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if not is_litter(path))


def _is_unlisted_split(folder: Path) -> bool:
    """Recognise a split from a release that kept no digests, so that edits to it cannot be seen."""
    ours = {RECORD, *KINDS, *(f"{kind}/{part}.jsonl" for kind in KINDS for part in PARTS)}
    try:
        record = json.loads((folder / RECORD).read_bytes())
        names = {path.relative_to(folder).as_posix() for path in _contents(folder)}
        return names <= ours and {"format", "rows", "reading", "splits"} <= set(record)
    except (OSError, ValueError, TypeError):
        return False


def write_folder(
    folder: Path,
    splits: Mapping[str, DataSplit[Example]],
    lines: Mapping[Example, str],
    splitter: Splitter[Example],
    recipe: Recipe,
    spec: RunSpec,
) -> Path | None:
    """Write all of it, or leave the folder as it was.

    Returns the new place of an earlier split, if it had to be kept since it may have been edited.
    """
    given, folder = spec.files, folder.resolve()
    database = given.database and Path(given.database).expanduser().resolve()
    record = {
        "format": SPLIT_FORMAT,
        "rows": fingerprint(splitter.examples),
        "reading": splitter.analysis.reading,
        "context_column": given.context_column and _free_name(given.context_column),
        "database": database and Path(os.path.relpath(database, folder)).as_posix(),
        "database_column": given.database_column,
        "cluster_column": given.cluster_column and _free_name(given.cluster_column),
        "scorer": spec.test.scorer,
        **asdict(recipe),
        "splits": {
            kind: {part: len(getattr(split, part)) for part in PARTS} | asdict(split.measures)
            for kind, split in splits.items()
        },
    }
    files = {
        f"{kind}/{part}.jsonl": "".join(f"{lines[row]}\n" for row in getattr(split, part)).encode()
        for kind, split in splits.items()
        for part in PARTS
        if (kind, part) != (CONTROL, "dev")
    }
    files[RECORD] = f"{json.dumps(record, indent=2)}\n".encode()
    files[MANIFEST] = manifest_of(files)
    kept = None
    if _is_unlisted_split(folder):
        places = (folder.with_name(f"{folder.name}.earlier-{n}") for n in itertools.count(1))
        kept = next(place for place in places if not place.exists())
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
        for name, content in files.items():
            write_whole(Path(scratch, "new", name), content)
        if folder.exists():
            folder.rename(kept or Path(scratch, "old"))
        Path(scratch, "new").rename(folder)
    return kept


def kinds_in(folder: Path) -> list[Path]:
    """List the splits in a folder from `mc2 split`."""
    return [folder / kind for kind in FOLDERS if (folder / kind / "train.jsonl").is_file()]


def origin_of(folder: Path) -> Origin:
    """Of one split's folder. One that was made by hand or moved has only its name."""
    if not (folder / "train.jsonl").is_file():
        inside = ", ".join(map(str, kinds_in(folder)))
        hint = f"Name one of its splits: {inside}." if inside else "`mc2 split` makes one."
        raise UserError(f"data={folder} is not a folder with a train.jsonl. {hint}")
    folder = folder.resolve()
    name, path = f"{folder.parent.name}/{folder.name}", folder.parent / RECORD
    if not path.is_file():
        return Origin(name)
    try:
        ((_, record),) = read_json_values(path)
        require_format(record["format"], SPLIT_FORMAT)
        reading = record["reading"] if record["reading"] in READINGS else AUTO
        database = record.get("database") and os.path.normpath(folder.parent / record["database"])
        scorer = record.get("scorer", "auto")
        if ":" in scorer:  # a file that names code must not be enough to run it
            raise ValueError("its scorer names a Python file")
        columns = map(record.get, ("database_column", "cluster_column"))
        return Origin(
            name, record["rows"], reading, record["context_column"], scorer, database, *columns
        )
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} cannot be used: {error}") from None
