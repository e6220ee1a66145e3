"""What a selection achieves, measured with no model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from mc2_tasks.core.examples import Example
from mc2_tasks.core.primitives import PrimitiveRule, fold
from mc2_tasks.tasks.prompted import PromptedItem

_TOKEN = re.compile(r"\??\w+|\S")


@dataclass(frozen=True)
class Achieved:
    """The size and coverage of some prompts, as means over items."""

    shots: float
    prompt_characters: float
    primitives: float  # share of the input's primitives in the demonstrations' inputs
    gold_tokens: float  # share of the gold's distinct tokens in their targets
    gold_pairs: float  # and of its distinct pairs of adjacent tokens


def measure(items: Sequence[PromptedItem], rule: PrimitiveRule) -> Achieved:
    """How long these prompts are, and how much of their inputs and golds they cover."""
    cases = [(item.item.example, item.shown) for item in items]
    return Achieved(
        shots=fmean(len(shown) for _, shown in cases),
        prompt_characters=fmean(len(item.prompt) for item in items),
        primitives=fmean(
            1 - len(uncovered(item.input, shown, rule)) / (len(rule(item.input)) or 1)
            for item, shown in cases
        ),
        gold_tokens=fmean(gold_share(item.target, shown, 1) for item, shown in cases),
        gold_pairs=fmean(gold_share(item.target, shown, 2) for item, shown in cases),
    )


def uncovered(text: str, shown: Sequence[Example], rule: PrimitiveRule) -> list[str]:
    """List the primitives of `text` that no demonstration contains."""
    covered = {fold(primitive) for example in shown for primitive in rule(example.input)}
    return [primitive for primitive in rule(text) if fold(primitive) not in covered]


def gold_share(gold: str, shown: Sequence[Example], n: int) -> float:
    """Give the share of the gold's distinct n-grams that the targets hold; 1 if it has none."""
    wanted = _ngrams(gold, n)
    found = wanted & set().union(*(_ngrams(example.target, n) for example in shown))
    return len(found) / len(wanted) if wanted else 1.0


def _ngrams(target: str, n: int) -> set[tuple[str, ...]]:
    tokens = _TOKEN.findall(target)
    return {tuple(tokens[start : start + n]) for start in range(len(tokens) - n + 1)}
