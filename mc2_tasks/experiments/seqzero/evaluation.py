"""A trained parser as an lm-eval model, with results that `mc2 report` reads."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.hashing import folder_digest
from mc2_tasks.core.signature import halves
from mc2_tasks.experiments.seqzero.folder import FIRST, TUNED, UNTUNED, read_record
from mc2_tasks.experiments.seqzero.parser import SlotFiller
from mc2_tasks.experiments.seqzero.training import first_of
from mc2_tasks.experiments.seqzero.writer import Writer
from mc2_tasks.harness.backends.flags import ModelFlags
from mc2_tasks.harness.run.runner import Runner
from mc2_tasks.tasks.catalogue import Catalogue, load_plans

# Without the untuned model: the tuned one alone, or kept to the allowed strings.
Ablation = Literal["no_zero", "trie_only"]


def evaluate(
    folder: Path, output: Path, limit: int | None, ablation: Ablation | None = None
) -> tuple[str, dict[str, float]]:
    """Save the run in `output`, and return the task's name and its scores."""
    record = read_record(folder)
    if not record.development:
        raise UserError(f"{folder} is not fully trained. Repeat its `mc2 seqzero train` to resume.")
    recipe, mix = record.recipe, record.mix(record.gamma)
    untuned = None if ablation else Writer(folder / UNTUNED)
    layout = record.layout.unconstrained() if ablation == "no_zero" else record.layout
    parser = SlotFiller(layout, Writer(folder / TUNED), untuned, first_of(folder))

    def answer(requests: Sequence[Any]) -> list[str]:
        return parser.parse([request.doc["input"] for request in requests], [mix])[0]

    catalogue = Catalogue({"instruction": ""})
    (plan,) = load_plans(catalogue, [f"mc2_{recipe.benchmark}"], shots=0)
    method = ("seqzero", None if recipe.sequenced else "no_seq", ablation)
    how = {
        "method": "_".join(filter(None, method)),
        **({"cues": "prose"} if recipe.prose_cues else {}),
        **({} if ablation else {"gamma": str(mix.gamma)}),
        **({"untuned_model": recipe.untuned_model} if recipe.untuned_model and untuned else {}),
        **(
            {"first_model": f"{recipe.first_model}@{folder_digest(folder / FIRST)[:8]}"}
            if recipe.first_model
            else {}
        ),
        "weights": folder_digest(folder / TUNED)[:8],
    }
    tested, _ = halves(plan.signed(plan.items[:limit]))
    signed = replace(plan.spec, signed=tested | how)
    runner = Runner(ModelFlags("SeqZero", {"pretrained": recipe.model}), output)
    run = runner.run(plan, plan.items[:limit], answer, signed)
    return plan.name, run.scores if run else {}
