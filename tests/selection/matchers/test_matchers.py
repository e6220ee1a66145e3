import math
import shutil
import weakref
from unittest import mock

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer

from mc2_tasks import Example, Selector
from mc2_tasks.core.cache import Cache
from mc2_tasks.core.pool import Pool
from mc2_tasks.selection.matchers import encoder, store, vector
from mc2_tasks.selection.matchers.bm25 import Bm25Matcher
from mc2_tasks.selection.models.model import HelperModel
from tests.lm import evaluate
from tests.reference.plain import PlainMatcher
from tests.support import SMALL_ENCODER, scan_rows

pytestmark = pytest.mark.slow

POOL = Pool(scan_rows(100))
QUERIES = [row.input for row in scan_rows(110)[98:]]


def matcher(pool=POOL, precision="float32"):
    return vector.VectorMatcher(
        pool, HelperModel("embedding_model", SMALL_ENCODER, "cpu", precision)
    )


@pytest.fixture(autouse=True)
def no_shared_matrix():
    vector._matrices.clear()


@pytest.fixture
def encoded(monkeypatch):
    """The batches that get encoded."""
    batches, encode = [], encoder.Encoder.encode
    monkeypatch.setattr(
        encoder.Encoder, "encode", lambda self, texts: batches.append(texts) or encode(self, texts)
    )
    return batches


def test_bm25_is_lucenes_formula_over_primitives_with_no_stop_list():
    pool = Pool([Example("The cat AND dog.", ""), Example("bird", ""), Example("?", "")])
    known, unknown = Bm25Matcher(pool)(["and the fish", "fish"])
    expected = math.log(1 + 2.5 / 1.5) / (1 + 1.5 * (0.25 + 0.75 * 3 / (4 / 3)))
    assert dict(zip(pool.inputs, known.scores, strict=True)) == {
        "The cat AND dog.": pytest.approx(expected),
        "bird": 0,
        "?": 0,
    }
    assert not unknown.scores.any()


def test_vectors_equal_sentence_transformers():
    texts = [*POOL.inputs[:20], "x", "long " * 600]
    plain = SentenceTransformer(SMALL_ENCODER, device="cpu").encode(texts)
    assert np.abs(matcher()._encoder.encode(texts) - plain).max() < vector.CLOSE_CALL / 10


def test_rows_equal_algorithm_2(halving):
    selections = Selector(POOL.examples, embedding_model=SMALL_ENCODER).select_many(QUERIES)
    model = SentenceTransformer(SMALL_ENCODER, device="cpu")
    plain = PlainMatcher(POOL, model, model.encode(list(POOL.inputs)))
    for query, selection in zip(QUERIES, selections, strict=True):
        assert selection.examples == plain.select(query, selection.tree)


@pytest.mark.parametrize(
    ("method", "diversity"), [("mc2", False), ("global", True), ("mmr", False)]
)
def test_noise_within_the_margin_changes_no_row(
    method, diversity, halving, cache_folder, monkeypatch
):
    """Margin and noise are both made huge, so that many picks are close calls."""

    def select():
        options = {"embedding_model": SMALL_ENCODER, "diversity": diversity}
        return Selector(POOL.examples, method, **options).select_many(QUERIES[:2])

    def noisy_encode(self, texts, encode=encoder.Encoder.encode):
        vectors = encode(self, texts)
        return vectors + chance.normal(0, 0.004 * (len(texts) > 1), vectors.shape).astype("f4")

    expected, chance = select(), np.random.default_rng(0)
    shutil.rmtree(cache_folder)
    vector._matrices.clear()
    monkeypatch.setattr(encoder.Encoder, "encode", noisy_encode)
    monkeypatch.setattr(vector, "CLOSE_CALL", 0.05)
    assert select() == expected


def test_vectors_are_cached_by_text_and_precision(encoded):
    def rows_encoded(*args):
        encoded.clear()
        assert len(matcher(*args)._matrix)
        return sum(map(len, encoded))

    retargeted = Pool(Example(text, "") for text in POOL.inputs)
    assert rows_encoded(Pool(POOL.examples[1::2])) == 50
    assert [rows_encoded(POOL), rows_encoded(retargeted)] == [50, 0]
    assert rows_encoded(Pool(POOL.examples[:4]), "bfloat16") == 4


def test_bfloat16_encodes_each_query_alone(encoded):
    list(matcher(Pool(POOL.examples[:4]), "bfloat16")(["walk left", "run right"]))
    assert [len(batch) for batch in encoded] == [4, 1, 1]


def test_siblings_share_pool_and_matrix_and_free_the_model_before_generation(
    own_data, halving, monkeypatch
):
    from tests.lm import ScriptedModel

    encoders, matchers = [], []

    def record(cls, into, keep):
        init = cls.__init__
        monkeypatch.setattr(
            cls, "__init__", lambda self, *a: into.append(keep(self)) or init(self, *a)
        )

    record(encoder.Encoder, encoders, weakref.ref)
    record(vector.VectorMatcher, matchers, lambda matcher: matcher)
    model = ScriptedModel(lambda doc: f"{sum(alive() is not None for alive in encoders)} alive")
    options = own_data | {"matcher": "vector", "embedding_model": SMALL_ENCODER}
    results = evaluate("mc2_custom,mc2_custom_global", options, model, limit=2)

    assert encoders
    assert results["samples"]["mc2_custom"][0]["resps"] == [["0 alive"]]
    one, other = (matcher for matcher in matchers if len(matcher._pool))
    assert one._pool is other._pool
    assert one._matrix is other._matrix


def test_the_progress_bar_counts_small_steps_of_what_is_not_cached(monkeypatch):
    def encode(inputs):
        bar = mock.MagicMock()
        monkeypatch.setattr(store, "progress_bar", bar)
        list(store.encode_pool(inputs, lambda texts: [b"v"] * len(texts), Cache("test")))
        steps = bar.return_value.__enter__.return_value.update.call_args_list
        return bar.call_args.args[1], [step.args[0] for step in steps]

    texts = [f"{number:03}" for number in range(300)]
    assert [encode(texts[:200]), encode(texts)] == [(200, [72, 128]), (100, [44, 56])]
