"""Perplexity chunking beside plain Algorithm 1. Loading the models is not timed."""

import functools
import random
from collections.abc import Iterator

from mc2_tasks.core.spec import SelectionSpec
from mc2_tasks.core.tree import Tree, leaves
from mc2_tasks.selection.chunkers.perplexity import PerplexityChunker, candidate_sentences
from mc2_tasks.selection.models.model import HelperModel
from perf.common import BENCHMARKS, cold_cache, queries_of, timed
from tests.reference.plain import PlainChunker

# A few long items take most of the plain version's time, so it is sampled by pass, not by item.
PLAIN_PASSES = 100
TREES_COMPARED = 10
MOST_PRIMITIVES_COMPARED = 16


@functools.cache
def _chunker() -> PerplexityChunker:
    chunker = PerplexityChunker(HelperModel.of("ppl_model", SelectionSpec(device="cpu")))
    assert chunker._language_model
    return chunker


def _passes(tree: Tree) -> Iterator[str]:
    """Every sentence that the plain version scores on its way to this tree."""
    if not isinstance(tree, str):
        yield from candidate_sentences(tuple(leaves(tree)))
        for child in tree:
            yield from _passes(child)


def _compare(name: str, plain: PlainChunker) -> str:
    chunker, queries = _chunker(), queries_of(name)
    with cold_cache():
        ours, trees = timed(lambda: chunker(queries))
    passes = [sentence for tree in trees for sentence in _passes(tree)]
    sample = random.Random(0).sample(passes, PLAIN_PASSES)
    theirs = timed(lambda: list(map(plain.loss, sample)))[0] * len(passes) / len(sample)
    compared = [tree for tree in trees if len(leaves(tree)) <= MOST_PRIMITIVES_COMPARED]
    same = sum(plain.tree(leaves(tree)) == tree for tree in compared[:TREES_COMPARED])
    return (
        f"{name}: {ours / len(trees):.3f} s an item against {theirs / len(trees):.2f} s, "
        f"{theirs / ours:.1f}x; {same} of {TREES_COMPARED} trees the same"
    )


def run() -> None:
    plain = PlainChunker(_chunker().model.source)
    plain.loss("warm up")
    for name in BENCHMARKS:
        print(_compare(name, plain))
