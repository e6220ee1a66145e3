"""Token vectors from one layer of a transformer."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoConfig, AutoModel, AutoTokenizer

from mc2_tasks.core.errors import UserError
from mc2_tasks.selection.matchers.batches import batches
from mc2_tasks.selection.models.model import HelperModel
from mc2_tasks.selection.models.onednn import speed_up

MAX_TOKENS = 512


class TokenEncoder:
    """A loaded encoder, cut off after `layer`."""

    def __init__(self, model: HelperModel, layer: int) -> None:
        self._helper, self._layer = model, layer
        with model.loading():
            config = AutoConfig.from_pretrained(model.source, revision=model.revision)
            if layer > config.num_hidden_layers:
                raise UserError(
                    f"mc2_token_layer={layer}, but {model.source} has {config.num_hidden_layers}."
                )
            self._tokenizer = AutoTokenizer.from_pretrained(model.source, revision=model.revision)
            self._model = AutoModel.from_pretrained(
                model.source, revision=model.revision, dtype=getattr(torch, model.precision)
            ).to(model.device)
        if len(self._tokenizer("")["input_ids"]) != 2:
            raise UserError(
                f"mc2_token_model={model.source} cannot be used: setbsr needs an encoder that puts "
                "one token before a text and one after it, as BERT, RoBERTa and DeBERTa do."
            )
        if hasattr(getattr(self._model, "encoder", None), "layer"):
            self._model.encoder.layer = self._model.encoder.layer[:layer]
        speed_up(self._model)
        # As in BERTScore, so that the first word is tokenized like any other.
        self._prefix = " " if config.model_type == "roberta" else ""

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        """For each text a unit vector for each token, those that start and end it included."""
        spaced = [self._prefix + text for text in texts]
        tokenized = self._tokenizer(spaced, truncation=True, max_length=MAX_TOKENS)["input_ids"]
        vectors: dict[int, NDArray[np.float32]] = {}
        with self._helper.running():
            for batch in batches(tokenized, self._helper.device):
                ids = torch.tensor([tokenized[at] for at in batch], device=self._model.device)
                states = self._model(ids, output_hidden_states=True).hidden_states[self._layer]
                units = torch.nn.functional.normalize(states.float(), dim=-1).cpu().numpy()
                vectors.update(zip(batch, units, strict=True))
        return [vectors[at] for at in range(len(texts))]
