"""Reads what `lm_eval --output_path DIR --log_samples` wrote."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mc2_tasks.benchmarks import all_splits
from mc2_tasks.benchmarks.benchmark import Benchmark
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.signature import Signature
from mc2_tasks.prompting.format import count_demonstrations
from mc2_tasks.storage.files import read_json_values

_RESULTS_FILE = re.compile(r"(?!samples_).*_(\d{4}-\d\d-\d\dT[\d.-]+)\.json")
# The model's arguments that can change its replies. The rest, where keys live, are never read.
MODEL_ARGUMENTS = (
    *("revision", "dtype", "quantization", "load_in_4bit", "load_in_8bit", "gguf_file"),
    *("max_length", "max_model_len", "add_bos_token"),
    *("enable_thinking", "think_end_token", "chat_template_args"),
)


@dataclass(frozen=True)
class Sample:
    """One line of a sample log."""

    input: str
    target: str
    case: str
    prompt: str
    reply: str
    correct: bool

    @property
    def shots(self) -> int:
        return count_demonstrations(self.prompt)


@dataclass(frozen=True)
class Run:
    """One task's part of one call of lm_eval."""

    source: Path
    date: float
    model: str
    settings: Mapping[str, str]  # what the signature does not know: lm-eval's and the model's
    signature: Signature
    items: int
    exact_match: float
    edit_similarity: float | None
    well_formed: float | None
    samples: Sequence[Sample] | None  # in an order that runs on the same items share

    @property
    def method(self) -> str:
        return self.signature.how["method"]

    @property
    def split(self) -> str:
        return self.signature.tested["split"]

    @property
    def benchmark(self) -> Benchmark | None:
        """None for a user's own data or task."""
        split = all_splits().get(self.split) if "scorer" in self.signature.tested else None
        return split.benchmark if split else None

    @property
    def pool(self) -> str | None:
        return self.signature.how.get("pool")

    @property
    def train(self) -> str | None:
        """The pool before any augmentation."""
        return self.signature.how.get("train", self.pool)


@dataclass(frozen=True)
class Loaded:
    """What some folders of results hold."""

    runs: list[Run]
    notes: list[str]
    broken: list[str]  # a message for each file that could not be read


def load_runs(folders: Sequence[Path]) -> Loaded:
    """Every run of our tasks under `folders`. A broken file does not stop the others."""
    loaded = Loaded([], [], [])
    for path in dict.fromkeys(path for folder in folders for path in _results_files(folder)):
        try:
            ((_, results),) = read_json_values(path)
            loaded.runs.extend(list(_runs_in(path, results, loaded)))
        except UserError as error:
            loaded.broken.append(str(error) if str(path) in str(error) else f"{path}: {error}")
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            loaded.broken.append(f"{path} is not a results file of lm-eval ({error!r}).")
    if not loaded.runs:
        where = ", ".join(map(str, folders))
        reasons = "".join(f"\n{reason}" for reason in (*loaded.broken, *loaded.notes))
        raise UserError(f"{where}: no results of mc2 tasks from `lm_eval --output_path`.{reasons}")
    return loaded


def _results_files(folder: Path) -> list[Path]:
    if not folder.exists():
        raise UserError(f"{folder} does not exist.")
    if folder.is_file():
        return [folder]
    return sorted(path for path in folder.rglob("*.json") if _RESULTS_FILE.fullmatch(path.name))


def _runs_in(path: Path, results: Mapping[str, Any], loaded: Loaded) -> Iterator[Run]:
    for task, config in results["configs"].items():
        stored = config.get("metadata", {}).get("mc2_signature")
        if stored is None:
            continue
        scores = results["results"][task]
        filters = [key.partition(",")[2] for key in scores if key.startswith("exact_match,")]
        if not filters:
            loaded.notes.append(f"{path}: {task} has no exact_match, so it is left out.")
            continue
        signature, chosen = Signature.from_json(stored), filters[0]
        items = int(signature.tested["items"].partition("@")[0])
        score = float(scores[f"exact_match,{chosen}"])
        try:
            samples = _read_samples(path, task, chosen, items, score)
        except UserError as error:
            loaded.broken.append(str(error))
            samples = None
        yield Run(
            source=path,
            date=float(results["date"]),
            model=_model_name(results),
            settings=_settings(results),
            signature=signature,
            items=items,
            exact_match=score,
            edit_similarity=scores.get(f"edit_similarity,{chosen}"),
            well_formed=scores.get(f"well_formed,{chosen}"),
            samples=samples,
        )


def _model_arguments(results: Mapping[str, Any]) -> Mapping[str, Any]:
    arguments = results["config"].get("model_args") or {}
    if isinstance(arguments, str):
        return dict(pair.split("=", 1) for pair in arguments.split(",") if "=" in pair)
    return dict(arguments)


def _model_name(results: Mapping[str, Any]) -> str:
    """lm-eval makes up a random name for a model that has none, so its own is not used."""
    arguments = _model_arguments(results)
    keys = ("pretrained", "model", "path", "engine", "peft", "delta")
    names = [str(arguments[key]) for key in keys if key in arguments]
    return " + ".join(names) or str(results["config"]["model"])


def _settings(results: Mapping[str, Any]) -> dict[str, str]:
    arguments, config = _model_arguments(results), results["config"]
    settings = {name: str(arguments[name]) for name in MODEL_ARGUMENTS if name in arguments}
    settings["backend"] = str(config["model"])
    # API backends have no template to record, but log an empty one when chat is on.
    if results.get("chat_template") is not None:
        turns = "multi-turn" if results.get("fewshot_as_multiturn") else "single-turn"
        settings["chat"] = turns
        if results["chat_template"]:
            settings["template"] = digest(results["chat_template"])[:6]
    if results.get("system_instruction"):
        settings["system"] = digest(results["system_instruction"])[:6]
    return settings | {name: str(value) for name, value in (config["gen_kwargs"] or {}).items()}


def _read_samples(
    results_path: Path, task: str, chosen_filter: str, items: int, score: float
) -> list[Sample] | None:
    named = _RESULTS_FILE.fullmatch(results_path.name)
    path = results_path.with_name(f"samples_{task}_{named[1] if named else ''}.jsonl")
    if not path.exists():
        return None
    keyed = []
    for line, record in read_json_values(path):
        try:
            if record["filter"] == chosen_filter:
                doc = {name: value for name, value in record["doc"].items() if name != "id"}
                keyed.append((json.dumps(doc, sort_keys=True), _sample(record)))
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            raise UserError(f"{path}, line {line}: not a sample of lm-eval ({error!r}).") from None
    samples = [sample for _, sample in sorted(keyed, key=lambda pair: pair[0])]
    right = sum(sample.correct for sample in samples)
    if (len(samples), right) != (items, round(score * items)):
        raise UserError(
            f"{path} has {right} of {len(samples)} right, but its results file says "
            f"{round(score * items)} of {items}."
        )
    return samples


def _sample(record: Mapping[str, Any]) -> Sample:
    doc, prompt = record["doc"], record["arguments"]["gen_args_0"]["arg_0"]
    if isinstance(prompt, list):  # a chat API's messages, as JSON in a one-item tuple
        prompt = "\n\n".join(message["content"] for message in json.loads(prompt[0]))
    return Sample(
        input=str(doc.get("input", "")),
        target=str(record["target"]),
        case=str(doc.get("case", "")),
        prompt=str(prompt),
        reply=str(record["resps"][0][0]),
        correct=record["exact_match"] == 1,
    )
