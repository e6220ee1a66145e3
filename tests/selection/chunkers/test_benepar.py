"""The real benepar code, on a small T5 parser that is fitted here and saved as releases are."""

import json
import re
import shutil
import sys

import benepar
import nltk
import pytest
import torch
import transformers
from benepar import decode_chart, nkutil, parse_chart, retokenization
from huggingface_hub import hf_hub_download

from mc2_tasks import Selector
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.primitives import scan_primitives
from mc2_tasks.selection.chunkers import benepar_adapter
from mc2_tasks.selection.chunkers.benepar import tokenize
from tests.lm import evaluate, signature
from tests.support import forbid, scan_rows

pytestmark = pytest.mark.slow

# Each parse, and the tree of primitives that it must give.
PARSES = {
    "The girl saw a cat in the box.": (
        "(S (N The girl) (V saw (N a cat) (P in (N the box))) .)",
        ("girl", ("saw", "cat", ("in", "box"))),
    ),
    "Did M2 's editor marry M1?": (
        "(S Did (N (N M2 's) editor) (V marry M1) ?)",
        ("Did", (("M2", "'s"), "editor"), ("marry", "M1")),
    ),
    "jump around left twice and walk": (
        "(S (V (V jump around) (N left twice)) and walk)",
        ((("jump", "around left"), "twice"), "and", "walk"),
    ),
    "(Run!)": ("(S -LRB- (V Run !) -RRB-)", "Run"),
    "look": ("(S look)", "look"),
}
HPARAMS = {
    **dict.fromkeys(["use_pretrained", "use_encoder", "predict_tags"], True),
    **dict.fromkeys(["morpho_emb_dropout", "relu_dropout", "residual_dropout"], 0.0),
    **dict.fromkeys(["d_model", "d_ff", "d_label_hidden", "d_tag_hidden"], 64),
    **{"use_chars_lstm": False, "attention_dropout": 0.0, "encoder_max_len": 64},
    **{"num_layers": 1, "num_heads": 2, "d_kv": 16, "tag_loss_scale": 1.0},
    "pretrained_model": "t5-large",
}
# As transformers 3 wrote it: fields that are gone today, and none of the newer ones.
T5_CONFIG = {
    **{"model_type": "t5", "architectures": ["T5WithLMHeadModel"], "is_encoder_decoder": True},
    **{"d_model": 16, "d_ff": 32, "d_kv": 8, "num_heads": 2, "num_layers": 1, "dropout_rate": 0.0},
    **{"vocab_size": 32128, "n_positions": 512, "output_past": True, "decoder_start_token_id": 0},
    "task_specific_params": {"summarization": {"num_beams": 4, "prefix": "summarize: "}},
}


class Sentence(benepar.InputSentence):
    tree = None


def fit(parser, trees):
    examples = []
    for text, tree in zip(PARSES, trees, strict=True):
        words, spaces = zip(*tokenize(text), strict=True)
        examples.append(Sentence(list(words), list(spaces), ["W"] * len(words), list(words)))
        examples[-1].tree = tree
    ((_, batch),) = parser.encode_and_collate_subbatches(examples, 1000)
    optimizer = torch.optim.Adam(parser.parameters(), 3e-3)
    for _ in range(80):
        optimizer.zero_grad()
        parser.compute_loss(batch).backward()
        optimizer.step()


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parsers") / "tiny_parser"
    folder.mkdir()
    tagged = (re.sub(r"(?<= )([^\s()]+)", r"(W \1)", parse) for parse, _ in PARSES.values())
    trees = [nltk.Tree.fromstring(f"(TOP {parse})") for parse in tagged]
    settings = {
        "tag_vocab": {"UNK": 0, "W": 1},
        "label_vocab": decode_chart.ChartDecoder.build_vocab(trees),
        "char_vocab": None,
        "hparams": HPARAMS,
    }
    (folder / "config.json").write_text(json.dumps({**T5_CONFIG, "benepar": settings}))
    # Releases have the sentencepiece model and no tokenizer.json.
    shutil.copy(hf_hub_download("google-t5/t5-small", "spiece.model"), folder)
    (folder / "tokenizer_config.json").write_text('{"model_max_length": 512, "fast": true}')

    torch.manual_seed(0)
    hparams = nkutil.HParams(force_root_constituent=True, **HPARAMS)
    parser = benepar_adapter._ChartParser(
        **{**settings, "hparams": hparams}, pretrained_model_path=str(folder)
    )
    fit(parser, trees)
    unused = (
        "pretrained_model.decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"
    )
    weights = {**parser.state_dict(), unused: torch.zeros(32, 2)}
    torch.save(weights, folder / "benepar_model.bin", _use_new_zipfile_serialization=False)
    return folder


def trees(parser, texts=PARSES, **options):
    settings = {"chunker": "benepar", "matcher": "bm25", "primitives": scan_primitives, **options}
    selector = Selector(scan_rows(20), parser_model=parser, **settings)
    return [selection.tree for selection in selector.select_many(texts)]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_real_trees_and_a_second_run_loads_no_parser(precision, checkpoint, monkeypatch):
    expected = [tree for _, tree in PARSES.values()]
    assert trees(checkpoint, precision=precision) == expected
    forbid(monkeypatch, "mc2_tasks.selection.chunkers.benepar_adapter.ConstituencyParser")
    assert trees(checkpoint, precision=precision, visit="dfs") == expected


def test_noise_of_the_batch_changes_no_tree(checkpoint, monkeypatch):
    gains = benepar_adapter.ConstituencyParser._gains

    def noisy_gains(self, sentences):
        return [chart + 20 * (len(sentences) > 1) for chart in gains(self, sentences)]

    monkeypatch.setattr(benepar_adapter, "CLOSE_CALL", 50)
    monkeypatch.setattr(benepar_adapter.ConstituencyParser, "_gains", noisy_gains)
    assert trees(checkpoint) == [tree for _, tree in PARSES.values()]


def test_the_rest_of_the_process_is_untouched(checkpoint):
    trees(checkpoint)
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    assert not hasattr(tokenizer, "build_inputs_with_special_tokens")
    assert (retokenization.transformers, parse_chart.retokenization) == (
        transformers,
        retokenization,
    )
    with pytest.raises(AttributeError, match="build_inputs_with_special_tokens"):
        benepar.Parser(str(checkpoint))


def test_the_papers_variants_run_together_through_lm_eval(checkpoint, own_data):
    variants = {"visit": "dfs", "degree": "root", "coverage": "if_needed", "diversity": True}
    options = own_data | variants | {"chunker": "benepar", "parser_model": str(checkpoint)}
    results = evaluate("mc2_custom,mc2_custom_cm,mc2_custom_global", options, num_fewshot=2)
    assert re.match(
        r"method:mc2\|chunker:benepar\|matcher:bm25\|visit:dfs\|degree:root\|coverage:if_needed\|"
        r"parser_model:folder@\w{12}\|precision:float32\|pool:120@\w+\|shots:2$",
        signature(results, "mc2_custom")["how"],
    )


@pytest.fixture
def downloads(checkpoint, tmp_path, monkeypatch):
    """Stands in for benepar's downloader, since NLTK will not fetch from a loopback server."""
    asked = []

    def download(name):
        asked.append(name)
        return name == checkpoint.name and shutil.copytree(checkpoint, tmp_path / "models" / name)

    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    monkeypatch.setattr(benepar, "download", download)
    return asked


def test_a_named_model_is_downloaded_on_first_use_only(downloads):
    for text, (_, tree) in list(PARSES.items())[:2]:
        assert trees("tiny_parser", [text]) == [tree]
    assert downloads == ["tiny_parser"]


def test_a_model_that_cannot_be_had_gives_its_address(downloads):
    with pytest.raises(UserError, match=r"benepar_en3_large\.zip\nby hand"):
        trees("benepar_en3_large")


def test_a_release_fetched_by_hand(checkpoint, tmp_path):
    archive = shutil.make_archive(tmp_path / "release", "zip", checkpoint.parent, checkpoint.name)
    shutil.unpack_archive(archive, tmp_path / "unpacked")
    text, (_, tree) = next(iter(PARSES.items()))
    assert trees(archive, [text]) == trees(tmp_path / "unpacked", [text]) == [tree]
    (tmp_path / "cut.zip").write_bytes(b"PK")
    with pytest.raises(UserError, match="not a whole zip file"):
        trees(tmp_path / "cut.zip")


def test_a_missing_extra_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "benepar", None)
    monkeypatch.delitem(sys.modules, "mc2_tasks.selection.chunkers.benepar_adapter")
    with pytest.raises(UserError, match=r'pip install "\.\[benepar\]"'):
        trees("benepar_en3_large")


def test_damaged_weights_are_named(checkpoint, tmp_path):
    copy = shutil.copytree(checkpoint, tmp_path / "copy")
    (copy / "benepar_model.bin").write_bytes(b"damaged")
    with pytest.raises(UserError, match=r"benepar_model\.bin is damaged"):
        trees(copy)


def test_a_sentence_past_the_parsers_limit_is_refused(checkpoint):
    with pytest.raises(UserError, match="maximum supported length"):
        trees(checkpoint, ["walk " * 70])
