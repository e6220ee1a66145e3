"""Writes replies made elsewhere as the results and sample log that lm-eval would have written."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Item, filled_fields
from mc2_tasks.core.signature import TASK_VERSION
from mc2_tasks.pipeline.openai_batch import tag_of
from mc2_tasks.pipeline.plan import Plan
from mc2_tasks.pipeline.reply_file import Replies
from mc2_tasks.pipeline.selection_file import PromptedItem
from mc2_tasks.pipeline.source import SplitSource
from mc2_tasks.scoring.extraction import Rule
from mc2_tasks.scoring.scorer import FILTER, METRICS
from mc2_tasks.storage.files import write_whole

BACKEND = "mc2-score"


def write_results(
    folder: Path, model: str, plan: Plan, items: Sequence[Item], replies: Replies, *, chat: bool
) -> None:
    """Only the fields that `mc2 report` reads."""
    if not isinstance(source := plan.source, SplitSource):
        raise UserError(f"-o is for tasks on this package's splits, which {plan.name} is not.")
    signature = plan.exported_signature(items, chat=chat)
    if replies.tags - {tag_of(signature)}:
        raise UserError(
            "this batch was exported with other options than these, so its results would be "
            "mislabelled. Give the options that `mc2 select` was given."
        )
    pairs = zip(plan.prompts(items, chat=chat), replies.by_item, strict=True)
    samples = [
        {"doc_id": number, **_sample(source, one, reply or "", one.item.id in replies.cut)}
        for number, (one, reply) in enumerate(pairs)
    ]
    now = datetime.now()
    results = {
        "results": {
            plan.name: {f"{m},{FILTER}": fmean(one[m] for one in samples) for m in METRICS}
        },
        "configs": {
            plan.name: {"metadata": {"version": TASK_VERSION, "mc2_signature": signature.to_json()}}
        },
        "config": {"model": BACKEND, "model_args": {"model": model}, "gen_kwargs": None},
        "chat_template": "" if chat else None,
        "fewshot_as_multiturn": chat,
        "date": now.timestamp(),
    }
    folder, stamp = folder / re.sub(r"[^\w-]+", "__", model)[:100], f"{now:%Y-%m-%dT%H-%M-%S.%f}"
    # The log goes first: a report takes no notice of it until the results are there.
    lines = "".join(json.dumps(sample) + "\n" for sample in samples)
    write_whole(folder / f"samples_{plan.name}_{stamp}.jsonl", lines)
    write_whole(folder / f"results_{stamp}.json", json.dumps(results, indent=2) + "\n")


def _sample(source: SplitSource, one: PromptedItem, reply: str, is_cut: bool) -> dict[str, Any]:
    answer, shown = source.read(one.item, reply), one.as_shown(one.item.example)
    note = answer.note() | ({"rule": Rule.TOO_LONG} if is_cut and not answer.well_formed else {})
    return {
        "doc": {
            "id": one.item.id,
            **filled_fields(shown),
            "mc2": one.notes() | {"answers": [note]},
        },
        "target": shown.target,
        "arguments": {"gen_args_0": {"arg_0": one.messages or one.prompt}},
        "resps": [[reply]],
        "filtered_resps": [answer],
        "filter": FILTER,
        **source.scorer.score(answer, one.item.example.target),
    }
