"""A small sequence-to-sequence parser: an LSTM with attention (Luong et al., 2015)."""

import random
import re
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

WIDTH, DROPOUT, BATCH, RATE = 128, 0.2, 32, 3e-3
PADDING, EDGE, UNKNOWN = 0, 1, 2
LONGEST = 100  # target, in tokens

_tokens = re.compile(r"[()]|[^\s()]+").findall


class Parser(nn.Module):
    """Reads words in both directions, and writes a target's tokens one by one."""

    def __init__(self, rows: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self.tokens = [
            "",
            "",
            "?",
            *sorted({t for row in rows for text in row for t in _tokens(text)}),
        ]
        self.ids = {token: number for number, token in enumerate(self.tokens) if number > UNKNOWN}
        self.words = nn.Embedding(len(self.tokens), WIDTH)
        self.symbols = nn.Embedding(len(self.tokens), WIDTH)
        self.encoder = nn.LSTM(WIDTH, WIDTH // 2, batch_first=True, bidirectional=True)
        self.decoder = nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.query, self.mix = nn.Linear(WIDTH, WIDTH), nn.Linear(2 * WIDTH, WIDTH)
        self.output, self.dropout = nn.Linear(WIDTH, len(self.tokens)), nn.Dropout(DROPOUT)

    def batch(self, texts: Sequence[str]) -> Tensor:
        """Give each text's tokens their numbers, between two edges."""
        ids = (
            [EDGE, *(self.ids.get(token, UNKNOWN) for token in _tokens(text)), EDGE]
            for text in texts
        )
        return pad_sequence(list(map(torch.tensor, ids)), batch_first=True)

    def forward(self, inputs: Tensor, written: Tensor) -> Tensor:
        """Score the next token after each of those written."""
        is_word = inputs != PADDING
        words = self.dropout(self.words(inputs))
        packed, last = self.encoder(pack_padded_sequence(words, is_word.sum(1), True, False))
        memory, _ = pad_packed_sequence(packed, batch_first=True)
        start = tuple(torch.cat(list(state), -1)[None] for state in last)
        states, _ = self.decoder(self.dropout(self.symbols(written)), start)
        fit = (self.query(states) @ memory.mT).masked_fill(~is_word[:, None], -torch.inf)
        both = torch.cat([states, fit.softmax(-1) @ memory], -1)
        scores: Tensor = self.output(self.dropout(self.mix(both).tanh()))
        return scores


def train(rows: Sequence[tuple[str, str]], seed: int, updates: int) -> Parser:
    """Train on random batches of these inputs and targets, at a rate that falls to 0."""
    torch.manual_seed(seed)
    model, chance = Parser(rows), random.Random(seed)
    optimiser = torch.optim.Adam(model.parameters(), RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, updates)
    for _ in range(updates):
        inputs, targets = map(model.batch, zip(*chance.choices(rows, k=BATCH), strict=True))
        scores = model(inputs, targets[:, :-1]).flatten(0, 1)
        loss = nn.functional.cross_entropy(scores, targets[:, 1:].flatten(), ignore_index=PADDING)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        schedule.step()
    return model.eval()


@torch.inference_mode()
def parse(model: Parser, texts: Sequence[str]) -> list[str]:
    """Decode greedily."""
    inputs, written = model.batch(texts), torch.full((len(texts), 1), EDGE)
    while written.shape[1] < LONGEST and (is_open := ~(written[:, 1:] == EDGE).any(1)).any():
        following = torch.full((len(texts), 1), EDGE)
        longest = int((inputs[is_open] != PADDING).sum(1).max())
        following[is_open] = model(inputs[is_open, :longest], written[is_open])[:, -1:].argmax(-1)
        written = torch.cat([written, following], 1)
    return [" ".join(model.tokens[token] for token in row).strip() for row in written.tolist()]
