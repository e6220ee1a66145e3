"""A disk cache that may be damaged, full or shared without ever giving a wrong value."""

import contextlib
import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping

from filelock import FileLock, Timeout

from mc2_tasks.core.errors import one_line, warn_once
from mc2_tasks.core.hashing import digest
from mc2_tasks.storage.folders import cache_dir

Compute = Callable[[list[str]], Iterable[Mapping[str, bytes]]]


class Cache:
    """Bytes by key. `depends_on` is everything, other than its key, that decides a value."""

    def __init__(self, kind: str, *depends_on: object) -> None:
        self._path = cache_dir() / f"{kind}-{digest(*depends_on)[:24]}.sqlite"

    def fetch(self, keys: Iterable[str], compute: Compute) -> dict[str, bytes]:
        """The value of every key.

        `compute` gets the missing keys, if there are any, and yields their values in batches. Each
        batch is stored as it comes, so a run that is killed resumes where it was.
        """
        wanted = list(dict.fromkeys(keys))
        values = self._read(wanted)
        if missing := [key for key in wanted if key not in values]:
            for batch in compute(missing):
                self._write(batch)
                values.update(batch)
        return values

    def fetch_shared(
        self, keys: Iterable[str], compute: Callable[[str], bytes]
    ) -> Iterator[tuple[str, bytes]]:
        """Like `fetch`, for values so costly that processes must share the work. In any order."""
        pending = list(keys)
        # First do what no other process is doing, then wait for the rest.
        for wait in (False, True):
            for key in list(pending):
                with contextlib.suppress(Timeout), self._lock(key, wait):
                    value = self.fetch([key], lambda missing: ({k: compute(k)} for k in missing))
                    pending.remove(key)
                    yield key, value[key]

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

    def _read(self, keys: list[str]) -> dict[str, bytes]:
        values = {}
        with self._database() as database:
            for key in keys:
                found = database.execute("SELECT sealed FROM entries WHERE key = ?", [_id(key)])
                for (sealed,) in found:
                    if isinstance(sealed, bytes) and sealed[:32] == _seal(key, sealed[32:]):
                        values[key] = sealed[32:]
                    else:
                        warn_once(f"the cache {self._path} has damaged entries: recomputing them")
        return values

    def _write(self, values: Mapping[str, bytes]) -> None:
        rows = [(_id(key), _seal(key, value) + value) for key, value in values.items()]
        with self._database() as database:
            database.executemany("REPLACE INTO entries VALUES (?, ?)", rows)

    @contextlib.contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """A transaction whose failure is a warning."""
        try:
            with contextlib.closing(self._connect()) as database, database:
                yield database
        except sqlite3.Error as error:
            self._give_up(error)

    def _connect(self) -> sqlite3.Connection:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            return _open(str(self._path))
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)
            return _open(":memory:")

    def _give_up(self, error: Exception) -> None:
        self._warn(error)
        if type(error) is sqlite3.DatabaseError:  # its subclasses mean full, locked or read-only
            with contextlib.suppress(OSError):
                self._path.unlink()

    def _warn(self, error: Exception) -> None:
        warn_once(f"the cache {self._path} cannot be used ({one_line(error)}): recomputing")


def _open(path: str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=60)
    database.execute("PRAGMA synchronous = OFF")  # the seals catch what a power cut tears
    database.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, sealed BLOB)")
    return database


def _id(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def _seal(key: str, value: bytes) -> bytes:
    return hashlib.sha256(_id(key) + value).digest()
