"""Sentence vectors from a sentence-transformers model."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer

from mc2_tasks.selection.matchers.batches import batches
from mc2_tasks.selection.models.model import HelperModel
from mc2_tasks.selection.models.onednn import speed_up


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
        """Encode each text as a unit vector."""
        tokenized = self._model.tokenizer(list(texts), truncation=True)["input_ids"]
        groups = list(batches(tokenized, self._helper.device))
        vectors = [self._encode_batch([texts[position] for position in group]) for group in groups]
        return np.concatenate(vectors)[np.argsort(np.concatenate(groups))]

    def _encode_batch(self, texts: list[str]) -> NDArray[np.float32]:
        with self._helper.running():
            vectors = self._model.encode(
                texts, batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False
            )
        return torch.nn.functional.normalize(vectors.float()).cpu().numpy()
