"""Likelihood mode: a generation task's prompts, sent as `loglikelihood` requests."""

import math
from collections.abc import Sequence
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.task import ConfigurableTask

from mc2_tasks.core.errors import UserError
from mc2_tasks.harness.backends.chat import Turn, end_of_turn
from mc2_tasks.harness.task.documents import NOTES, Document
from mc2_tasks.scoring.likelihood import HIGHER_IS_BETTER, score_likelihood

_GENERATION_KEYS = ("generation_kwargs", "filter_list", "repeats")
_DOCUMENTS_SAMPLED = 20


def likelihood_config(config: dict[str, Any]) -> dict[str, Any]:
    """Convert a generation task's configuration to this mode's requests and metrics."""
    if config.get("output_type", "generate_until") != "generate_until":
        raise UserError(f"{config['task']}: mc2_mode=likelihood is for generation tasks.")
    return {
        **{key: value for key, value in config.items() if key not in _GENERATION_KEYS},
        "output_type": "loglikelihood",
        "process_results": _process_results,
        "metric_list": [
            {"metric": metric, "aggregation": "mean", "higher_is_better": is_higher}
            for metric, is_higher in HIGHER_IS_BETTER.items()
        ],
    }


def require_probabilities(task: str, requests: Sequence[Instance], *, is_api: bool) -> None:
    """Refuse likelihoods that no working model gives, before they become a score."""
    for request in requests:
        item, (log_probability, _) = request.doc.get("id", request.doc_id), request.resps[0]
        if is_api and log_probability == 0:  # lm-eval's sum over no tokens
            raise UserError(f"{task}: the server gave no log-probabilities for item {item}.")
        if not math.isfinite(log_probability):
            raise UserError(
                f"{task}: the model gave item {item} the log-probability {log_probability}. That "
                "is often an overflow in float16: try dtype=float32 or bfloat16."
            )


def _process_results(doc: Document, results: Sequence[tuple[float, bool]]) -> dict[str, float]:
    """Score the first request. Any other has the same gold with another valid ending."""
    is_greedy = any(is_greedy for _, is_greedy in results)
    return score_likelihood(doc[NOTES]["gold"], results[0][0], is_greedy)


def gold_of(task: ConfigurableTask, doc: Document) -> str:
    """Give the document's gold as a demonstration would show it: of several, the first."""
    target = task.doc_to_target(doc)
    return str(target[0] if isinstance(target, list) else target)


def target_affixes(task: ConfigurableTask, turn: Turn | None, model: Any) -> list[tuple[str, str]]:
    """List the texts that may stand before and after a gold. A demonstration has the first.

    A base model's answer ends with the next example's label, as generation does. The blank line
    alone would not do: at the end of a text it is tokenized otherwise than within a prompt. A chat
    model without its template often ends its turn instead.
    """
    before = task.config.target_delimiter
    if turn:
        return [(before if task.config.gen_prefix else turn.lead, turn.end)]
    docs = (task.eval_docs[at] for at in range(min(_DOCUMENTS_SAMPLED, len(task.eval_docs))))
    labels = {"".join(str(task.doc_to_text(doc)).split()[:1]) for doc in docs}
    label = labels.pop() if len(labels) == 1 and min(labels).endswith(":") else ""
    ends = (task.config.fewshot_delimiter + label, end_of_turn(model))
    return [(before, end) for end in ends if end is not None]
