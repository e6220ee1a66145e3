"""Keeps a model's replies, so that a stopped run resumes, but never with another model's."""

import contextlib
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.model import LM, CachingLM, hash_args

from mc2_tasks.core.errors import logger, warn_once
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.identity import role_of
from mc2_tasks.core.roles import Role
from mc2_tasks.prompting.format import stops
from mc2_tasks.report.secrets import Redactor

# Two models often give the same right answer, but hardly ever the same story.
PROBE = "Here is the first sentence of a story about a lighthouse:"
PROBE_TOKENS = 32
SPOT_CHECKS = 3  # stored replies that are asked for again before the others are reused


class ResumingModel(LM):  # type: ignore[misc]
    """Passes requests on to `model`, unless `store` has their replies. It sends none twice."""

    def __init__(self, model: Any, store: CachingLM, *, is_trusted: bool) -> None:
        super().__init__()
        self.model, self._store = model, store
        self._unchecked = set() if is_trusted else set(store.dbdict.keys())
        self._earlier = set(store.dbdict.keys())
        self.reused = 0  # replies of an earlier run
        self.apply_chat_template = model.apply_chat_template

    @property
    def tokenizer_name(self) -> str:
        return str(self.model.tokenizer_name)

    def generate_until(self, requests: Sequence[Instance]) -> list[Any]:
        return self._ask("generate_until", requests)

    def loglikelihood(self, requests: Sequence[Instance]) -> list[Any]:
        return self._ask("loglikelihood", requests)

    def loglikelihood_rolling(self, requests: Sequence[Instance]) -> list[Any]:
        return self._ask("loglikelihood_rolling", requests)

    def _ask(self, kind: str, requests: Sequence[Instance]) -> list[Any]:
        if kind == "generate_until" and any(_is_sampled(one.args[1]) for one in requests):
            return list(self.model.generate_until(requests))
        keys = [hash_args(kind, one.args) for one in requests]
        distinct = dict(zip(keys, requests, strict=True))
        self._spot_check(kind, {key: distinct[key] for key in distinct if key in self._unchecked})
        self.reused += len(self._earlier & distinct.keys())
        self._earlier -= distinct.keys()
        replies = dict(zip(distinct, getattr(self._store, kind)([*distinct.values()]), strict=True))
        return [replies[key] for key in keys]

    def _spot_check(self, kind: str, requests: Mapping[str, Instance]) -> None:
        if not (checked := dict(list(requests.items())[:SPOT_CHECKS])):
            return
        stored = self._store.dbdict
        then = [stored[key] for key in checked]
        now = getattr(self.model, kind)(list(checked.values()))
        if not all(map(_is_same, then, now)):
            warn_once("the model no longer gives the stored replies, so none of them is reused")
            for key in self._unchecked - checked.keys():
                del stored[key]
            self._earlier.clear()
        stored.update(zip(checked, now, strict=True))
        self._unchecked.clear()


@contextlib.contextmanager
def resuming(
    model: Any, flags: Mapping[str, Any], folder: Path, *, is_trusted: bool, keep: bool
) -> Iterator[ResumingModel]:
    """`model` with its replies stored in `folder`. Without `keep` they go once the block ends.

    A name can come to stand for other weights. So replies are filed under the model's files and
    its reply to a probe, and a few are asked for again. `is_trusted` skips both checks.
    """
    arguments = {k: v for k, v in flags["model_args"].items() if role_of(k) is not Role.RUNTIME}
    name = f".replies-{digest(flags['model'], str(Redactor()(arguments)))[:12]}"
    earlier = sorted(folder.glob(f"{name}-*.db"), key=os.path.getmtime)
    if is_trusted and earlier:
        path = earlier[-1]
    else:
        witness = _files(arguments), _commit(model), _probe(model, flags["apply_chat_template"])
        path = folder / f"{name}-{digest(witness)[:12]}.db"
        if earlier and path not in earlier:
            warn_once(
                f"{folder} has replies under this model's name, but the model has changed since, "
                "so they are not reused. If it is the same and only its replies vary, stop and "
                "give --same-model."
            )
    store = CachingLM(model, str(path))
    wrapped = ResumingModel(model, store, is_trusted=is_trusted)
    with contextlib.closing(store.dbdict):
        yield wrapped
    if wrapped.reused:
        logger.warning("mc2: %d replies of an earlier run were reused", wrapped.reused)
    if not keep:
        path.unlink()


def _is_sampled(settings: Mapping[str, Any]) -> bool:
    return bool(settings.get("do_sample") or settings.get("temperature"))


def _is_same(then: Any, now: Any) -> bool:
    """The size of a batch moves a likelihood a little."""
    if isinstance(then, tuple):
        return math.isclose(then[0], now[0], rel_tol=1e-3, abs_tol=1e-3)
    return bool(then == now)


def _files(arguments: Mapping[str, Any]) -> list[tuple[str, int, int]]:
    """The size and time of each file that an argument names, such as a folder of weights."""
    named = (Path(v).expanduser() for v in arguments.values() if isinstance(v, str) and v)
    paths = [path for path in named if os.path.exists(path)]
    files = sorted(file for path in paths for file in (path, *path.glob("*")) if file.is_file())
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _commit(model: Any) -> str | None:
    return getattr(getattr(model, "config", None), "_commit_hash", None)


def _probe(model: Any, is_chat: bool) -> str:
    prompt = model.apply_chat_template([{"role": "user", "content": PROBE}]) if is_chat else PROBE
    settings = {"until": stops(chat=True), "max_gen_toks": PROBE_TOKENS, "do_sample": False}
    (reply,) = model.generate_until([Instance("generate_until", {}, (prompt, settings), 0)])
    return json.dumps(reply)
