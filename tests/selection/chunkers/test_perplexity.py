import random

import pytest
import torch
import transformers
from transformers import AutoModelForCausalLM, AutoTokenizer, GPTNeoConfig, MistralConfig

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.primitives import find_primitives
from mc2_tasks.core.query import make_query
from mc2_tasks.selection.chunkers import language_model
from mc2_tasks.selection.chunkers.language_model import LanguageModel
from mc2_tasks.selection.chunkers.perplexity import PerplexityChunker, candidate_sentences
from mc2_tasks.selection.chunkers.token_trie import TokenTrie
from mc2_tasks.selection.models.model import HelperModel
from tests.reference.plain import PlainChunker
from tests.support import SMALL_LM, forbid, scan_rows

pytestmark = pytest.mark.slow

INPUTS = [
    "jump",
    "walk twice",
    "turn left thrice and run",
    "Olivia believed that a donut was drawn by a girl.",
    "Did M2 's cinematographer / editor marry Zoë?",
    "go go go go",
]
QUERIES = [make_query(text, find_primitives) for text in INPUTS]


def chunker(source=SMALL_LM, precision="float32"):
    return PerplexityChunker(HelperModel("ppl_model", str(source), "cpu", precision))


def saved(model, folder):
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(SMALL_LM).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def expected():
    plain = PlainChunker(SMALL_LM)
    return [plain.tree(query.primitives) for query in QUERIES]


def test_trees_equal_algorithm_1_and_are_cached(expected, monkeypatch):
    assert chunker()(QUERIES) == expected
    forbid(monkeypatch, "mc2_tasks.selection.chunkers.language_model.LanguageModel")
    assert chunker()(QUERIES) == expected


def test_noise_within_the_margin_changes_no_tree(expected, monkeypatch):
    """Margin and noise are both made huge, so that many splits are close calls."""
    race, chance = language_model.LanguageModel._race, random.Random(0)

    def noisy_race(self, block):
        return [[x + chance.uniform(-0.1, 0.1) for x in losses] for losses in race(self, block)]

    monkeypatch.setattr(language_model, "CLOSE_CALL", 0.3)
    monkeypatch.setattr(language_model.LanguageModel, "_race", noisy_race)
    assert chunker()(QUERIES) == expected


def test_sentences_of_unequal_length_are_compared_by_mean_loss():
    sentences = ["I like green tea", "I like to drink a cup of tea in the morning", "I like tea"]
    plain = PlainChunker(SMALL_LM)
    losses = [plain.loss(sentence) for sentence in sentences]
    model = chunker()._language_model
    assert list(model.least_perplexing([sentences, [sentences[0]] * 2])) == [
        losses.index(min(losses)),
        0,
    ]


def test_bfloat16_never_batches_across_components(monkeypatch, tmp_path):
    config = transformers.GPT2Config(n_layer=1, n_embd=16, n_head=2)
    race, sizes = language_model.LanguageModel._race, []
    monkeypatch.setattr(
        language_model.LanguageModel, "_race", lambda self, b: sizes.append(len(b)) or race(self, b)
    )
    chunker(saved(transformers.GPT2LMHeadModel(config), tmp_path / "lm"), "bfloat16")(QUERIES)
    assert set(sizes) == {1}


def test_the_llama_family_works_too(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    config = transformers.LlamaConfig(
        vocab_size=50257, num_attention_heads=2, initializer_range=0.5, **sizes
    )
    folder = saved(transformers.LlamaForCausalLM(config), tmp_path / "lm")
    plain = PlainChunker(str(folder))
    assert chunker(folder)(QUERIES) == [plain.tree(query.primitives) for query in QUERIES]


def test_a_model_that_cannot_follow_the_trie_is_refused(tmp_path):
    config = transformers.BloomConfig(vocab_size=50257, hidden_size=16, n_layer=1, n_head=2)
    with pytest.raises(UserError, match="4D attention mask"):
        chunker(saved(transformers.BloomForCausalLM(config), tmp_path / "lm"))(QUERIES)


def test_an_input_past_the_models_context_is_named():
    query = make_query(" ".join(["東京東京"] * 100), find_primitives)
    with pytest.raises(UserError, match=r"東京.* reads only 1024"):
        chunker()([query])


def test_a_folder_with_no_model_is_named(tmp_path):
    with pytest.raises(UserError, match=r"mc2_ppl_model=.* cannot be loaded"):
        chunker(tmp_path)(QUERIES)


def test_out_of_memory_names_the_ways_out(monkeypatch):
    def overflow(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(TokenTrie, "_forward", overflow)
    with pytest.raises(UserError, match=r"mc2_device=cpu.*mc2_selections=DIR"):
        chunker()(QUERIES)


@pytest.mark.parametrize("family", ["gpt_neo", "mistral"])
def test_windowed_attention_gives_the_plain_cuts(family, tmp_path):
    small = {"vocab_size": 50257, "hidden_size": 16, "initializer_range": 1.0}
    config = {
        "gpt_neo": GPTNeoConfig(
            num_layers=2, num_heads=2, attention_types=[[["local"], 2]], window_size=16, **small
        ),
        "mistral": MistralConfig(
            num_hidden_layers=2,
            num_attention_heads=2,
            num_key_value_heads=2,
            intermediate_size=16,
            sliding_window=16,
            **small,
        ),
    }[family]
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(SMALL_LM).save_pretrained(tmp_path)
    model = LanguageModel(HelperModel("ppl_model", str(tmp_path), "cpu", "float32"))
    contests = [candidate_sentences(tuple(one.input.split())) for one in scan_rows(6)]
    losses = [list(map(model._loss_alone, model._tokenize(one))) for one in contests]
    plain = [each.index(min(each)) for each in losses]
    assert list(model.least_perplexing(contests)) == plain
    model._fits_a_trie = lambda block: True
    assert list(model.least_perplexing(contests)) != plain
