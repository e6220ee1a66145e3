"""One `lm_eval` command, run once, with each item's scores kept."""

import json
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from mc2_tasks.core.files import read_json_lines, replacing, write_whole

ITEMS = 100


@dataclass(frozen=True)
class Run:
    """A size of SmolLM2-Instruct on one task."""

    size: str
    task: str
    options: tuple[str, ...] = ()  # as in `k=8`
    chat: bool = False
    include_path: str = "task_configs"

    @property
    def name(self) -> str:
        words = [self.task, *self.options, *(["chat"] if self.chat else [])]
        return f"{self.size}/{'-'.join(words).replace('/', '__')}"

    def command(self, output: Path) -> list[str]:
        model = f"pretrained=HuggingFaceTB/SmolLM2-{self.size}-Instruct,dtype=float32"
        metadata = ",".join(f"mc2_{option}" for option in self.options)
        batch_size = 1 if "mode=likelihood" in self.options else 8
        return [
            *f"lm_eval --include_path {self.include_path} --tasks {self.task}".split(),
            *f"--limit {ITEMS} --model hf --model_args {model} --device cpu".split(),
            *["--batch_size", str(batch_size)],
            *(["--metadata", metadata] if metadata else []),
            *(["--apply_chat_template"] if self.chat else []),
            *["--log_samples", "--output_path", str(output)],
        ]


@dataclass(frozen=True)
class Store:
    """Where runs are kept. The scores hold no benchmark text, so they can be published."""

    scores: Path
    logs: Path  # all that lm_eval wrote

    def read(self, run: Run, metric: str) -> list[float] | None:
        """In the items' order. None for a run that has not been made."""
        path = self._path(run)
        return list(json.loads(path.read_text("utf-8"))[metric]) if path.exists() else None

    def make(self, run: Run) -> None:
        """Make a run, unless it is finished or another process is making it."""
        if self._path(run).exists():
            return
        logs = self.logs / run.name
        logs.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(f"{logs}.lock", timeout=0):
                if not logs.exists():
                    print("$", shlex.join(run.command(logs)), flush=True)
                    with replacing(logs) as scratch:
                        subprocess.run(run.command(scratch), check=True)
                self._keep_scores(run, logs)
        except Timeout:
            return

    def _path(self, run: Run) -> Path:
        return self.scores / f"{run.name}.json"

    def _keep_scores(self, run: Run, logs: Path) -> None:
        (results,), (log,) = logs.glob("*/results_*.json"), logs.glob("*/samples_*.jsonl")
        config = json.loads(results.read_text("utf-8"))["configs"][run.task]
        samples = sorted((record for _, record in read_json_lines(log)), key=lambda r: r["doc_id"])
        kept = {
            "command": shlex.join(run.command(Path("results"))),
            "signature": config["metadata"]["mc2_signature"],
            **{
                name: [round(sample[name], 6) for sample in samples]
                for name in samples[0]["metrics"]
            },
        }
        write_whole(self._path(run), json.dumps(kept) + "\n")
