"""Saves a run that one of our commands made, as `lm_eval --output_path --log_samples` would."""

from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.signature import Signature


def save_run(tracker: Any, results: dict[str, Any], task: str, signature: Signature) -> None:
    """Write `results` through lm-eval's `EvaluationTracker`, under `signature`."""
    results["configs"][task]["metadata"]["mc2_signature"] = signature.to_json()
    samples = results.pop("samples")
    tracker.save_results_aggregated(results, samples)
    tracker.save_results_samples(task, samples[task])
    # lm-eval only logs a failure to save.
    if not any(Path(tracker.output_path).rglob(f"*_{tracker.date_id}.json")):
        raise UserError(f"the results could not be written to {tracker.output_path}.")
