"""Writes `best.json`, from which `Selector.load` makes the prompts of a run that was evaluated."""

import itertools
from dataclasses import replace
from pathlib import Path

from mc2_tasks.core.examples import annotated
from mc2_tasks.core.options import unusual_options
from mc2_tasks.core.ownership import is_replaceable, write_ours
from mc2_tasks.experiments.compare.grid import Trial
from mc2_tasks.harness.backends.flags import ModelFlags
from mc2_tasks.prompts.format import Delivery
from mc2_tasks.results.runs import Run
from mc2_tasks.selection.saved import BACKGROUND, Prompting, SavedSetting
from mc2_tasks.selection.selector import SELECTOR_OPTIONS


def write_best(folder: Path, trial: Trial, run: Run, flags: ModelFlags) -> Path | None:
    """Write a trial's setting, pool and prompt, unless that is fresh, relabelled or worked."""
    plan, signed = trial.plan, run.spec.signed
    source, selection = plan.source, plan.spec.selection
    if source.brings_demonstrations or source.relabelling or source.steps:
        return None
    pool = source.data.pool
    tested = list(map(annotated, (*pool.with_copies(), *(item.example for item in plan.items))))
    values = {name: {getattr(example, name) for example in tested} for name in BACKGROUND}
    prompting = Prompting(
        replace(source.form, sends_tools="native_tools" in signed),
        Delivery(
            flags.system_instruction,
            flags.fewshot_as_multiturn,
            signed.get("instruction_role", plan.spec.prompt.instruction_role),
        ),
        is_chat=flags.apply_chat_template,
        background={name: min(own) for name, own in values.items() if len(own) == 1},
        same_context="same_context" in signed,
        withholds_twins=source.data.is_users,
    )
    options = {
        name: value
        for name, value in unusual_options(plan.spec).items()
        if name in SELECTOR_OPTIONS and name != "device"
    }
    saved = SavedSetting(
        method="random" if plan.budget.is_zero_shot else selection.method,
        options=options | {"seed": selection.seed, "num_fewshot": plan.budget.per_primitive},
        rule=pool.rule,
        examples=pool.with_copies(),
        prompting=prompting,
        code=None if plan.budget.is_zero_shot else signed.get("code"),
        about={"setting": trial.setting.name, "model": run.model, "data": run.split},
    )
    names = itertools.chain(["best.json"], (f"best-{n}.json" for n in itertools.count(2)))
    name = next(name for name in names if is_replaceable(folder, name))
    write_ours(folder, {name: saved.as_json().encode()})
    return folder / name
