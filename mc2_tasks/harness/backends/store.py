"""Keeps a model's replies, so that a stopped run resumes, but never with another model's.

Replies cost money, so none is ever deleted. If the model may have changed, its earlier replies stay
in their file and a new file is started.
"""

import contextlib
import itertools
import math
import os
import pickle
import sqlite3
import time
from collections import ChainMap
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import logger, require_format
from mc2_tasks.harness.backends.identity import is_empty

STORE_FORMAT = 1  # a store with no number has the same layout
SPOT_CHECKS = 3  # stored replies that are asked for again before the others are reused


class _File(MutableMapping[str, Any]):
    """A file in sqlitedict's layout. That library's thread would take longer than a request."""

    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path, 60, isolation_level=None, check_same_thread=False)
        self._run, self.close = self._database.execute, self._database.close
        self._run("PRAGMA synchronous=OFF")
        self._run("CREATE TABLE IF NOT EXISTS unnamed (key TEXT PRIMARY KEY, value BLOB)")

    def __getitem__(self, key: str) -> Any:
        for (value,) in self._run("SELECT value FROM unnamed WHERE key = ?", [key]).fetchall():
            return pickle.loads(value)
        raise KeyError(key)

    def __setitem__(self, key: str, value: Any) -> None:
        self._run("REPLACE INTO unnamed VALUES (?, ?)", [key, pickle.dumps(value)])

    def __delitem__(self, key: str) -> None:
        raise TypeError("a stored reply is never deleted")

    def __iter__(self) -> Iterator[str]:
        return (key for (key,) in self._run("SELECT key FROM unnamed").fetchall())

    def __len__(self) -> int:
        return int(self._run("SELECT count(*) FROM unnamed").fetchone()[0])


class ReplyStore:
    """The files of replies under one model's name. New replies go into one of them."""

    def __init__(self, folder: Path, name: str, evidence: str, *, is_trusted: bool) -> None:
        self._folder, self._stem = folder, f".replies-{name}-{evidence}"
        self._open = contextlib.ExitStack()
        earlier = sorted(folder.glob(f".replies-{name}-*.db"), key=os.path.getmtime, reverse=True)
        own = list(itertools.takewhile(Path.exists, self._paths()))
        readable = dict.fromkeys(
            [*(own[-1:] or [self._new_path()]), *(earlier if is_trusted else ())]
        )
        self._replies = ChainMap(*map(self._file, readable))
        self._new: dict[str, Any] = {}  # with the empty ones, which are not stored
        self._is_checked = is_trusted
        self.reused: set[str] = set()
        if earlier and not (own or is_trusted):
            self._say_set_aside("its files or its reply to a probe have changed")

    def __contains__(self, key: str) -> bool:
        return key in self._new or not is_empty(self._replies.get(key))

    def __getitem__(self, key: str) -> Any:
        if key in self._new:
            return self._new[key]
        self.reused.add(key)
        return self._replies[key]

    def replace(self, key: str, reply: Any) -> None:
        """Store a reply in place of any other, which moves to a key of its own."""
        if key in self._replies:
            self._replies[f"{key} until {time.time()}"] = self._replies[key]
        self._new[key] = self._replies[key] = reply

    def add(self, key: str, reply: Any) -> None:
        """Store a reply, unless there is one already."""
        self._new[key] = reply
        # An empty reply is what a failing server gives, so the next run asks again.
        if not is_empty(reply) and is_empty(self._replies.get(key)):
            self._replies[key] = reply

    def to_check(self, keys: Iterable[str]) -> list[str]:
        """Choose among `keys` some earlier replies to ask for again, unless that has been done."""
        earlier = (key for key in keys if key not in self._new and key in self)
        return [] if self._is_checked else list(itertools.islice(earlier, SPOT_CHECKS))

    def check(self, keys: Sequence[str]) -> None:
        """Set the earlier replies aside unless the model has just given the same for these keys."""
        self._is_checked = True
        if not all(_is_same(self._replies[key], self._new[key]) for key in keys):
            self._replies = ChainMap(self._file(self._new_path()))
            self._replies.update(
                {k: reply for k, reply in self._new.items() if not is_empty(reply)}
            )
            self._say_set_aside("it no longer gives the stored replies")

    def close(self) -> None:
        self._open.close()

    def _paths(self) -> Iterator[Path]:
        """Name the files of a model with this evidence. Each set-aside starts the next."""
        return (self._folder / f"{self._stem}{f'-{n}' if n else ''}.db" for n in itertools.count())

    def _new_path(self) -> Path:
        return next(path for path in self._paths() if not path.exists())

    def _file(self, path: Path) -> Any:
        file = self._open.enter_context(contextlib.closing(_File(path)))
        require_format(file.setdefault("format", STORE_FORMAT), STORE_FORMAT)
        return file

    def _say_set_aside(self, reason: str) -> None:
        logger.warning(
            "mc2: this may not be the model whose replies are in %s, since %s. They are kept, but "
            "not used. If it is the same model, whose replies vary, stop and add --same-model.",
            self._folder,
            reason,
        )


def _is_same(then: Any, now: Any) -> bool:
    """Compare two replies. The size of a batch moves a likelihood a little."""
    if isinstance(then, tuple):
        return math.isclose(then[0], now[0], rel_tol=1e-3, abs_tol=1e-3)
    return bool(then == now)
