"""Turns replies made elsewhere into the results and sample log that lm-eval would have made."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Item, filled_fields
from mc2_tasks.core.signature import signature_of
from mc2_tasks.results.export import Export
from mc2_tasks.results.reply_file import Replies
from mc2_tasks.results.saving import save_run
from mc2_tasks.scoring.extraction import Rule
from mc2_tasks.scoring.scorer import FILTER, Grade
from mc2_tasks.tasks.plan import Plan
from mc2_tasks.tasks.prompted import PromptedItem

BACKEND = "mc2-score"


def write_results(
    folder: Path, model: str, plan: Plan, items: Sequence[Item], replies: Replies, export: Export
) -> None:
    """Only the fields that `mc2 report` reads."""
    if plan.source.data.benchmark is None:
        raise UserError(f"-o is for tasks on this package's splits, which {plan.name} is not.")
    chat, cut = export.is_chat, set(replies.cut)
    spec = plan.signed_for_export(items, chat=chat)
    export.require_spec(spec)
    grades = list(map(plan.score, items, replies.by_item))
    answered = zip(plan.prompts(items, chat=chat), replies.by_item, grades, strict=True)
    samples = [
        {"doc_id": number, **_sample(plan, prompted, reply or "", grade, prompted.item.id in cut)}
        for number, (prompted, reply, grade) in enumerate(answered)
    ]
    scores = plan.source.grader.average(grades)
    metadata = {"version": int(spec.signed["version"]), "mc2_signature": signature_of(spec)}
    metadata |= {
        "mc2_run": plan.facts(items)
        | {"failed": len(replies.failed) + len(replies.missing), "refused": len(replies.filtered)},
        "mc2_label": spec.model.label,
    }
    results = {
        "results": {plan.name: {f"{name},{FILTER}": score for name, score in scores.items()}},
        "configs": {plan.name: {"metadata": metadata}},
        "config": {
            "model": BACKEND,
            "model_args": {"model": model},
            "gen_kwargs": dict(export.request),
        },
        "chat_template": "" if chat else None,
        "fewshot_as_multiturn": chat,
        "date": time.time(),
    }
    save_run(folder, model, results, samples)


def _sample(
    plan: Plan, prompted: PromptedItem, reply: str, grade: Grade, is_cut: bool
) -> dict[str, Any]:
    answer, shown = grade.answer, prompted.as_shown(prompted.item.example)
    note = answer.note() | (
        {"rule": Rule.TOO_LONG}
        if is_cut and not (answer.well_formed and answer.found.rule is Rule.START)
        else {}
    )
    notes = prompted.notes() | plan.novelty(prompted.item) | {"answers": [note]}
    return {
        "doc": {"id": prompted.item.id, **filled_fields(shown), "mc2": notes},
        "target": shown.target,
        "arguments": [[prompted.messages or prompted.prompt]],
        "resps": [[reply]],
        "filtered_resps": [answer],
        "filter": FILTER,
        **grade.metrics,
    }
