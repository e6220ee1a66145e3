"""Results folders as lm-eval's own tracker writes them, and the report on them."""

import json

from lm_eval.loggers import EvaluationTracker

from mc2_tasks.cli import main
from tests.lm import ScriptedModel, evaluate


def save(results, tracker, log_samples=True):
    samples = results.pop("samples")
    tracker.save_results_aggregated(results)
    for task in samples if log_samples else ():
        tracker.save_results_samples(task, samples[task])


def record(
    output, task, right, model="m", wrong="LOOK", log_samples=True, bits=None, lm=None, **flags
):
    """A run in which the model gets the first `right` items right."""
    answered = iter(range(10**6))
    scripted = ScriptedModel(lambda doc: doc["target"] if next(answered) < right else wrong, bits)
    tracker = EvaluationTracker(output_path=str(output))
    flags = {"limit": 20, "model_args": {"pretrained": model, "api_key": "sk-hush"}, **flags}
    save(
        evaluate(task, model=lm or scripted, evaluation_tracker=tracker, **flags),
        tracker,
        log_samples,
    )
    return str(output)


def record_bits(output, task, bits, options=None, **flags):
    """A run in likelihood mode, in which the items get these bits a byte."""
    rates = iter(bits)
    options = {"mode": "likelihood", **(options or {})}
    return record(output, task, 0, bits=lambda doc: next(rates), options=options, **flags)


def report(folder, *flags):
    assert main(["report", str(folder), "--json", str(folder / "report.json"), *flags]) == 0
    return json.loads((folder / "report.json").read_text())
