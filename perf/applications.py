"""`Selector` beside LangChain's and DSPy's own, on the rows of the file that ROWS names.

Theirs get the smallest common encoder. Each has its own process, with an empty cache.
POOL is the number of rows to choose from.
"""

import os
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean, median
from typing import Any

from mc2_tasks import Example, Selector
from mc2_tasks.core.spec import FileSpec
from mc2_tasks.data.files.examples import layout_of, read_examples
from perf.common import cold_cache, has_rows, in_new_process, peak_memory, timed

K, QUERIES, ENCODER = 8, 50, "sentence-transformers/all-MiniLM-L6-v2"

Uses = tuple[Callable[[str], object], Callable[[Example], object]]  # to select, and to add


def forecast(pool: Sequence[Example], method: str = "forecast") -> Uses:
    selector = Selector(pool, method, k=K, matcher="bm25")
    return selector.select, lambda example: selector.add([example])


def cover(pool: Sequence[Example]) -> Uses:
    return forecast(pool, "cover")


def top_k(pool: Sequence[Example]) -> Uses:
    return forecast(pool, "topk")


def _encode() -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(ENCODER).encode


def langchain(pool: Sequence[Example]) -> Uses:
    from langchain_core.embeddings import Embeddings
    from langchain_core.example_selectors import SemanticSimilarityExampleSelector
    from langchain_core.vectorstores import InMemoryVectorStore

    encode = _encode()

    class Local(Embeddings):
        def embed_documents(self, texts: list[str]) -> list[list[float]]:
            return list(encode(texts).tolist())

        def embed_query(self, text: str) -> list[float]:
            return self.embed_documents([text])[0]

    selector = SemanticSimilarityExampleSelector.from_examples(
        list(map(vars, pool)), Local(), InMemoryVectorStore, K, ["input"]
    )
    return lambda text: selector.select_examples({"input": text}), lambda e: selector.add_example(
        vars(e)
    )


def dspy_knn(pool: Sequence[Example]) -> Uses:
    """Only the search of `KNNFewShot`. It has no way to add an example but to be made again."""
    import dspy

    trainset, embedder = list[Any](), dspy.Embedder(_encode(), caching=False)
    latest = {}

    def add(*examples: Example) -> None:
        trainset.extend(dspy.Example(vars(example)).with_inputs("input") for example in examples)
        latest["knn"] = dspy.KNNFewShot(K, trainset, embedder).KNN

    add(*pool)
    return lambda text: latest["knn"](input=text), add


def _measure(make: Callable[[Sequence[Example]], Uses], size: int) -> str:
    rows = read_examples(os.environ["ROWS"], layout_of(FileSpec(), "auto"))
    tested, pool = rows[:QUERIES], rows[QUERIES : QUERIES + size]
    with cold_cache():
        making, (select, add) = timed(lambda: make(pool))

        def query(example: Example) -> float:
            return timed(lambda: select(example.input))[0]

        first, usual = making + query(tested[0]), median(map(query, tested[1:]))
        changes = tested[: 1 if make is dspy_knn else 15]
        after = fmean(timed(partial(add, new))[0] + query(tested[-1]) for new in changes)
    return (
        f"{make.__name__}, {len(pool)} rows: first selection {first:.2f} s, a query "
        f"{1000 * usual:.1f} ms, add and query {1000 * after:.0f} ms, {peak_memory()}"
    )


def run() -> None:
    if has_rows():
        for make in (forecast, cover, top_k, langchain, dspy_knn):
            in_new_process(_measure, make, int(os.environ.get("POOL", "2000")))
