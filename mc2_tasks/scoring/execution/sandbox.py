"""Sends queries to the worker process, which is started when it is first needed."""

import atexit
import functools
import math
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Row = tuple[object, ...]

_TURN = threading.Lock()


@dataclass(frozen=True)
class Result:
    """A query's rows and what they cost, or else why it has none."""

    rows: Sequence[Row] = ()
    steps: int = 0  # of SQLite's virtual machine, which are the same on any processor
    seconds: float = 0
    error: str | None = None


def run_query(
    path: Path, query: str, seconds: float, most_steps: float = math.inf, rows: int | None = None
) -> Result:
    """Run an untrusted query read-only, within these limits, and fetch at most `rows` rows."""
    with _TURN:
        worker = _worker(os.getpid())
        assert worker.stdin
        assert worker.stdout
        try:
            pickle.dump((seconds, path.as_uri(), query, rows, most_steps), worker.stdin)
            worker.stdin.flush()
            if not worker.stdout.read(1):
                raise OSError(f"the process that runs SQL has ended, with code {worker.wait()}")
            return Result(**pickle.load(worker.stdout))
        except BaseException as error:  # after an interrupt too, it may still be on this query
            _stop(worker)
            _worker.cache_clear()
            if isinstance(error, EOFError):
                return Result(error=f"it takes over {seconds:.0f} seconds")
            raise


@functools.cache
def _worker(_parent: int) -> subprocess.Popen[bytes]:
    """Start a worker. A forked process must not share its parent's."""
    command = [sys.executable, "-I", str(Path(__file__).with_name("worker.py"))]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(_stop, worker)
    return worker


def _stop(worker: subprocess.Popen[bytes]) -> None:
    with worker:
        worker.kill()
