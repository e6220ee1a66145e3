"""Top-k, MMR and Set-BSR against other people's code and output."""

import itertools

import numpy as np
import pytest
from langchain_core.vectorstores.utils import maximal_marginal_relevance
from sentence_transformers import SentenceTransformer, util

from mc2_tasks import Example, Selector
from mc2_tasks.cli import main
from mc2_tasks.selection.matchers import token_encoder, tokens
from tests.support import SMALL_ENCODER, TOKEN_MODEL, read_jsonl, reference, scan_rows

pytestmark = pytest.mark.slow

POOL, QUERIES = scan_rows(100), [one.input for one in scan_rows(110)[100:]]


def best_first(method, **options):
    selections = Selector(POOL, method, k=5, **options).select_many(QUERIES)
    return [[POOL.index(one) for one in selection.examples[::-1]] for selection in selections]


def test_top_k_is_sentence_transformers_and_mmr_langchains():
    model = SentenceTransformer(SMALL_ENCODER, device="cpu")
    pool, queries = model.encode([one.input for one in POOL]), model.encode(QUERIES)
    hits = util.semantic_search(queries, pool, top_k=5)
    assert best_first("topk", embedding_model=SMALL_ENCODER) == [
        [hit["corpus_id"] for hit in found] for found in hits
    ]
    assert best_first("mmr", embedding_model=SMALL_ENCODER) == [
        maximal_marginal_relevance(query, list(pool), lambda_mult=0.5, k=5) for query in queries
    ]


def test_set_bsr_chooses_as_its_authors_code_does(real_data, tmp_path):
    task = "mc2_geoquery_tmcd1_setbsr"
    assert (
        main(["select", task, "--part=dev", f"--token_model={TOKEN_MODEL}", f"-o={tmp_path}"]) == 0
    )
    lines = read_jsonl(tmp_path / f"{task}.jsonl")
    ours = {line["input"]: [one["input"] for one in line["demonstrations"]] for line in lines}
    for theirs in read_jsonl(reference("setbsr_geoquery_tmcd1_dev.jsonl")):
        assert ours[theirs["input"]] == theirs["rows"]
    assert f"token_model:{TOKEN_MODEL}@" in lines[0]["signature"]["how"]
    assert "|token_layer:10|" in lines[0]["signature"]["how"]


def test_set_bsr_does_not_depend_on_noise_blocks_or_memory(monkeypatch, tmp_path):
    def noisy_encode(self, texts, encode=token_encoder.TokenEncoder.encode):
        noise = 0.001 * (len(texts) > 1)
        return [v + chance.normal(0, noise, v.shape).astype("f4") for v in encode(self, texts)]

    options, chance = {"token_model": SMALL_ENCODER, "token_layer": 2}, np.random.default_rng(0)
    expected = best_first("setbsr", **options)
    monkeypatch.setenv("MC2_CACHE_DIR", str(tmp_path / "cold"))
    monkeypatch.setattr(token_encoder.TokenEncoder, "encode", noisy_encode)
    for name, value in {"CLOSE_CALL": 0.02, "BLOCK_TOKENS": 20, "KEPT_BYTES": 0}.items():
        monkeypatch.setattr(tokens, name, value)
    assert best_first("setbsr", **options) == expected


def test_a_token_model_without_a_published_layer_needs_one(capsys):
    assert main(["explain", "mc2_scan_length_setbsr", "jump", "--token_model", SMALL_ENCODER]) == 2
    assert "needs an mc2_token_layer" in capsys.readouterr().err


def test_a_full_stop_makes_few_close_calls(monkeypatch):
    """Its vector is nearly the same in every sentence, and each close call is encoded alone."""
    chance, alone = np.random.default_rng(0), []
    words = dict(zip("<>.abcdefghij", chance.normal(size=(13, 64)), strict=True))

    class Encoder:
        def encode(self, texts):
            alone.extend(texts if len(texts) == 1 else ())
            vectors = [np.array([words[word] for word in f"<{text}>"]) for text in texts]
            for one, text in zip(vectors, texts, strict=True):
                context = np.random.default_rng(list(text.encode())).normal(0, 0.3, one.shape)
                context[-2] /= 100
                one += context
            return [(v / np.linalg.norm(v, axis=1, keepdims=True)).astype("f4") for v in vectors]

    monkeypatch.setattr(tokens.TokenMatcher, "_encoder", Encoder())
    pool = [Example("".join(one) + ".", "") for one in itertools.permutations("abcdefghij", 3)]
    Selector(pool, "setbsr", k=4, token_model=SMALL_ENCODER, token_layer=1).select("ab.")
    assert len(alone) < len(pool) / 5
