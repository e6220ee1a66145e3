"""Runs untrusted queries, in a process of its own that imports nothing of this package.

SQLite's read-only mode, authorizer, progress handler and heap limit do the guarding. The process is
there because the heap limit holds for a whole process, and because nothing interrupts one long
call of a function such as `trim`.
"""

import contextlib
import faulthandler
import itertools
import os
import pickle
import sqlite3
import sys
import time
from typing import Any

MAX_HEAP_BYTES = 500_000_000
MAX_RESULT_BYTES = 100_000_000
BYTES_A_CELL = 40  # about what Python needs beside a value's own bytes
STEPS_A_CHECK = 10_000

_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE)


def authorize(action: int, subject: str | None, name: str | None, *_: str | None) -> int:
    """Allow what a query needs, and deny all else."""
    is_allowed = (
        action in _READING
        or (action == sqlite3.SQLITE_FUNCTION and name not in ("load_extension", "fts3_tokenizer"))
        # SQLite asks for these itself when it opens `json_each` or a full-text table.
        or (action, subject) == (sqlite3.SQLITE_UPDATE, "sqlite_master")
        or (action, subject) == (sqlite3.SQLITE_PRAGMA, "data_version")
    )
    return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


def run(uri: str, query: str, most_rows: int | None, most_steps: float) -> dict[str, Any]:
    """Run one query, and give its first rows with the steps and seconds that they took."""
    steps, size, rows, start = 0, 0, [], time.monotonic()

    def is_over_budget() -> bool:
        nonlocal steps
        steps += STEPS_A_CHECK
        return steps > most_steps

    with contextlib.closing(sqlite3.connect(f"{uri}?mode=ro", uri=True)) as connection:
        connection.text_factory = lambda raw: raw.decode(errors="surrogateescape")
        connection.execute(f"PRAGMA hard_heap_limit = {MAX_HEAP_BYTES}")
        connection.execute("PRAGMA temp_store = MEMORY")  # where that limit holds
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_RESULT_BYTES)
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        connection.set_authorizer(authorize)
        connection.set_progress_handler(is_over_budget, STEPS_A_CHECK)
        cursor = connection.execute(query)  # which refuses a second statement
        if cursor.description is None:
            raise ValueError("it is not a query")
        for row in itertools.islice(cursor, most_rows):
            size += sum(
                BYTES_A_CELL + len(v) if isinstance(v, str | bytes) else BYTES_A_CELL for v in row
            )
            if size > MAX_RESULT_BYTES:
                raise ValueError(f"its result is over {MAX_RESULT_BYTES // 10**6} MB")
            rows.append(row)
    return {"rows": rows, "steps": steps, "seconds": time.monotonic() - start}


def serve() -> None:
    """Answer pickled requests until the input ends. A query that overruns ends the process."""
    with open(os.devnull, "w") as nowhere, contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            seconds, *request = pickle.load(sys.stdin.buffer)
            sys.stdout.buffer.write(b"+")  # so that an overrun is told from a failure to start
            sys.stdout.flush()
            faulthandler.dump_traceback_later(seconds, file=nowhere, exit=True)
            try:
                outcome = run(*request)
            except (sqlite3.Error, sqlite3.Warning, ValueError, MemoryError) as error:
                outcome = {"error": str(error) or "it needs too much memory"}
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(outcome, sys.stdout.buffer)
            sys.stdout.flush()


if __name__ == "__main__":
    serve()
