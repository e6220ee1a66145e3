"""Gives each of an item's `repeats` its own seed, where lm-eval would send an API only one."""

import itertools
from collections.abc import Sequence
from typing import Any

from lm_eval.api.instance import Instance

from mc2_tasks.harness.backends.backend import Backend


def seeded(request: Any, backend: Backend) -> Any:
    """One request for each repeat, or `request` itself where that is not needed."""
    if not isinstance(request, Instance) or request.request_type != "generate_until":
        return request
    prompt, settings, *others = request.args
    once = request.task_name, request.doc_id, 1
    return [
        Instance(
            "generate_until", request.doc, (prompt, {**settings, "seed": seed}, *others), at, once
        )
        for at, seed in enumerate(backend.seeds(request.repeats, settings))
    ] or request


def joined(requests: Sequence[Instance]) -> list[Instance]:
    """One request for each item again, with all the replies, as filters and logs expect."""
    if requests[0].request_type != "generate_until":
        return list(requests)
    firsts = []
    for _, (first, *others) in itertools.groupby(requests, lambda request: request.doc_id):
        first.resps += [reply for other in others for reply in other.resps]
        first.repeats += len(others)
        firsts.append(first)
    return firsts
