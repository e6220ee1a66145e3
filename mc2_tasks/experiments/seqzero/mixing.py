"""How the next token of an allowed string is chosen from the two models' logits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `mc2 --help` imports this module, and torch takes seconds to load
    import torch

Tokens = tuple[int, ...]


def build_trie(allowed: Iterable[Tokens]) -> dict[Tokens, list[int]]:
    """Each unfinished start of an allowed string, with the tokens that may come next."""
    trie = defaultdict(set)
    for tokens in allowed:
        for length, token in enumerate(tokens):
            trie[tokens[:length]].add(token)
    return {start: sorted(following) for start, following in trie.items()}


def rescale(
    logits: torch.Tensor, permitted: Sequence[int], size: int | None = None
) -> torch.Tensor:
    """Renormalise a distribution over the permitted tokens, for a model with `size` outputs."""
    rescaled = logits.new_zeros(size or len(logits))
    rescaled[list(permitted)] = logits[list(permitted)].softmax(-1)
    return rescaled


def best_of(scores: torch.Tensor, permitted: Sequence[int]) -> int:
    return permitted[int(scores[list(permitted)].argmax())]


@dataclass(frozen=True)
class Mix:
    """The ensemble, in which the tuned model has the weight gamma."""

    gamma: float
    # The authors add the tuned model's log-probability to the untuned model's probability. That
    # can lift a distant runner-up of a confident tuned model, which adding probabilities cannot.
    logarithm: bool

    def scores(
        self, tuned: torch.Tensor, untuned: torch.Tensor, permitted: Sequence[int]
    ) -> torch.Tensor:
        """Score each possible next token by mixing the tuned and the untuned model's logits."""
        ours = tuned.log_softmax(-1) if self.logarithm else tuned.softmax(-1)
        return self.gamma * ours + (1 - self.gamma) * rescale(untuned, permitted, len(ours))
