"""Finds the least perplexing of several candidate sentences (a contest), with little scoring.

A contest's sentences share a long prefix, which a trie scores once. Loss only grows along a
sentence, so one is dropped as soon as its loss so far passes a finished rival's.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.selection.chunkers.token_trie import Token, TokenTrie
from mc2_tasks.selection.models.model import HelperModel
from mc2_tasks.selection.models.onednn import speed_up

Contest = list[list[int]]  # each sentence's token ids

# Tokens of shared text in one trie: more make larger products, but also longer attention.
BLOCK_TOKENS = 384
CLOSE_CALL = 2e-4  # in mean loss; float32 batches move it by about 1e-5


@dataclass(eq=False)
class _Runner:
    """One sentence of a contest."""

    path: list[Token]
    count_from: int
    fed: int

    @property
    def finished(self) -> bool:
        return self.fed >= len(self.path) - 1

    @property
    def loss(self) -> float:
        """A lower bound on the mean loss, and the mean loss itself once finished."""
        known = self.path[self.count_from : self.fed + 1]
        return sum(token.loss for token in known) / (len(self.path) - 1)

    def advance(self, steps: int) -> list[Token]:
        start, self.fed = self.fed, min(self.fed + steps, len(self.path) - 1)
        return self.path[start : self.fed]


class LanguageModel:
    """A loaded causal language model that judges contests between sentences."""

    def __init__(self, model: HelperModel) -> None:
        self._helper = model
        with model.loading():
            self._tokenizer = AutoTokenizer.from_pretrained(model.source, revision=model.revision)
            self._model = AutoModelForCausalLM.from_pretrained(
                model.source, revision=model.revision, dtype=getattr(torch, model.precision)
            ).to(model.device)
        speed_up(self._model)
        # GPT-Neo counts its window in places of the trie's flat sequence, whatever the mask says.
        self._has_local_layers = "local" in getattr(self._model.config, "attention_layers", ())
        self._check_trie_support()

    def least_perplexing(self, contests: Iterable[Sequence[str]]) -> Iterator[int]:
        """Find each contest's first minimum of perplexity, whatever other contests there are."""
        for block in self._blocks(map(self._tokenize, contests)):
            with self._helper.running():
                if self._fits_a_trie(block):
                    losses = self._race(block)
                else:
                    losses = [list(map(self._loss_alone, contest)) for contest in block]
                winners = list(map(self._winner, block, losses))
            yield from winners

    def _fits_a_trie(self, block: list[Contest]) -> bool:
        """Whether the trie can be used: its mask would override a sliding attention window."""
        window = getattr(self._model.config, "sliding_window", None) or math.inf
        longest = max(len(ids) for contest in block for ids in contest)
        return not self._has_local_layers and longest <= window

    def _tokenize(self, sentences: Sequence[str]) -> Contest:
        contest: Contest = self._tokenizer(list(sentences), verbose=False)["input_ids"]
        limit = getattr(self._model.config, "max_position_embeddings", math.inf)
        needed = max(map(len, contest))
        if needed > limit:
            raise UserError(
                f"{excerpt(sentences[0])} takes {needed} tokens, but "
                f"mc2_ppl_model={self._helper.source} reads only {limit}."
            )
        return contest

    def _blocks(self, contests: Iterable[Contest]) -> Iterator[list[Contest]]:
        block: list[Contest] = []
        for contest in contests:
            block.append(contest)
            tokens = sum(len(member[0]) for member in block)
            if tokens >= BLOCK_TOKENS or not self._helper.has_small_noise:
                yield block
                block = []
        if block:
            yield block

    def _race(self, block: list[Contest]) -> list[list[float]]:
        """Each sentence's loss, or for one that was dropped early a lower bound on it."""
        trie = TokenTrie(self._model)
        fields = [_line_up(trie, contest) for contest in block]
        trie.feed(token for field in fields for value in field for token in value.path[: value.fed])
        for lap in itertools.count():
            tokens = [token for field in fields for token in _run_lap(field, lap)]
            if not tokens:
                break
            trie.feed(tokens)
        return [[runner.loss for runner in field] for field in fields]

    def _winner(self, contest: Contest, losses: list[float]) -> int:
        best = min(losses)
        close = [position for position, loss in enumerate(losses) if loss <= best + CLOSE_CALL]
        if len(close) == 1:
            return close[0]
        return min(close, key=lambda position: self._loss_alone(contest[position]))

    @torch.inference_mode()
    def _loss_alone(self, ids: list[int]) -> float:
        batch = torch.tensor([ids], device=self._model.device)
        logits = self._model(batch).logits[0, :-1].float()
        return float(torch.nn.functional.cross_entropy(logits, batch[0, 1:]))

    def _check_trie_support(self) -> None:
        """Test that the model obeys the trie's mask and positions. Recurrent ones do not."""
        contest = self._tokenize(["so we ran to the old house by the sea", "so we sat down"])
        if not self._fits_a_trie([contest]):
            return
        trie = TokenTrie(self._model)
        paths = [trie.add(ids, count_from=1) for ids in contest]
        with self._helper.running():
            expected = self._loss_alone(contest[-1])
            try:
                for path in paths:
                    trie.feed(path)
                found = _Runner(paths[-1], 1, len(paths[-1])).loss
            except (TypeError, ValueError, AttributeError, IndexError):
                found = math.nan
        if not abs(found - expected) < (CLOSE_CALL if self._helper.has_small_noise else 0.5):
            raise UserError(
                f"mc2_ppl_model={self._helper.source} cannot be used: chunking needs a model that "
                "takes position ids and a 4D attention mask, as the GPT-2 and Llama families do."
            )


def _line_up(trie: TokenTrie, contest: Contest) -> list[_Runner]:
    """Add the sentences to the trie, each to be scored from where it differs from the others."""
    # Among sentences of one length, the loss of what they all share cannot change the winner.
    same_length = len({len(ids) for ids in contest}) == 1
    count_from = max(1, _shared_length(contest)) if same_length else 1
    runners = []
    for position, ids in enumerate(contest):
        others = contest[max(0, position - 1) : position] + contest[position + 1 : position + 2]
        shared = max(_shared_length([ids, other]) for other in others)
        runners.append(_Runner(trie.add(ids, count_from), count_from, min(shared, len(ids) - 1)))
    return runners


def _shared_length(sequences: Contest) -> int:
    columns = zip(*sequences, strict=False)
    return len(list(itertools.takewhile(lambda column: len(set(column)) == 1, columns)))


def _run_lap(field: list[_Runner], lap: int) -> list[Token]:
    """Choose the tokens to score next: all the leader's, and a few of each rival's."""
    bar = min((runner.loss for runner in field if runner.finished), default=math.inf)
    running = [value for value in field if not value.finished and value.loss <= bar + CLOSE_CALL]
    leader = min(running, key=lambda runner: runner.loss, default=None)
    steps = max(1, 2 ** (lap - 2))
    return [
        token
        for runner in running
        for token in runner.advance(len(runner.path) if runner is leader and lap else steps)
    ]
