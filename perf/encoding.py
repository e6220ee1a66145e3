"""Encoding a pool beside `SentenceTransformer.encode` with its defaults."""

from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from mc2_tasks.core.hub import DEFAULT_MODELS
from mc2_tasks.core.spec import SelectionSpec
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.selection.matchers.encoder import Encoder
from mc2_tasks.selection.models.model import HelperModel
from perf.common import BENCHMARKS, timed

ROWS = 768


def _encoder(precision: Any) -> Encoder:
    options = SelectionSpec(device="cpu", precision=precision)
    encoder = Encoder(HelperModel.of("embedding_model", options))
    encoder.encode(["warm up"])
    return encoder


def _compare(name: str, precision: str, plain: SentenceTransformer) -> str:
    texts, encoder = list(all_splits()[name].pool().inputs[:ROWS]), _encoder(precision)
    theirs, expected = timed(lambda: plain.encode(texts))
    ours, vectors = timed(lambda: encoder.encode(texts))
    nearest = [np.argsort(each @ each.T)[:, -2] for each in (expected, vectors)]
    return (
        f"{name}, {precision}: {ROWS / ours:.0f} rows a second against {ROWS / theirs:.0f}, "
        f"{theirs / ours:.2f}x; vectors within {np.abs(vectors - expected).max():.0e}; "
        f"{np.mean(nearest[0] == nearest[1]):.0%} of nearest neighbours the same"
    )


def run() -> None:
    plain = SentenceTransformer(DEFAULT_MODELS["embedding_model"], device="cpu")
    plain.encode(["warm up"])
    for name in BENCHMARKS:
        print(_compare(name, "float32", plain))
    if any(has for feature, has in torch.cpu.get_capabilities().items() if "bf16" in feature):
        print(_compare("cogs", "bfloat16", plain))
    else:
        print("bfloat16 is not run: this processor lacks it, and would be many times slower.")
