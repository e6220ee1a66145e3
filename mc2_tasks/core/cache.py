"""A disk cache that may be damaged, full or shared without ever giving a wrong value."""

import contextlib
import hashlib
import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from mc2_tasks.core.errors import one_line, warn_once
from mc2_tasks.core.folders import cache_dir
from mc2_tasks.core.hashing import digest

Compute = Callable[[list[str]], Iterable[Mapping[str, bytes]]]

LOCK_WAIT_SECONDS = 3
_KEYS_A_QUERY = 500
# SQLite has many messages for a damaged file, and few for a sound one that it cannot use now.
_SOUND = re.compile("locked|busy|full|readonly|read-only|unable to open|memory|interrupted")

_locked: set[Path] = set()  # files that were waited for in vain, and are not waited for again


class Cache:
    """Bytes by key. `depends_on` is everything, other than its key, that decides a value."""

    def __init__(self, kind: str, *depends_on: object) -> None:
        self._path = cache_dir() / f"{kind}-{digest(*depends_on)[:24]}.sqlite"

    def fetch(self, keys: Iterable[str], compute: Compute) -> dict[str, bytes]:
        """Give every key's value, computing and storing those that the cache lacks.

        `compute` gets the missing keys, if there are any, and yields their values in batches. Each
        batch is stored as it comes, so a run that is killed resumes where it was.
        """
        wanted = list(dict.fromkeys(keys))
        values = self.read(wanted)
        missing = [key for key in wanted if key not in values]
        if missing:
            for batch in compute(missing):
                self.write(batch)
                values.update(batch)
        return values

    def fetch_shared(
        self, blocks: Sequence[Sequence[str]], compute: Compute
    ) -> Iterator[dict[str, bytes]]:
        """`fetch` for each block of keys, in any order. Processes share the blocks between them."""
        pending = dict(enumerate(blocks))
        # First do what no other process is doing, then wait for the rest.
        for wait in (False, True):
            for number, keys in list(pending.items()):
                with contextlib.suppress(Timeout), self._lock(keys[0], wait):
                    values = self.fetch(keys, compute)
                    del pending[number]
                if number not in pending:
                    yield values

    def count(self, keys: Sequence[str]) -> int:
        """How many of these keys have an entry. It reads no value."""
        return len(self._select("key", list(map(_id, keys))))

    def read(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Give the stored values of these keys, skipping any that is missing or damaged."""
        by_id, values = {_id(key): key for key in keys}, {}
        for entry_id, sealed in self._select("key, sealed", list(by_id)):
            if isinstance(sealed, bytes) and sealed[:32] == _checksum(entry_id, sealed[32:]):
                values[by_id[entry_id]] = sealed[32:]
            else:
                warn_once(f"the cache {self._path} has damaged entries: recomputing them")
        return values

    def write(self, values: Mapping[str, bytes]) -> None:
        """Store them all, or none."""
        rows = [(_id(key), _checksum(_id(key), value) + value) for key, value in values.items()]
        with self._database() as database:
            database.executemany("REPLACE INTO entries VALUES (?, ?)", rows)

    def _select(self, columns: str, ids: list[bytes]) -> list[tuple[bytes, ...]]:
        rows: list[tuple[bytes, ...]] = []
        if not ids or not os.path.exists(self._path):  # which, unlike Path.exists, never raises
            return rows
        with self._database() as database:
            for start in range(0, len(ids), _KEYS_A_QUERY):
                some = ids[start : start + _KEYS_A_QUERY]
                places = ",".join("?" * len(some))
                rows += database.execute(
                    f"SELECT {columns} FROM entries WHERE key IN ({places})", some
                )
        return rows

    @contextlib.contextmanager
    def _lock(self, key: str, wait: bool) -> Iterator[None]:
        path = self._path.parent / "locks" / digest(self._path.name, key)[:24]
        with contextlib.ExitStack() as held:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(path).acquire(blocking=wait))
            except Timeout:
                raise
            except OSError as error:
                self._warn(error)
            yield

    @contextlib.contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """Open a transaction. A failure is only logged, since a run can do without its cache."""
        try:
            with contextlib.closing(self._connect()) as database, database:
                yield database
        except (sqlite3.Error, UnicodeDecodeError) as error:
            self._give_up(error)

    def _connect(self) -> sqlite3.Connection:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            return _open(str(self._path), 0 if self._path in _locked else LOCK_WAIT_SECONDS)
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:
            self._give_up(error)
            return _open(":memory:", 0)

    def _give_up(self, error: Exception) -> None:
        self._warn(error)
        if "locked" in str(error):
            _locked.add(self._path)
        # A damaged header can make SQLite call a file read-only that we may well write.
        is_damaged = "readonly" in str(error) and os.access(self._path, os.W_OK)
        if is_damaged or not (isinstance(error, OSError) or _SOUND.search(str(error))):
            with contextlib.suppress(OSError):
                self._path.unlink()

    def _warn(self, error: Exception) -> None:
        warn_once(f"the cache {self._path} cannot be used ({one_line(error)}): recomputing")


def _open(path: str, wait_seconds: float) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=wait_seconds)
    # Each entry has a checksum, so a write lost in a power cut is detected.
    database.execute("PRAGMA synchronous = OFF")
    database.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, sealed BLOB)")
    return database


def _id(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def _checksum(entry_id: bytes, value: bytes) -> bytes:
    return hashlib.sha256(entry_id + value).digest()
