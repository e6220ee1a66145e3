"""Sentence vectors from a sentence-transformers model."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer

from mc2_tasks.helper_models.model import HelperModel
from mc2_tasks.helper_models.onednn import speed_up

# On a CPU, larger batches fall out of the processor's cache.
CPU_BATCH_TOKENS = 384
GPU_BATCH_TOKENS = 8192


class Encoder:
    """A loaded sentence-transformers model."""

    def __init__(self, model: HelperModel) -> None:
        self._helper = model
        with model.loading():
            self._model = SentenceTransformer(
                model.source,
                revision=model.revision,
                device=model.device,
                model_kwargs={"dtype": getattr(torch, model.precision)},
            )
        speed_up(self._model)

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Unit vectors. A batch holds texts of one length, so no work goes into padding."""
        by_length = defaultdict(list)
        tokenized = self._model.tokenizer(list(texts), truncation=True)["input_ids"]
        for position, tokens in enumerate(tokenized):
            by_length[len(tokens)].append(position)

        budget = CPU_BATCH_TOKENS if self._helper.device == "cpu" else GPU_BATCH_TOKENS
        positions: list[int] = []
        batches = []
        for length, group in by_length.items():
            for batch in np.array_split(group, min(len(group), -(-len(group) * length // budget))):
                positions.extend(batch)
                batches.append(self._encode_batch([texts[position] for position in batch]))
        return np.concatenate(batches)[np.argsort(positions)]

    def _encode_batch(self, texts: list[str]) -> NDArray[np.float32]:
        with self._helper.running():
            vectors = self._model.encode(
                texts, batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False
            )
        return torch.nn.functional.normalize(vectors.float()).cpu().numpy()
