"""Writes the results and sample log of a run that one of our commands made, in lm-eval's format."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from mc2_tasks.storage.files import write_whole


def save_run(
    folder: Path, model: str, results: Mapping[str, Any], samples: Iterable[Mapping[str, Any]]
) -> None:
    """Save one task's run under `folder`/`model`. Both are as `simple_evaluate` returns them."""
    (task,), stamp = results["configs"], f"{datetime.now():%Y-%m-%dT%H-%M-%S.%f}"
    folder /= re.sub(r"[^\w-]+", "__", model)[:100]
    lines = (json.dumps({**one, "arguments": _numbered(one["arguments"])}) for one in samples)
    # The log goes first: a report takes no notice of it until the results are there.
    write_whole(folder / f"samples_{task}_{stamp}.jsonl", "".join(f"{line}\n" for line in lines))
    write_whole(folder / f"results_{stamp}.json", json.dumps(results, indent=2, default=str) + "\n")


def _numbered(requests: Iterable[Iterable[Any]]) -> dict[str, Any]:
    return {
        f"gen_args_{number}": {f"arg_{at}": value for at, value in enumerate(arguments)}
        for number, arguments in enumerate(requests)
    }
