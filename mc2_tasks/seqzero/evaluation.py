"""A trained parser as an lm-eval model, with results that `mc2 report` reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import lm_eval
from lm_eval.api.instance import Instance
from lm_eval.api.model import LM
from lm_eval.loggers import EvaluationTracker
from lm_eval.tasks import TaskManager

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.hashing import folder_digest
from mc2_tasks.core.signature import Signature
from mc2_tasks.seqzero.folder import TUNED, UNTUNED, read_record
from mc2_tasks.seqzero.mixing import Mix
from mc2_tasks.seqzero.parser import Parser
from mc2_tasks.seqzero.writer import Writer
from mc2_tasks.storage.folders import task_configs_dir
from mc2_tasks.storage.results import save_run

# Without the untuned model: the tuned one alone, or kept to the allowed strings.
Ablation = Literal["no_zero", "trie_only"]


class SeqZero(LM):  # type: ignore[misc]
    """Reads each document's question. It has no use for a prompt."""

    def __init__(self, parser: Parser, mix: Mix) -> None:
        super().__init__()
        self._parser, self._mix = parser, mix

    def generate_until(self, requests: Sequence[Instance]) -> list[str]:
        return self._parser.parse([one.doc["input"] for one in requests], [self._mix])[0]

    def loglikelihood(self, requests: Sequence[Instance]) -> Any:
        raise NotImplementedError("SeqZero only generates")

    loglikelihood_rolling = loglikelihood


def evaluate(
    folder: Path, output: Path, limit: int | None, ablation: Ablation | None = None
) -> dict[str, Any]:
    """Writes what `lm_eval --output_path --log_samples` would, and returns the task's scores."""
    record = read_record(folder)
    if not record.development:
        raise UserError(f"{folder} is not fully trained. Repeat its `mc2 seqzero train` to resume.")
    recipe, mix = record.recipe, record.mix(record.gamma)
    untuned = None if ablation else Writer(folder / UNTUNED)
    layout = record.layout.unconstrained() if ablation == "no_zero" else record.layout
    parser = Parser(layout, Writer(folder / TUNED), untuned)
    output.mkdir(parents=True, exist_ok=True)

    task, tracker = f"mc2_{recipe.benchmark}", EvaluationTracker(str(output))
    results = lm_eval.simple_evaluate(
        model=SeqZero(parser, mix),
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

    method = ("seqzero", None if recipe.sequenced else "no_seq", ablation)
    how = {
        "method": "_".join(filter(None, method)),
        **({"cues": "prose"} if recipe.prose_cues else {}),
        **({} if ablation else {"gamma": str(mix.gamma)}),
        "weights": folder_digest(folder / TUNED)[:8],
    }
    tested = Signature.from_json(results["configs"][task]["metadata"]["mc2_signature"]).tested
    save_run(tracker, results, task, Signature(tested, how))
    return dict(results["results"][task])
