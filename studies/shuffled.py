"""`python -m studies.shuffled`: does a model use the demonstrations of `mc2_fresh`?

It compares the gold's bits with those when each item's outputs are shuffled among its
demonstrations. The prompt then has the same words and symbols, but teaches nothing.
"""

import argparse
import random
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from mc2_tasks.cli.model_flags import add_model_arguments, model_flags
from mc2_tasks.core.examples import Example, Item
from mc2_tasks.core.options import parse_options
from mc2_tasks.harness.run.runner import Runner
from mc2_tasks.report.statistics.paired import Paired
from mc2_tasks.tasks.catalogue import Catalogue, load_plans


def shuffled(item: Item) -> Item:
    """Move the outputs round one random cycle, so that no demonstration keeps its own."""
    shown = item.demonstrations or ()
    cycle = random.Random(item.id).sample(shown, len(shown))
    takes_from = dict(zip(cycle, [*cycle[1:], cycle[0]], strict=True))
    return replace(
        item,
        demonstrations=tuple(
            Example(demonstration.input, takes_from[demonstration].target)
            for demonstration in shown
        ),
    )


def _bits(runner: Runner, task: str, limit: int | None, *, is_shuffled: bool) -> list[float]:
    (plan,) = load_plans(Catalogue(parse_options({"mode": "likelihood"})), [task])
    if is_shuffled:
        vars(plan.source.data)["items"] = list(map(shuffled, plan.items))
    # A shuffled run has the task's own signature, so its results must not be left for a report.
    with tempfile.TemporaryDirectory() as scratch:
        outcome = replace(runner, output=Path(scratch)).run(plan, plan.items[:limit])
    assert outcome
    return [sample["gold_bits_per_byte"] for sample in outcome.samples]


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m studies.shuffled", description=__doc__)
    parser.add_argument("task")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help="keeps the replies, as for mc2 compare"
    )
    add_model_arguments(parser, default="hf")
    args = parser.parse_args()
    with Runner.resuming(model_flags(args), args.output) as runner:
        true, false = (_bits(runner, args.task, args.limit, is_shuffled=s) for s in (False, True))
    paired = Paired.of(true, false, higher_is_better=False)
    print(
        f"{np.mean(true):.3f} bits a byte, and {np.mean(false):.3f} shuffled: worse on "
        f"{paired.wins} of {len(true)} items (p = {paired.p_value():.2g})"
    )
