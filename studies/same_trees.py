"""`python -m studies.same_trees`: does the fast chunker find the trees of plain Algorithm 1?"""

import argparse

from mc2_tasks.core.spec import SelectionSpec
from mc2_tasks.core.tree import leaves
from mc2_tasks.selection.chunkers.perplexity import PerplexityChunker
from mc2_tasks.selection.models.model import HelperModel
from perf.common import queries_of
from tests.reference.plain import PlainChunker

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m studies.same_trees", description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2-large")
    parser.add_argument("--split", default="scan_mcd1")
    parser.add_argument("--items", type=int, default=30)
    args = parser.parse_args()
    model = HelperModel.of("ppl_model", SelectionSpec(ppl_model=args.model, device="cpu"))
    trees = PerplexityChunker(model)(queries_of(args.split)[: args.items])
    plain = PlainChunker(model.source)
    same = sum(plain.tree(leaves(tree)) == tree for tree in trees)
    print(f"{same} of {len(trees)} trees are the same")
