"""A trained parser as an lm-eval model, with results that `mc2 report` reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lm_eval
from lm_eval.api.instance import Instance
from lm_eval.api.model import LM
from lm_eval.loggers import EvaluationTracker
from lm_eval.tasks import TaskManager

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.hashing import folder_digest
from mc2_tasks.core.signature import Signature
from mc2_tasks.seqzero.clauses import PROBLEMS
from mc2_tasks.seqzero.folder import TUNED, UNTUNED, read_record
from mc2_tasks.seqzero.parser import Parser
from mc2_tasks.seqzero.writer import Writer
from mc2_tasks.storage.folders import task_configs_dir


class SeqZero(LM):  # type: ignore[misc]
    """Reads each document's question. It has no use for a prompt."""

    def __init__(self, parser: Parser, gamma: float) -> None:
        super().__init__()
        self._parser, self._gamma = parser, gamma

    def generate_until(self, requests: Sequence[Instance]) -> list[str]:
        return self._parser.parse([one.doc["input"] for one in requests], [self._gamma])[0]

    def loglikelihood(self, requests: Sequence[Instance]) -> Any:
        raise NotImplementedError("SeqZero only generates")

    loglikelihood_rolling = loglikelihood


def evaluate(folder: Path, output: Path, limit: int | None, *, mixed: bool) -> dict[str, Any]:
    """Writes what `lm_eval --output_path --log_samples` would, and returns the task's scores."""
    record = read_record(folder)
    if not record.development:
        raise UserError(f"{folder} is not fully trained. Repeat its `mc2 seqzero train` to resume.")
    recipe, gamma = record.recipe, record.gamma if mixed else 1.0
    layout = PROBLEMS[recipe.benchmark].layout(sequenced=recipe.sequenced)
    parser = Parser(layout, Writer(folder / TUNED), Writer(folder / UNTUNED) if mixed else None)
    output.mkdir(parents=True, exist_ok=True)

    task, tracker = f"mc2_{recipe.benchmark}", EvaluationTracker(str(output))
    results = lm_eval.simple_evaluate(
        model=SeqZero(parser, gamma),
        model_args={"pretrained": recipe.model},
        tasks=[task],
        task_manager=TaskManager(
            include_path=task_configs_dir(),
            include_defaults=False,
            metadata={"mc2_instruction": ""},
        ),
        num_fewshot=0,
        limit=limit,
        evaluation_tracker=tracker,
    )

    metadata = results["configs"][task]["metadata"]
    how = {
        "method": "seqzero" + "_no_seq" * (not recipe.sequenced) + "_no_zero" * (not mixed),
        **({"gamma": str(gamma)} if mixed else {}),
        "weights": folder_digest(folder / TUNED)[:8],
    }
    tested = Signature.from_json(metadata["mc2_signature"]).tested
    metadata["mc2_signature"] = Signature(tested, how).to_json()
    samples = results.pop("samples")
    tracker.save_results_aggregated(results, samples)
    tracker.save_results_samples(task, samples[task])
    # lm-eval only logs a failure to save.
    if not any(output.rglob(f"*_{tracker.date_id}.json")):
        raise UserError(f"the results could not be written to {output}.")
    return dict(results["results"][task])
