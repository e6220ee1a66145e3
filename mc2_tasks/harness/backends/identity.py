"""Tells whether a model is the one that gave some stored replies. Its name is not enough."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.model import CachingLM, hash_args

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.files import is_litter
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.roles import Role, role_of
from mc2_tasks.harness.backends.backend import Backend
from mc2_tasks.harness.backends.chat import with_fixed_day
from mc2_tasks.prompts.format import stops
from mc2_tasks.results.secrets import Redactor
from mc2_tasks.scoring.thinking import text_of

# Two models often give the same right answer, but hardly ever the same story.
PROBE = "Here is the first sentence of a story about a lighthouse:"
PROBE_TOKENS = 32


def name_of(backend: str, arguments: Mapping[str, Any]) -> str:
    """Digest a backend's name and those of its arguments that can change a reply."""
    return digest(backend, str(Redactor()(_lasting(arguments))))[:12]


def evidence_of(model: Any, arguments: Mapping[str, Any], story: Any) -> str:
    """Digest what shows a change under one name: files, Hub commit and the reply to the probe."""
    lasting = _lasting(arguments)
    commit = getattr(getattr(model, "config", None), "_commit_hash", None)
    # A deployment's name may look like a key, and is then not part of `name_of`.
    hidden = str(Redactor(for_files=True)(lasting))
    more = [hidden] if hidden != str(Redactor()(lasting)) else []
    return digest([_files(lasting), commit, json.dumps(story), *more])[:12]


def probe(model: Any, is_chat: bool) -> Any:
    """Ask the model for a short story, greedily."""
    template, _ = with_fixed_day(model.apply_chat_template, model)
    prompt = template([{"role": "user", "content": PROBE}]) if is_chat else PROBE
    settings = {"until": stops(chat=True), "max_gen_toks": PROBE_TOKENS, "do_sample": False}
    request = Instance("generate_until", {"input": PROBE, "target": ""}, (prompt, settings), 0)
    (reply,) = model.generate_until([request])
    return reply


def _lasting(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if role_of(name) is not Role.RUNTIME}


def _files(arguments: Mapping[str, Any]) -> list[tuple[str, int, int]]:
    """List the size and time of each file that an argument names, such as a folder of weights."""
    named = (Path(v).expanduser() for v in arguments.values() if isinstance(v, str) and v)
    paths = [path for path in named if os.path.exists(path)]
    files = sorted(file for path in paths for file in (path, *path.glob("*")) if file.is_file())
    return [
        (file.name, file.stat().st_size, file.stat().st_mtime_ns)
        for file in files
        if not is_litter(file)
    ]


def require_own_cache(
    cache: CachingLM,
    backend: Backend,
    requests: Sequence[Instance],
    *,
    is_chat: bool,
    is_trusted: bool,
) -> None:
    """Refuse the replies under `--use_cache` unless this model gave them.

    lm-eval files a reply under its request alone. So beside each request goes the model that is
    about to be asked it.
    """
    stored, owner = cache.dbdict, _owner(backend, is_chat)
    keys = {hash_args(request.request_type, request.args) for request in requests}
    for key in keys if backend.is_api else ():
        if key in stored and is_empty(stored[key]):  # what a failing server gives
            del stored[key]
    owners = {stored.get(f"mc2 owner {key}") for key in keys if key in stored} - {owner}
    if owners and not is_trusted:
        whose = "a model that is not known" if owners == {None} else "another model"
        raise UserError(
            f"{cache.cache_db} holds the replies of {whose}. Give each model its own path for "
            "--use_cache. If they are this model's, add --metadata mc2_same_model=true."
        )
    stored.update({f"mc2 owner {key}": owner for key in keys})
    stored.commit()


def is_empty(reply: object) -> bool:
    """Tell whether a reply is missing, or is nothing but whitespace."""
    return reply is None or (isinstance(reply, str | list) and not text_of(reply).strip())


def _of_the_model(backend: Backend) -> dict[str, Any]:
    """Take the model's arguments out of a task's metadata."""
    arguments = backend.arguments.items()
    return {name: value for name, value in arguments if name != "version" and name[:4] != "mc2_"}


def _owner(backend: Backend, is_chat: bool) -> str:
    model, arguments = backend.model, _of_the_model(backend)
    story = probe(model, is_chat)
    if not is_empty(story):  # it tells more than an address, which can change
        arguments.pop("base_url", None)
    return name_of(type(model).__name__, arguments) + evidence_of(model, arguments, story)
