"""Runs benepar 0.2.0, and checkpoints saved in 2021, under transformers 5."""

import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import benepar
import numpy as np
import torch
import transformers
from benepar import nkutil, parse_chart, retokenization
from benepar.integrations.downloader import locate_model

from mc2_tasks.core.errors import UserError
from mc2_tasks.selection.chunkers.parser_model import WEIGHTS, Span
from mc2_tasks.selection.models.model import HelperModel

Sentence = list[tuple[str, bool]]  # each word, and whether a space follows it

RELEASES = "https://github.com/nikitakit/self-attentive-parser/releases/download/models/"
CLOSE_CALL = 1e-3  # in a span's score; float32 batches move it by about 1e-5
# Saved by transformers before 4.0 but never used: T5's cross-attention has no position bias.
UNUSED_WEIGHTS = ("EncDecAttention.relative_attention_bias.weight", "embeddings.position_ids")


class ConstituencyParser:
    """A loaded benepar model."""

    def __init__(self, model: HelperModel) -> None:
        self._helper = model
        with model.loading():
            self._parser = _load(_find_folder(model.source)).to(model.device)
        # Only the pre-trained model runs in low precision: the chart needs float32.
        self._parser.pretrained_model.to(getattr(torch, model.precision))
        self._parser.project_pretrained.register_forward_pre_hook(lambda _, args: args[0].float())

    def brackets(self, sentences: Sequence[Sentence]) -> list[list[Span]]:
        """Each sentence's constituents, whatever other sentences there are."""
        found = []
        for sentence, gains in zip(sentences, self._gains(sentences), strict=True):
            chart = self._decode(gains)
            # If a nudge against every decision changes none, nor can the noise of the batch.
            nudged = self._decode(gains + np.where(chart, -CLOSE_CALL, CLOSE_CALL))
            if len(sentences) > 1 and not np.array_equal(chart, nudged):
                chart = self._decode(self._gains([sentence])[0])
            found.append([(int(first), int(last) + 1) for first, last in np.argwhere(chart)])
        return found

    def _gains(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        """By first and last word, the score of a span's best label over that of no label."""
        inputs = [
            benepar.InputSentence([word for word, _ in words], [space for _, space in words])
            for words in sentences
        ]
        try:
            with self._helper.running():
                charts = self._parser.parse(inputs, return_scores=True)
        except ValueError as error:
            raise UserError(f"benepar cannot parse an input: {error}") from None
        return [scores[..., 1:].max(axis=-1) for scores in charts]

    def _decode(self, gains: np.ndarray) -> np.ndarray:
        """Which spans are constituents, by benepar's own CKY. Labels don't matter here."""
        scores = torch.tensor(
            np.stack([np.zeros_like(gains), gains], -1)[None], dtype=torch.float32
        )
        lengths = torch.tensor([len(gains)])
        chart = self._parser.decoder.charts_from_pytorch_scores_batched(scores, lengths)[0]
        return np.triu(np.asarray(chart > 0, bool), 1)


def _find_folder(source: str) -> Path:
    if Path(source).is_dir():
        return Path(source)
    if source.isidentifier():
        for download_first in (False, True):
            if download_first and not benepar.download(source):
                break
            try:
                return Path(locate_model(source))
            except LookupError:
                continue
    raise UserError(
        f"the parser {source} is not a zip or a folder, and could not be downloaded. Fetch\n"
        f"  {RELEASES}benepar_en3_large.zip\n"
        "by hand, and pass it as mc2_parser_model=FILE."
    )


def _load(folder: Path) -> Any:
    """`ChartParser.from_trained`, less what stops it today."""
    settings = getattr(transformers.AutoConfig.from_pretrained(folder), "benepar", None)
    if settings is None:
        raise ValueError("its config.json has no 'benepar' section")
    hparams = nkutil.HParams(**{"force_root_constituent": True, **settings["hparams"]})
    parser = _ChartParser(**{**settings, "hparams": hparams}, pretrained_model_path=str(folder))
    try:
        weights = torch.load(folder / WEIGHTS, map_location="cpu", weights_only=True)
        parser.load_state_dict({k: v for k, v in weights.items() if not k.endswith(UNUSED_WEIGHTS)})
    except OSError:
        raise
    except Exception as error:  # unpickling a damaged file can raise anything
        raise ValueError(f"benepar_model.bin is damaged or of another model: {error}") from None
    return parser.eval()


def _load_tokenizer(folder: str, **_: object) -> Any:
    """Load a tokenizer, and give this instance alone the method that transformers 5 removed."""
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder)
    plain = tokenizer("a", add_special_tokens=False)["input_ids"]
    framed = tokenizer("a")["input_ids"]
    start = framed.index(plain[0])
    before, after = framed[:start], framed[start + len(plain) :]
    tokenizer.build_inputs_with_special_tokens = lambda ids: [*before, *ids, *after]
    return tokenizer


def _with_globals(function: Any, **names: object) -> Any:
    """Copy `function` so that it sees other module-level names. The original is untouched."""
    scope = {**function.__globals__, **names}
    return types.FunctionType(
        function.__code__, scope, function.__name__, function.__defaults__, function.__closure__
    )


# benepar builds its tokenizer inside two constructors, with no way to pass one in. Copies of them
# get ours, so that no class or module in the process is patched, not even for a moment.
class _Retokenizer(retokenization.Retokenizer):  # type: ignore[misc]
    __init__ = _with_globals(
        retokenization.Retokenizer.__init__,
        transformers=types.SimpleNamespace(
            AutoTokenizer=types.SimpleNamespace(from_pretrained=_load_tokenizer)
        ),
    )


class _ChartParser(parse_chart.ChartParser):  # type: ignore[misc]
    __init__ = _with_globals(
        parse_chart.ChartParser.__init__,
        retokenization=types.SimpleNamespace(Retokenizer=_Retokenizer),
    )
