"""A sequence-to-sequence model that goes on from a started decoder."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, GenerationConfig

from mc2_tasks.core.errors import UserError, one_line
from mc2_tasks.core.progress import progress_bar
from mc2_tasks.experiments.seqzero.mixing import Tokens

BATCH_SIZE = 32
MAX_TOKENS = 400  # for all slots together; the longest gold takes 191


class Prompt(NamedTuple):
    """A question, and the tokens that the decoder has been given so far."""

    question: str
    written: Tokens  # the decoder's input

    def then(self, *tokens: int) -> "Prompt":
        return Prompt(self.question, self.written + tokens)


class Writer:
    """A loaded sequence-to-sequence model with its tokenizer."""

    def __init__(self, source: str | Path) -> None:
        if isinstance(source, Path) and not source.is_dir():
            raise UserError(f"the model {source} is missing.")
        try:
            self.model: Any = AutoModelForSeq2SeqLM.from_pretrained(source, dtype=torch.float32)
            self.tokenizer: Any = AutoTokenizer.from_pretrained(source)
        except (OSError, ValueError, SafetensorError) as error:
            raise UserError(
                f"{source} cannot be loaded as a sequence-to-sequence model: {one_line(error)}"
            ) from None
        self.end: int = self.tokenizer.eos_token_id  # of a slot
        # BART's decoder starts with its own start token as well as the decoder's.
        self.start: Tokens = (
            self.model.config.decoder_start_token_id,
            *self.tokenizer.encode("")[:-1],
        )
        # BART's own settings search with beams and ban repeated trigrams, which SQL is full of.
        self.model.generation_config = GenerationConfig(  # type: ignore[no-untyped-call]
            decoder_start_token_id=self.start[0],
            eos_token_id=self.end,
            pad_token_id=self.tokenizer.pad_token_id,
        )

    def tokens(self, text: str) -> Tokens:
        spaced = f" {text}" if text else ""
        return tuple(
            self.tokenizer.encode(spaced, add_special_tokens=False, split_special_tokens=True)
        )

    def text(self, tokens: Tokens) -> str:
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        return str(self.tokenizer.decode(tokens, **options)).strip()

    @torch.inference_mode()
    def next_logits(self, prompts: Iterable[Prompt]) -> dict[Prompt, torch.Tensor]:
        found: dict[Prompt, torch.Tensor] = {}
        for batch, inputs in self._batches(prompts):
            found.update(zip(batch, self.model(**inputs).logits[:, -1].cpu().clone(), strict=True))
        return found

    def fill(self, prompts: Iterable[Prompt]) -> dict[Prompt, Tokens]:
        """Continue each prompt greedily, up to the end of its slot."""
        found = {}
        for batch, inputs in self._batches(prompts):
            length = len(batch[0].written)
            outputs = self.model.generate(**inputs, max_new_tokens=max(1, MAX_TOKENS - length))
            for prompt, new in zip(batch, outputs[:, length:].tolist(), strict=True):
                found[prompt] = tuple(itertools.takewhile(self.end.__ne__, new))
        return found

    def _batches(self, prompts: Iterable[Prompt]) -> Iterator[tuple[list[Prompt], dict[str, Any]]]:
        """Distinct prompts, by the decoder's length: padding on its left would shift positions."""
        self.model.to("cuda" if torch.cuda.is_available() else "cpu")
        ordered = sorted(set(prompts), key=lambda p: (len(p.written), len(p.question), p))
        with progress_bar("Decoding", len(ordered), "prompt") as bar:
            for _, group in itertools.groupby(ordered, lambda p: len(p.written)):
                while batch := list(itertools.islice(group, BATCH_SIZE)):
                    questions = [prompt.question for prompt in batch]
                    inputs = self.tokenizer(questions, padding=True, return_tensors="pt")
                    inputs["decoder_input_ids"] = torch.tensor([prompt.written for prompt in batch])
                    yield batch, inputs.to(self.model.device)
                    bar.update(len(batch))
