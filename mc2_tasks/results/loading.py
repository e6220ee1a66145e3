"""Reads what `lm_eval --output_path DIR --log_samples` wrote."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.files import is_litter, read_json_values
from mc2_tasks.core.spec import DecodingSpec, is_chat_api
from mc2_tasks.results import legacy, settings
from mc2_tasks.results.completions import Usage
from mc2_tasks.results.logs import read_log
from mc2_tasks.results.metrics import BITS, EXECUTED, KNOWN, RELABELLED_BITS, Metric, metric_named
from mc2_tasks.results.runs import Dropped, Run
from mc2_tasks.results.secrets import Redactor
from mc2_tasks.results.signatures import read_spec
from mc2_tasks.scoring.choice import EXECUTION
from mc2_tasks.scoring.extraction import UNFINISHED

_RESULTS_FILE = re.compile(r"(?!samples_).*_(\d{4}-\d\d-\d\dT[\d.-]+)\.json")

Wanted = Mapping[str, Sequence[str]]  # such as {"split": ["cogs"]}. An empty list is any


@dataclass(frozen=True)
class Loaded:
    """What some folders of results hold."""

    runs: list[Run]
    notes: list[str]
    broken: list[str]  # a message for each file that could not be read
    redact: Redactor  # a baseline needs the same one, so that equal hidden values stay equal

    def narrowed(self, wanted: Wanted) -> "Loaded":
        runs = self.runs
        for name, values in wanted.items():
            runs = [run for run in runs if not values or getattr(run, name) in values]
        return replace(self, runs=runs)


def load_runs(
    folders: Sequence[Path], apart_from: Sequence[Path] = (), redact: Redactor | None = None
) -> Loaded:
    """Every run of our tasks under `folders`. A broken file does not stop the others.

    A folder of `apart_from` that lies inside one of `folders` is left out.
    """
    loaded = Loaded([], [], [], redact or Redactor())
    found = (path for folder in folders for path in _results_files(folder, apart_from))
    for _, path in sorted({path.resolve(): path for path in found}.items()):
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
    inner = [path.resolve() for path in apart_from if folder.resolve() in path.resolve().parents]
    return sorted(
        path
        for path in folder.rglob("*.json")
        if _RESULTS_FILE.fullmatch(path.name)
        and not is_litter(path)
        and not any(map(path.resolve().is_relative_to, inner))
    )


def _runs_in(path: Path, results: Mapping[str, Any], loaded: Loaded) -> Iterator[Run]:
    for task, config in results["configs"].items():
        if "mc2_signature" not in config.get("metadata", {}):
            continue
        by_filter = _scores(
            results["results"][task], results.get("higher_is_better", {}).get(task, {})
        )
        if not by_filter:
            loaded.notes.append(f"{path}: {task} has no scores, so it is left out.")
        for name, scores in by_filter.items():
            finite = {metric: score for metric, score in scores.items() if math.isfinite(score)}
            for metric in (metric for metric in scores if metric not in finite):
                loaded.broken.append(f"{path}: {task} has {metric.name} {scores[metric]}.")
            if next(iter(scores)) not in finite:  # no other metric may stand in for the headline
                continue
            run = _run(path, results, task, name, finite, loaded.redact)
            run = replace(run, filter=name if len(by_filter) > 1 else None)
            run = legacy.with_todays_likelihoods(run, results, loaded.notes)
            try:
                yield _with_flaws(_with_log(run, task, name, config))
            except UserError as error:
                loaded.broken.append(str(error))
                yield run


def _run(
    path: Path,
    results: Mapping[str, Any],
    task: str,
    filter_name: str,
    scores: Mapping[Metric, float],
    redact: Redactor,
) -> Run:
    config, figures = results["configs"][task], results["results"][task]
    spec = legacy.without_seed(read_spec(config["metadata"]["mc2_signature"]))
    facts = config["metadata"].get("mc2_run") or legacy.facts(spec)
    is_split, room = bool(spec.test.scorer), facts["usual_max_gen_toks"][settings.is_chat(results)]
    if spec.test.relabel != "none":
        scores = {RELABELLED_BITS if m == BITS else m: score for m, score in scores.items()}
    if spec.test.scorer == EXECUTION and EXECUTED in scores:  # the headline then has its own name
        scores = {EXECUTED: scores[EXECUTED], **scores}
    errors = {metric: figures.get(f"{metric.name}_stderr,{filter_name}") for metric in scores}
    model = settings.model_of(results, config["metadata"].get("mc2_label"), redact)
    decoding = settings.decoding(results, config, room, redact, is_split=is_split)
    harness = f"lm-eval {results.get('lm_eval_version', '')}".rstrip()
    return Run(
        source=path,
        date=float(results["date"]),
        spec=replace(spec, model=model, decoding=DecodingSpec(decoding)),
        variant=settings.variant(results, config, spec),
        scores=scores,
        standard_errors={
            m: e for m, e in errors.items() if isinstance(e, float) and math.isfinite(e)
        },
        distinct_items=facts["distinct_items"],
        effective_items=facts["effective_items"],
        data=facts.get("data"),
        rows=facts.get("rows"),
        prompt_tokens=facts.get("prompt_tokens"),
        unfinished=facts.get("unfinished", 0),
        failed=facts.get("failed", 0),
        refused=facts.get("refused", 0),
        harness="mc2 score" if model.backend == "mc2-score" else harness,
        dropped=Dropped(**facts["dropped"]) if "dropped" in facts else None,
        usage=Usage(**facts["usage"]) if "usage" in facts else None,
    )


def _scores(
    figures: Mapping[str, Any], higher_is_better: Mapping[str, bool]
) -> dict[str, dict[Metric, float]]:
    """Read a task's scores by filter. lm-eval's keys are `metric,filter`."""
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
    if rescored := legacy.rescored(run, path, filter_name, config):
        return rescored
    names = [metric.name for metric in run.scores]
    log = read_log(path, filter_name, names, is_split=bool(run.spec.test.scorer))
    if len(log.items) != run.items:
        raise UserError(f"{path} has {len(log.items)} samples, but its run had {run.items} items.")
    agreeing = {}
    for metric, score in run.scores.items():
        values = log.scores.get(metric.name)
        if values is None:
            continue
        if metric.name in KNOWN:
            run.require_agreement(metric, path, values.tolist())
        # A metric of a user's own may be no mean over items. It is then not paired.
        if math.isclose(values.mean(), score, abs_tol=1e-6):
            agreeing[metric.name] = values
    return replace(run, log=replace(log, scores=agreeing), distinct_items=log.distinct_items)


def _with_flaws(run: Run) -> Run:
    """Count the unfinished replies in the log, which has those of every process."""
    if run.log is None or (share := run.log.share(*UNFINISHED)) is None:
        return run
    is_opaque = is_chat_api(run.spec.model.backend) and not run.usage
    return replace(run, unfinished=max(share, run.log.empty_share * is_opaque))
