"""A user's SQLite databases: where they are, their schemas, and the results of golds on them."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.hashing import digest, file_digest
from mc2_tasks.scoring.execution.sandbox import Result, run_query

SUFFIXES = (".sqlite", ".sqlite3", ".db")
GOLD_SECONDS = 120
# An answer may cost this many times what its gold does, and at least the next two. Steps decide,
# since they are the same on every machine. Seconds catch what takes long in few steps.
SLOWER = 100
ANSWER_STEPS, ANSWER_SECONDS = 100_000_000, 10

_SCHEMA = (
    "SELECT sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' "
    "ORDER BY name"
)


@dataclass(frozen=True)
class Database:
    """One SQLite file. Each gold is run on it once."""

    path: Path
    _golds: dict[str, Result] = field(default_factory=dict, compare=False, repr=False)

    @functools.cached_property
    def schema(self) -> str:
        """Its CREATE statements, each on one line unless it has comments."""
        found = run_query(self.path, _SCHEMA, GOLD_SECONDS)
        if not found.rows:
            reason = found.error or "it has no tables"
            raise UserError(f"{self.path} cannot be used as a SQLite database: {reason}.")
        statements = (str(statement) for (statement,) in found.rows)
        return "\n".join(f"{s if '--' in s else ' '.join(s.split())};" for s in statements)

    @functools.cached_property
    def identity(self) -> str:
        """A digest of its bytes, with those of any changes that are still in its log."""
        log = self.path.with_name(f"{self.path.name}-wal")
        has_log = log.exists() and log.stat().st_size
        return file_digest(self.path) + (file_digest(log) if has_log else "")

    def expected(self, gold: str) -> Result:
        """Run a gold. Raises UserError if it fails."""
        if gold not in self._golds:
            self._golds[gold] = run_query(self.path, gold, GOLD_SECONDS)
        if error := self._golds[gold].error:
            raise UserError(f"the gold {excerpt(gold)} fails on {self.path.name}: {error}.")
        return self._golds[gold]

    def found(self, answer: str, expected: Result) -> Result:
        """Run an answer, for only as many rows as it takes to see that it has too many."""
        seconds = ANSWER_SECONDS + min(SLOWER * expected.seconds, 2 * GOLD_SECONDS)
        steps = max(ANSWER_STEPS, SLOWER * expected.steps)
        return run_query(self.path, answer, seconds, steps, len(expected.rows) + 1)


@dataclass(frozen=True)
class Databases:
    """One SQLite file, or a folder of `NAME.sqlite` or `NAME/NAME.sqlite`."""

    place: Path
    files: Mapping[str, Path]  # by name. Empty for one file, which serves every name

    @classmethod
    def at(cls, place: str | PathLike[str]) -> "Databases":
        """Find the databases that the option `database` names."""
        path = Path(place).expanduser()
        if path.is_file():
            return cls(path, {})
        if not path.is_dir():
            raise UserError(f"database={path} is no file or folder.")
        candidates = (
            file
            for entry in sorted(path.iterdir())
            for suffix in SUFFIXES
            for file in (entry, entry / f"{entry.name}{suffix}")
            if file.suffix == suffix and file.is_file()
        )
        files: dict[str, Path] = {}
        for file in candidates:
            if files.setdefault(file.stem, file) != file:
                raise UserError(f"{files[file.stem]} and {file} have the same name. Move one.")
        if not files:
            raise UserError(f"database={path} has no NAME.sqlite and no NAME/NAME.sqlite.")
        return cls(path, files)

    def named(self, name: str) -> Database:
        """Open the database that a row names."""
        path = self.files.get(name) if self.files else self.place
        if path is None:
            raise UserError(f"{self.place} has no database {excerpt(name)}.")
        return open_database(path)

    def schemas(self, names: Iterable[str]) -> dict[str, str]:
        """Read the schemas of these databases."""
        return {name: self.named(name).schema for name in sorted(set(names))}

    def identity(self, names: Iterable[str]) -> str:
        """Digest these databases, for a signature."""
        return digest({name: self.named(name).identity for name in sorted(set(names))})[:12]


def open_database(path: Path) -> Database:
    """Give the same `Database` for as long as its file is unchanged, so that no gold runs twice."""
    files = (path, path.with_name(f"{path.name}-wal"))
    stats = [file.stat() for file in files if file.exists()]
    return _opened(path.resolve(), *((s.st_mtime_ns, s.st_size) for s in stats if s.st_size))


@functools.lru_cache(maxsize=1024)
def _opened(path: Path, *_state: tuple[int, int]) -> Database:
    return Database(path)
