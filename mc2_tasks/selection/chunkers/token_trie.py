"""Token sequences scored by a causal language model, each shared prefix only once."""

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache

MAX_PASS_TOKENS = 512  # bounds the memory that logits take


@dataclass(eq=False, slots=True)
class Token:
    """A node of the trie."""

    id: int
    position: int
    parent: "Token | None"
    children: dict[int, "Token"] = field(default_factory=dict)
    counts: bool = False  # whether anyone needs its loss
    loss: float = 0.0  # set when its parent is fed
    slot: int | None = None  # its place in the model's key-value cache, once fed


class TokenTrie:
    """Feeds the model one flat sequence, in which a mask lets a token see its ancestors only."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._roots: dict[int, Token] = {}
        # transformers 5 renamed this argument part of the way through its releases.
        takes = inspect.signature(model.forward).parameters
        self._cache = {"cache" if "cache" in takes else "past_key_values": DynamicCache()}
        self._sees: list[list[int]] = []  # by slot: the slots of its ancestors and its own

    def add(self, ids: Sequence[int], count_from: int) -> list[Token]:
        """Add a sequence whose losses are needed from `count_from` on, and return its path."""
        path: list[Token] = []
        parent, siblings = None, self._roots
        for position, token_id in enumerate(ids):
            token = siblings.get(token_id)
            if token is None:
                token = siblings[token_id] = Token(token_id, position, parent)
            token.counts |= position >= count_from
            path.append(token)
            parent, siblings = token, token.children
        return path

    def feed(self, tokens: Iterable[Token]) -> None:
        """Set the losses of these tokens' children. A parent must come before its children."""
        new = [token for token in dict.fromkeys(tokens) if token.slot is None]
        for start in range(0, len(new), MAX_PASS_TOKENS):
            self._forward(new[start : start + MAX_PASS_TOKENS])

    @torch.inference_mode()
    def _forward(self, tokens: list[Token]) -> None:
        asked = [
            (index, token)
            for index, token in enumerate(tokens)
            if any(child.counts for child in token.children.values())
        ]
        device = self._model.device
        output = self._model(
            input_ids=torch.tensor([[token.id for token in tokens]], device=device),
            position_ids=torch.tensor([[token.position for token in tokens]], device=device),
            attention_mask=self._extend_mask(tokens).to(device),
            use_cache=True,
            logits_to_keep=torch.tensor([index for index, _ in asked] or [0], device=device),
            **self._cache,
        )
        for logits, (_, token) in zip(output.logits[0], asked, strict=False):
            losses = -logits.float().log_softmax(0)[list(token.children)]
            for child, loss in zip(token.children.values(), losses.tolist(), strict=True):
                child.loss = loss

    def _extend_mask(self, tokens: list[Token]) -> torch.Tensor:
        hidden = np.ones((len(tokens), len(self._sees) + len(tokens)), bool)
        for row, token in zip(hidden, tokens, strict=True):
            token.slot = len(self._sees)
            above = token.parent.slot if token.parent else None
            self._sees.append([token.slot] if above is None else [*self._sees[above], token.slot])
            row[self._sees[-1]] = False
        dtype = self._model.dtype
        mask = torch.zeros(hidden.shape, dtype=dtype)
        return mask.masked_fill_(torch.from_numpy(hidden), torch.finfo(dtype).min)[None, None]
