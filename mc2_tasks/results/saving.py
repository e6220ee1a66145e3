"""Writes the results and sample log of a run that one of our commands made, in lm-eval's format."""

import contextlib
import glob
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from mc2_tasks.core.files import write_whole


def save_run(
    folder: Path, model: str, results: Mapping[str, Any], samples: Iterable[Mapping[str, Any]]
) -> Path:
    """Save one task's run under `folder`/`model`. Both are as `simple_evaluate` returns them."""
    (task,), stamp = results["configs"], f"{datetime.now():%Y-%m-%dT%H-%M-%S.%f}"
    folder /= re.sub(r"[^\w-]+", "__", model)[:100]
    lines = (
        json.dumps({**sample, "arguments": _numbered(sample["arguments"])}) for sample in samples
    )
    log = "".join(f"{line}\n" for line in lines)
    summary = json.dumps(results, indent=2, default=str)
    repeated = list(_copies(folder, task, log, json.loads(summary)))
    # The log goes first: a report takes no notice of it until the results are there.
    write_whole(folder / f"samples_{task}_{stamp}.jsonl", log)
    write_whole(path := folder / f"results_{stamp}.json", f"{summary}\n")
    for copy in repeated:
        copy.unlink()
    return path


def _copies(folder: Path, task: str, log: str, results: Mapping[str, Any]) -> Iterator[Path]:
    """Find earlier runs' files that differ from this one only in their date, as on resuming."""
    for path in folder.glob(f"samples_{glob.escape(task)}_*.jsonl"):
        summary = folder / f"results_{path.stem.rpartition('_')[2]}.json"
        if path.stat().st_size == len(log) and path.read_bytes() == log.encode():
            with contextlib.suppress(OSError, ValueError):
                if _lasting(json.loads(summary.read_bytes())) == _lasting(results):
                    yield from (summary, path)


def _lasting(results: Mapping[str, Any]) -> dict[str, Any]:
    """All but the date and the description of the machine, which has its clock speed."""
    return {
        name: value for name, value in results.items() if name not in ("date", "pretty_env_info")
    }


def _numbered(requests: Iterable[Iterable[Any]]) -> dict[str, Any]:
    return {
        f"gen_args_{number}": {f"arg_{at}": value for at, value in enumerate(arguments)}
        for number, arguments in enumerate(requests)
    }
