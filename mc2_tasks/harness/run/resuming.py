"""Keeps a model's replies, so that a stopped run resumes, but never with another model's.

Replies cost money, so none is ever deleted. If the model may have changed, its earlier replies stay
in their file and a new file is started.
"""

import contextlib
import itertools
import math
import os
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.model import LM, CacheHook, hash_args
from sqlitedict import SqliteDict

from mc2_tasks.core.errors import UserError, logger, require_format
from mc2_tasks.harness.backends.identity import evidence_of, is_empty, name_of, probe

STORE_FORMAT = 1  # a store with no number has the same layout
SPOT_CHECKS = 3  # stored replies that are asked for again before the others are reused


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

    def add_partial(self, kind: str, arguments: Iterable[Any], reply: Any) -> None:
        """Store a reply. lm-eval's backends call this as each one arrives."""
        key = hash_args(kind, arguments)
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
        file = self._open.enter_context(SqliteDict(str(path), autocommit=True))
        require_format(file.setdefault("format", STORE_FORMAT), STORE_FORMAT)
        return file

    def _say_set_aside(self, reason: str) -> None:
        logger.warning(
            "mc2: this may not be the model whose replies are in %s, since %s. They are kept, but "
            "not used. If it is the same model, whose replies vary, stop and add --same-model.",
            self._folder,
            reason,
        )


class ResumingModel(LM):  # type: ignore[misc]
    """Passes requests on to `lm`, unless `store` has their replies. It sends none twice."""

    def __init__(self, lm: Any, store: ReplyStore, *, is_chat: bool, story: str) -> None:
        super().__init__()
        self.lm, self._store, self._is_chat, self._story = lm, store, is_chat, story
        self.apply_chat_template = lm.apply_chat_template

    @property
    def tokenizer_name(self) -> str:
        return str(self.lm.tokenizer_name)

    def generate_until(self, requests: Sequence[Instance]) -> list[Any]:
        if any(_is_sampled(request.args[1]) for request in requests):
            replies = list(self.lm.generate_until(requests))
            self._require_service(replies)
            return replies
        return self._ask("generate_until", requests)

    def loglikelihood(self, requests: Sequence[Instance]) -> list[Any]:
        return self._ask("loglikelihood", requests)

    def loglikelihood_rolling(self, requests: Sequence[Instance]) -> list[Any]:
        return self._ask("loglikelihood_rolling", requests)

    def _ask(self, kind: str, requests: Sequence[Instance]) -> list[Any]:
        keys = [hash_args(kind, request.args) for request in requests]
        distinct = dict(zip(keys, requests, strict=True))
        if checked := self._store.to_check(distinct):
            self._send(kind, [distinct[key] for key in checked])
            self._store.check(checked)
        self._send(kind, [request for key, request in distinct.items() if key not in self._store])
        return [self._store[key] for key in keys]

    def _send(self, kind: str, requests: Sequence[Instance]) -> None:
        replies = self._send_once(kind, requests)
        self._require_service(replies)
        if hasattr(self.lm, "base_url") and not is_empty(self._story):  # a fault may have passed
            self._send_once(kind, list(itertools.compress(requests, map(is_empty, replies))))

    def _send_once(self, kind: str, requests: Sequence[Instance]) -> list[Any]:
        self.lm.set_cache_hook(self._store)
        try:
            replies = list(getattr(self.lm, kind)(requests)) if requests else []
        finally:
            self.lm.set_cache_hook(CacheHook(None))  # so that no probe or sample is stored
        for request, reply in zip(requests, replies, strict=True):
            self._store.add_partial(kind, request.args, reply)
        return replies

    def _require_service(self, replies: Sequence[Any]) -> None:
        """Stop if replies are empty through a fault, and not by the model's choice."""
        empty = sum(map(is_empty, replies))
        # A model that thinks out of sight never gets as far as the probe's story.
        is_suspect = empty and (empty == len(replies) or not is_empty(self._story))
        if is_suspect and is_empty(probe(self.lm, self._is_chat)):
            raise UserError(
                f"{empty} of {len(replies)} replies are empty, and so is the reply to a simple "
                "probe, so they are not scored. If the server is failing, run the same command "
                "again once it is well: the other replies are kept. If the model thinks, give it "
                "room, as with --gen_kwargs max_gen_toks=8192."
            )


@contextlib.contextmanager
def resuming(
    model: Any, flags: Mapping[str, Any], folder: Path, *, is_trusted: bool
) -> Iterator[ResumingModel]:
    """Wrap `model`, so that its replies are stored in `folder` and reused.

    A name can come to stand for other weights. So replies are filed under the model's files and its
    reply to a probe, and a few are asked for again. `is_trusted` reuses all under the name.
    """
    arguments, is_chat = flags["model_args"], flags["apply_chat_template"]
    story = probe(model, is_chat)
    name, evidence = name_of(flags["model"], arguments), evidence_of(model, arguments, story)
    with contextlib.closing(ReplyStore(folder, name, evidence, is_trusted=is_trusted)) as store:
        yield ResumingModel(model, store, is_chat=is_chat, story=story)
    if store.reused:
        logger.warning("mc2: %d replies of an earlier run were reused", len(store.reused))


def _is_sampled(settings: Mapping[str, Any]) -> bool:
    return bool(settings.get("do_sample") or settings.get("temperature"))


def _is_same(then: Any, now: Any) -> bool:
    """Compare two replies. The size of a batch moves a likelihood a little."""
    if isinstance(then, tuple):
        return math.isclose(then[0], now[0], rel_tol=1e-3, abs_tol=1e-3)
    return bool(then == now)
