"""Runs least-to-most prompting through any lm-eval backend."""

from dataclasses import replace
from pathlib import Path

from mc2_tasks.experiments.least_to_most.stages import least_to_most
from mc2_tasks.harness.backends.flags import ModelFlags
from mc2_tasks.harness.run.asking import Asker
from mc2_tasks.harness.run.runner import Runner
from mc2_tasks.tasks.plan import Plan
from mc2_tasks.tasks.source import require_steps


def evaluate(plan: Plan, flags: ModelFlags, output: Path, limit: int | None) -> dict[str, float]:
    """Save the run in `output`, and return its scores. A run that was stopped resumes."""
    steps = require_steps("least-to-most", plan.source.data.benchmark, plan.spec)
    items = plan.items[:limit]
    with Runner.resuming(flags, output) as runner:
        ask = Asker(runner, plan)
        replies = least_to_most(plan, steps, items, ask)
        by_id = {item.id: reply for item, reply in zip(items, replies, strict=True)}
        signed = plan.signed(items, prompt="least_to_most", **ask.signature_fields)
        # These replies have no thinking, so the task must not look for its end.
        plain = replace(plan, spec=plan.spec.with_values(thinking_end=None))
        run = runner.run(plain, items, lambda sent: [by_id[r.doc["id"]] for r in sent], signed)
    return run.scores if run else {}
