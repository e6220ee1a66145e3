"""Puts a store of replies in front of one of lm-eval's backends, so that a stopped run resumes."""

import contextlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.model import CacheHook, hash_args

from mc2_tasks.core.errors import UserError, logger
from mc2_tasks.harness.backends.identity import evidence_of, is_empty, name_of, probe
from mc2_tasks.harness.backends.ranks import Wrapper
from mc2_tasks.harness.backends.store import ReplyStore

BETWEEN_SAVES = 256  # requests, where a backend tells of no reply until it has all


class _Hook:
    """Stores each reply as lm-eval's backend reports it, under the request that was made."""

    def __init__(self, store: ReplyStore, requests: Sequence[Instance]) -> None:
        self._store, self._by_prompt = store, defaultdict(list)
        for request in requests:
            self._by_prompt[str(request.args[0])].append(request.args)

    def add_partial(self, kind: str, arguments: Sequence[Any], reply: Any) -> None:
        asked = self._by_prompt[str(arguments[0])]
        self._store.add(hash_args(kind, asked[0] if len(asked) == 1 else arguments), reply)


class ResumingModel(Wrapper):
    """Passes requests on to `lm`, unless `store` has their replies. It sends none twice."""

    def __init__(self, lm: Any, store: ReplyStore, *, is_chat: bool, story: str) -> None:
        super().__init__(lm)
        self._store, self._is_chat, self._story = store, is_chat, story
        self._samples: dict[object, Any] = {}

    def generate_until(self, requests: Sequence[Instance]) -> list[Any]:
        if any(_is_sampled(request.args[1]) for request in requests):
            return self._sample(requests)
        return self._ask("generate_until", requests)

    def loglikelihood(self, requests: Sequence[Instance]) -> list[Any]:
        return self._ask("loglikelihood", requests)

    def loglikelihood_rolling(self, requests: Sequence[Instance]) -> list[Any]:
        return self._ask("loglikelihood_rolling", requests)

    def _sample(self, requests: Sequence[Instance]) -> list[Any]:
        """Draw each item's samples once in this command. They are not stored."""
        keys, seen = [], Counter[object]()
        for request in requests:
            key = request.doc.get("id"), hash_args("generate_until", request.args)
            seen[key] += 1
            keys.append((key, seen[key]))
        if new := {k: r for k, r in zip(keys, requests, strict=True) if k not in self._samples}:
            replies = list(self.lm.generate_until(list(new.values())))
            self._require_service(replies)
            self._samples.update(zip(new, replies, strict=True))
        return [self._samples[key] for key in keys]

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
        # vLLM and SGLang report a reply under settings of their own, and only after a whole batch.
        is_batched = hasattr(self.lm, "modify_gen_kwargs")
        size, replies = BETWEEN_SAVES if is_batched else len(requests) or 1, []
        self.lm.set_cache_hook(_Hook(self._store, requests))
        try:
            for start in range(0, len(requests), size):
                batch = requests[start : start + size]
                for request, reply in zip(batch, getattr(self.lm, kind)(batch), strict=True):
                    self._store.add(hash_args(kind, request.args), reply)
                    replies.append(reply)
        finally:
            self.lm.set_cache_hook(CacheHook(None))  # so that no probe or sample is stored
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
    name += f"_rank{model.rank}" if model.rank else ""
    with contextlib.closing(ReplyStore(folder, name, evidence, is_trusted=is_trusted)) as store:
        yield ResumingModel(model, store, is_chat=is_chat, story=story)
    if store.reused:
        logger.warning("mc2: %d replies of an earlier run were reused", len(store.reused))


def _is_sampled(settings: Mapping[str, Any]) -> bool:
    return bool(settings.get("do_sample") or settings.get("temperature"))
