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

from mc2_tasks.core.examples import Example, Item
from mc2_tasks.core.options import parse_options
from mc2_tasks.harness.runner import ModelFlags, Runner, parse_arguments
from mc2_tasks.pipeline.catalogue import Catalogue, load_plans
from mc2_tasks.report.statistics import Paired

MODEL = "pretrained=HuggingFaceTB/SmolLM2-360M-Instruct,dtype=bfloat16,softmax_dtype=float32"


def shuffled(item: Item) -> Item:
    shown = item.demonstrations or ()
    outputs = random.Random(item.id).sample([one.target for one in shown], len(shown))
    return replace(item, demonstrations=tuple(map(Example, (one.input for one in shown), outputs)))


def _bits(runner: Runner, task: str, items: int, *, is_shuffled: bool) -> list[float]:
    (plan,) = load_plans(Catalogue(parse_options({"mode": "likelihood"})), [task])
    if is_shuffled:
        vars(plan.source.data)["items"] = list(map(shuffled, plan.items))
    return [sample["gold_bits_per_byte"] for sample in runner.run(plan, items).samples]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model_args", default=MODEL)
    parser.add_argument("--task", default="mc2_fresh_1")
    parser.add_argument("--items", type=int, default=100)
    args = parser.parse_args()
    flags = ModelFlags("hf", parse_arguments([args.model_args]), device="cpu")
    with tempfile.TemporaryDirectory() as folder, Runner.resuming(flags, Path(folder)) as runner:
        true, false = (_bits(runner, args.task, args.items, is_shuffled=s) for s in (False, True))
    paired = Paired.of(true, false, higher_is_better=False)
    print(
        f"{np.mean(true):.3f} bits a byte, and {np.mean(false):.3f} shuffled: worse on "
        f"{paired.wins} of {args.items} items (p = {paired.p_value():.2g})"
    )
