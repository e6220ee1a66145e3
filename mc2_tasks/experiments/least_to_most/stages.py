"""Least-to-most prompting (Zhou et al., 2022): list a query's parts, then answer them in turn."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mc2_tasks.core.errors import warn_once
from mc2_tasks.core.examples import Example, Item
from mc2_tasks.data.benchmarks.benchmark import Steps
from mc2_tasks.harness.run.asking import Question
from mc2_tasks.prompts.format import LABELS, PromptFormat, prompt_format
from mc2_tasks.tasks.grading import find_scorer
from mc2_tasks.tasks.plan import Plan

MAX_PARTS = 8  # SCAN's commands have up to 6, so an item takes at most 10 calls
LISTING_INSTRUCTION = "List the parts of each input, from small to large. Reply with the list only."

# What a model meant to show in its reply to each question. It gets a whole stage at once.
Ask = Callable[[PromptFormat, Sequence[Question]], list[str]]


@dataclass
class _Progress:
    """One item's demonstrations so far, and the parts that are left to ask."""

    shown: list[Example]
    to_ask: list[str]
    reply: str = ""  # to the whole query; it stays empty if a stage goes wrong


def least_to_most(plan: Plan, steps: Steps, tested: Sequence[Item], ask: Ask) -> list[str]:
    """Each item's last reply. A bad list of parts or a malformed step leaves it empty."""
    questions = [
        (prompted.selection.examples, prompted.item.example) for prompted in plan.prompts(tested)
    ]
    form, scorer = prompt_format(plan.spec.prompt), find_scorer(plan.source.tested["scorer"])

    def listed(example: Example) -> Example:
        return Example(example.input, ", ".join(part.input for part in steps(example.input)))

    listing = PromptFormat(LISTING_INSTRUCTION)
    lists = ask(listing, [(list(map(listed, shown)), query) for shown, query in questions])
    items = [
        _Progress(
            list(dict.fromkeys(s for demonstration in shown for s in steps(demonstration.input))),
            _parts_in(text, query.input),
        )
        for (shown, query), text in zip(questions, lists, strict=True)
    ]
    unlisted, derailed = sum(not item.to_ask for item in items), 0
    while active := [item for item in items if item.to_ask]:
        replies = ask(form, [(item.shown, Example(item.to_ask[0], "")) for item in active])
        for item, reply in zip(active, replies, strict=True):
            part, answer = item.to_ask.pop(0), scorer.read(reply)
            if not item.to_ask:
                item.reply = reply
            elif answer.well_formed:
                item.shown.append(Example(part, answer.found.span))
            else:
                item.to_ask.clear()
                derailed += 1
    if unlisted or derailed:
        warn_once(
            f"least-to-most: {unlisted + derailed} of {len(items)} items never reached their last "
            f"call, and so have no answer. For {unlisted} the model gave no usable list of parts, "
            f"and for {derailed} its answer to a part was not well formed."
        )
    return [item.reply for item in items]


def _parts_in(reply: str, query: str) -> list[str]:
    """Read the listed parts, ending with the query. Empty if they are not made of its words."""
    own = LABELS.input_line().split(reply, maxsplit=1)[0].strip().removeprefix(f"{LABELS.output}:")
    pieces = (" ".join(re.findall(r"[^\W\d_]+", piece)) for piece in re.split("[,;\n]", own))
    listed = list(dict.fromkeys(filter(None, pieces)))
    parts = [part for part in listed if part != query]
    is_sound = listed and set(" ".join(listed).split()) <= set(query.split())
    return [*parts, query] if is_sound and len(parts) <= MAX_PARTS else []
