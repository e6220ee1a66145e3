"""Top-k, MMR and Set-BSR beside plain code, on COGS's encoded pool with k=8."""

import functools
from collections.abc import Sequence

import numpy as np
from langchain_core.example_selectors import (
    MaxMarginalRelevanceExampleSelector,
    SemanticSimilarityExampleSelector,
)
from langchain_core.vectorstores import InMemoryVectorStore
from sentence_transformers import SentenceTransformer

from mc2_tasks import Example, Selector
from mc2_tasks.core.hub import DEFAULT_MODELS
from mc2_tasks.core.spec import SelectionSpec
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.selection.matchers import tokens
from mc2_tasks.selection.matchers.vector import VectorMatcher
from mc2_tasks.selection.models.model import HelperModel
from perf.common import cold_cache, in_new_process, peak_memory, queries_of, timed
from perf.matching import SameEncoder

K, PLAIN_QUERIES = 8, 3
TOKEN_MODEL = "FacebookAI/roberta-base"
OPTIONS = SelectionSpec(token_model=TOKEN_MODEL)


def _ours(method: str) -> tuple[float, list[list[Example]]]:
    """Seconds a query, with the pool's vectors cached but no choice."""
    examples, queries = all_splits()["cogs"].pool().examples, queries_of("cogs")
    # A rule of one's own keeps choices out of the cache.
    selector = Selector(examples, method, k=K, token_model=TOKEN_MODEL, primitives=str.split)
    selector.select("warm up")
    seconds, selections = timed(lambda: selector.select_many(query.text for query in queries))
    return seconds / len(queries), [selection.examples for selection in selections]


def _nearest() -> str:
    pool, queries = all_splits()["cogs"].pool(), queries_of("cogs")[:PLAIN_QUERIES]
    matrix = VectorMatcher(pool, HelperModel.of("embedding_model", OPTIONS))._matrix
    store = InMemoryVectorStore(
        SameEncoder(SentenceTransformer(DEFAULT_MODELS["embedding_model"]), matrix)
    )
    store.add_texts(pool.inputs)
    lines = []
    for method, peer in (
        ("topk", SemanticSimilarityExampleSelector(vectorstore=store, k=K)),
        ("mmr", MaxMarginalRelevanceExampleSelector(vectorstore=store, k=K)),
    ):
        ours = _ours(method)[0]
        asked = map(peer.select_examples, ({"input": query.text} for query in queries))
        theirs = timed(functools.partial(list, asked))[0]
        theirs /= len(queries)
        lines.append(
            f"{method}: {1000 * ours:.0f} ms against {1000 * theirs:.0f}, {theirs / ours:.0f}x"
        )
    return "\n".join(lines)


def _plain_set_bsr(query: tokens.Vectors, rows: Sequence[tokens.Vectors]) -> set[int]:
    matches = [(row @ query[1:-1].T).max(axis=0) for row in rows]
    chosen: set[int] = set()
    nothing = covered = np.full(len(query) - 2, -1.0)
    while len(chosen) < K:
        free = (row for row in range(len(rows)) if row not in chosen)
        best = max(free, key=lambda row: np.maximum(covered, matches[row]).mean())
        if (matches[best] > covered).any():
            chosen.add(best)
            covered = np.maximum(covered, matches[best])
        else:
            covered = nothing
    return chosen


def _set_bsr() -> str:
    ours, selections = _ours("setbsr")
    memory, pool = peak_memory(), all_splits()["cogs"].pool()
    matcher = tokens.TokenMatcher(pool, OPTIONS)
    stored = {text: raw for block in matcher._pool_vectors() for text, raw in block.items()}
    rows = [tokens._unpack(stored[text]) for text in pool.inputs]
    queries = matcher._alone([query.text for query in queries_of("cogs")[:PLAIN_QUERIES]])
    theirs, chosen = timed(lambda: [_plain_set_bsr(query, rows) for query in queries])
    pairs = zip(chosen, selections, strict=False)
    same = sum({pool.examples[row] for row in plain} == set(shown) for plain, shown in pairs)
    theirs /= len(queries)
    return (
        f"setbsr: {1000 * ours:.0f} ms against {1000 * theirs:.0f}, {theirs / ours:.0f}x; "
        f"{same} of {len(queries)} the same; peak {memory}, "
        f"for {sum(row.nbytes for row in rows) / 1e9:.2f} GB of token vectors"
    )


def _growth() -> str:
    examples = all_splits()["cogs"].pool().examples[:2020]

    def encode(size: int) -> float:
        return timed(lambda: Selector(examples[:size], "topk").select("warm up"))[0]

    with cold_cache():
        encode(1)  # the first load of a model also imports its libraries
        cold, grown = encode(2000), encode(2020)
    return f"2,000 rows: {cold:.1f} s cold, and {grown:.1f} s once grown by 1% ({grown / cold:.1%})"


def run() -> None:
    for work in (_nearest, _set_bsr, _growth):
        in_new_process(work)
