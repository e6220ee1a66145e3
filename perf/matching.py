"""Matching and ordering beside plain Algorithm 2 and LangChain's selector, on encoded pools."""

from collections.abc import Callable

from langchain_core.embeddings import Embeddings
from langchain_core.example_selectors import SemanticSimilarityExampleSelector
from langchain_core.vectorstores import InMemoryVectorStore
from sentence_transformers import SentenceTransformer

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.hub import DEFAULT_MODELS
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.query import Query
from mc2_tasks.core.spec import SelectionSpec
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.selection.chunkers.perplexity import PerplexityChunker
from mc2_tasks.selection.job import Job
from mc2_tasks.selection.matchers.vector import VectorMatcher, Vectors
from mc2_tasks.selection.methods import mc2
from mc2_tasks.selection.models.model import HelperModel
from perf.common import BENCHMARKS, cold_cache, queries_of, timed
from tests.reference.plain import PlainMatcher

PLAIN_STRIDE = 8  # the plain version runs every eighth item, in order of length
LANGCHAIN_QUERIES = 3
OPTIONS = SelectionSpec(device="cpu")


class SameEncoder(Embeddings):
    def __init__(self, model: SentenceTransformer, pool_vectors: Vectors) -> None:
        self.model, self.pool_vectors = model, pool_vectors

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return list(self.pool_vectors.tolist())

    def embed_query(self, text: str) -> list[float]:
        return list(self.model.encode(text).tolist())


def _langchain(pool: Pool, encoder: SameEncoder) -> Callable[[Query], object]:
    selector = SemanticSimilarityExampleSelector.from_examples(
        [vars(row) for row in pool.examples], encoder, InMemoryVectorStore, input_keys=["input"]
    )

    def select(query: Query) -> object:
        selector.k = len(query.primitives)
        return selector.select_examples({"input": query.text})

    return select


def _compare(name: str, model: SentenceTransformer) -> str:
    pool, queries = all_splits()[name].pool(), queries_of(name)
    trees = PerplexityChunker(HelperModel.of("ppl_model", OPTIONS))(queries)
    matcher = VectorMatcher(pool, HelperModel.of("embedding_model", OPTIONS))
    vectors = matcher._matrix  # from the usual cache, or encoded now
    matcher._encoder.encode(["warm up"])
    plain = PlainMatcher(pool, model, vectors)

    job = Job(pool, lambda _: trees, matcher, OPTIONS, Budget(), lambda _: ())
    with cold_cache():
        ours, choices = timed(lambda: list(mc2.complete(job, queries)))
    by_length = sorted(range(len(queries)), key=lambda item: len(queries[item].primitives))
    sample = by_length[PLAIN_STRIDE // 2 :: PLAIN_STRIDE]
    theirs, shown = timed(lambda: [plain.select(queries[i].text, trees[i]) for i in sample])
    same = sum(
        [pool.examples[pick.position] for pick in choices[item].picks] == rows
        for item, rows in zip(sample, shown, strict=True)
    )
    langchain = _langchain(pool, SameEncoder(model, vectors))
    peers = timed(lambda: list(map(langchain, queries[:LANGCHAIN_QUERIES])))[0] / LANGCHAIN_QUERIES

    ours, theirs = ours / len(queries), theirs / len(sample)
    return (
        f"{name}: {ours * 1000:.0f} ms a query against {theirs * 1000:.0f} ms, "
        f"{theirs / ours:.1f}x; {same} of {len(sample)} selections the same; "
        f"LangChain {peers * 1000:.0f} ms"
    )


def run() -> None:
    model = SentenceTransformer(DEFAULT_MODELS["embedding_model"], device="cpu")
    model.encode(["warm up"])
    for name in BENCHMARKS:
        print(_compare(name, model))
