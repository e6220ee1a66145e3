"""Tells whether a model is the one that gave some stored replies. Its name is not enough."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lm_eval.api.instance import Instance

from mc2_tasks.core.hashing import digest
from mc2_tasks.core.identity import role_of
from mc2_tasks.core.roles import Role
from mc2_tasks.prompting.format import stops
from mc2_tasks.report.secrets import Redactor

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
    prompt = model.apply_chat_template([{"role": "user", "content": PROBE}]) if is_chat else PROBE
    settings = {"until": stops(chat=True), "max_gen_toks": PROBE_TOKENS, "do_sample": False}
    (reply,) = model.generate_until([Instance("generate_until", {}, (prompt, settings), 0)])
    return reply


def _lasting(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if role_of(name) is not Role.RUNTIME}


def _files(arguments: Mapping[str, Any]) -> list[tuple[str, int, int]]:
    """List the size and time of each file that an argument names, such as a folder of weights."""
    named = (Path(v).expanduser() for v in arguments.values() if isinstance(v, str) and v)
    paths = [path for path in named if os.path.exists(path)]
    files = sorted(file for path in paths for file in (path, *path.glob("*")) if file.is_file())
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
