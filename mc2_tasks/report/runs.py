"""Reads what `lm_eval --output_path DIR --log_samples` wrote."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mc2_tasks.benchmarks import all_splits
from mc2_tasks.benchmarks.benchmark import Benchmark
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.legacy import brought_up_to_date
from mc2_tasks.core.signature import Signature
from mc2_tasks.pipeline.grading import ScorerGrader, find_scorer
from mc2_tasks.report import settings
from mc2_tasks.report.legacy import Rescorer
from mc2_tasks.report.logs import Log, read_log
from mc2_tasks.report.metrics import BITS, KNOWN, RELABELLED_BITS, Metric, metric_named
from mc2_tasks.scoring.scorer import FILTER, MAJORITY
from mc2_tasks.storage.files import read_json_values

_RESULTS_FILE = re.compile(r"(?!samples_).*_(\d{4}-\d\d-\d\dT[\d.-]+)\.json")

Wanted = Mapping[str, Sequence[str]]  # such as {"split": ["cogs"]}. An empty list is any


@dataclass(frozen=True)
class Run:
    """One task's part of one call of lm_eval, under one filter."""

    source: Path
    date: float
    model: str
    arguments: Mapping[str, str]  # the model's
    flags: Mapping[str, str]  # lm-eval's
    signature: Signature
    filter: str | None  # None unless the task has several
    scores: Mapping[Metric, float]  # the headline comes first
    standard_errors: Mapping[Metric, float]
    log: Log | None = None
    is_rescored: bool = False

    @property
    def items(self) -> int:
        return int(self.signature.tested["items"].partition("@")[0])

    def metric(self, name: str | None) -> Metric | None:
        """The metric of this name if the run has it. Given None, its headline."""
        return next((metric for metric in self.scores if name in (None, metric.name)), None)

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

    def narrowed(self, wanted: Wanted) -> "Loaded":
        runs = self.runs
        for name, values in wanted.items():
            runs = [run for run in runs if not values or getattr(run, name) in values]
        return replace(self, runs=runs)


def load_runs(folders: Sequence[Path], apart_from: Sequence[Path] = ()) -> Loaded:
    """Every run of our tasks under `folders`. A broken file does not stop the others.

    A folder of `apart_from` that lies inside one of `folders` is left out.
    """
    loaded = Loaded([], [], [])
    found = (path for folder in folders for path in _results_files(folder, apart_from))
    for path in {path.resolve(): path for path in found}.values():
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


def _results_files(folder: Path, apart_from: Sequence[Path]) -> list[Path]:
    if not folder.exists():
        raise UserError(f"{folder} does not exist.")
    if folder.is_file():
        return [folder]
    inner = [one.resolve() for one in apart_from if folder.resolve() in one.resolve().parents]
    return sorted(
        path
        for path in folder.rglob("*.json")
        if _RESULTS_FILE.fullmatch(path.name) and not any(map(path.resolve().is_relative_to, inner))
    )


def _runs_in(path: Path, results: Mapping[str, Any], loaded: Loaded) -> Iterator[Run]:
    for task, config in results["configs"].items():
        if (stored := config.get("metadata", {}).get("mc2_signature")) is None:
            continue
        figures = results["results"][task]
        by_filter = _scores(figures, results.get("higher_is_better", {}).get(task, {}))
        if not by_filter:
            loaded.notes.append(f"{path}: {task} has no scores, so it is left out.")
        for name, scores in by_filter.items():
            if "relabel" in Signature.from_json(stored).tested:
                scores = {RELABELLED_BITS if m == BITS else m: one for m, one in scores.items()}
            errors = {metric: figures.get(f"{metric.name}_stderr,{name}") for metric in scores}
            run = Run(
                source=path,
                date=float(results["date"]),
                model=settings.model_name(results),
                arguments=settings.model_settings(results),
                flags=settings.run_settings(results),
                signature=Signature.from_json(stored),
                filter=name if len(by_filter) > 1 else None,
                scores=scores,
                standard_errors={m: e for m, e in errors.items() if isinstance(e, float)},
            )
            try:
                yield _with_log(run, task, name, config)
            except UserError as error:
                loaded.broken.append(str(error))
                yield run


def _scores(
    figures: Mapping[str, Any], higher_is_better: Mapping[str, bool]
) -> dict[str, dict[Metric, float]]:
    """A task's scores by filter. lm-eval's keys are `metric,filter`."""
    by_filter: dict[str, dict[Metric, float]] = {}
    for key, value in figures.items():
        name, comma, filter_name = key.partition(",")
        if comma and not name.endswith("_stderr") and name != "bypass":  # --predict_only's
            metric = metric_named(name, higher_is_better.get(name))
            by_filter.setdefault(filter_name, {})[metric] = float(value)
    return {
        filter_name: {m: scores[m] for m in (*KNOWN.values(), *scores) if m in scores}
        for filter_name, scores in by_filter.items()
    }


def _with_log(run: Run, task: str, filter_name: str, config: Mapping[str, Any]) -> Run:
    named = _RESULTS_FILE.fullmatch(run.source.name)
    path = run.source.with_name(f"samples_{task}_{named[1] if named else ''}.jsonl")
    if not path.exists():
        return run
    if brought_up_to_date(run.signature) != run.signature and filter_name == FILTER:
        return _rescored(run, path, config)
    log = read_log(path, filter_name, [metric.name for metric in run.scores], None)
    if len(log.items) != run.items:
        raise UserError(f"{path} has {len(log.items)} samples, but its run had {run.items} items.")
    agreeing = {}
    for metric, score in run.scores.items():
        if (values := log.scores.get(metric.name)) is None:
            continue
        if metric.name in KNOWN:
            _require_agreement(run, metric, path, values.tolist())
        # A metric of a user's own may be no mean over items. It is then not paired.
        if math.isclose(values.mean(), score, abs_tol=1e-6):
            agreeing[metric.name] = values
    return replace(run, log=replace(log, scores=agreeing))


def _rescored(run: Run, path: Path, config: Mapping[str, Any]) -> Run:
    repeats = int(config.get("repeats", 1))
    rescorer = Rescorer(
        ScorerGrader(find_scorer(run.signature.tested["scorer"])),
        run.flags["backend"],
        run.arguments.get("think_end_token"),
        repeats,
        config.get("description", ""),
    )
    metrics = [*run.scores, KNOWN[MAJORITY]] if repeats > 1 else [*run.scores]
    log = read_log(path, FILTER, [metric.name for metric in metrics], rescorer)
    _require_agreement(run, metrics[0], path, rescorer.stored)
    how = {
        **run.signature.how,
        **({"instruction_role": "dropped"} if rescorer.lacks_instruction else {}),
        **({"repeats": str(repeats)} if repeats > 1 else {}),
    }
    return replace(
        run,
        signature=replace(brought_up_to_date(run.signature), how=how),
        scores={metric: float(log.scores[metric.name].mean()) for metric in metrics},
        log=log,
        is_rescored=True,
    )


def _require_agreement(run: Run, metric: Metric, path: Path, values: Sequence[float]) -> None:
    mean, score = sum(values) / len(values), run.scores[metric]
    if len(values) != run.items or not math.isclose(mean, score, abs_tol=1e-6):
        raise UserError(
            f"{path} gives {metric.name} {mean:.4g} on {len(values)} items, but its results file "
            f"says {score:.4g} on {run.items}."
        )
