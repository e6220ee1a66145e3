"""The paper's algorithms as one would first write them. The fast code is checked against these."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForCausalLM, AutoTokenizer

from mc2_tasks.core.examples import Example
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.tree import Tree, leaves


class PlainChunker:
    """Algorithm 1, with one forward pass for each candidate split."""

    def __init__(self, model: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self.model = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)

    @torch.inference_mode()
    def loss(self, sentence: str) -> float:
        ids = self.tokenizer(sentence, return_tensors="pt")["input_ids"]
        return float(self.model(ids, labels=ids).loss)

    def perplexities(self, words: Sequence[str]) -> Iterator[float]:
        for cut in range(1, len(words)):
            whole, left, right = (" ".join(part) for part in (words, words[:cut], words[cut:]))
            yield math.exp(self.loss(f"Using / to split the sentence {whole}. {left} / {right}"))

    def tree(self, words: Sequence[str]) -> Tree:
        if len(words) == 1:
            return words[0]
        cut = 1 + int(np.argmin(list(self.perplexities(words))))
        return self.tree(words[:cut]), self.tree(words[cut:])


@dataclass
class _Node:
    tree: Tree
    parent: "_Node | None"
    rows: list[int] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        return len(self.rows) == len(self.tree) - (self.parent is not None)


class PlainMatcher:
    """Algorithm 2, with one call to `encode` for each inner node, on a pool already encoded."""

    def __init__(
        self, pool: Pool, model: SentenceTransformer, vectors: NDArray[np.float32]
    ) -> None:
        self.pool, self.model, self.vectors = pool, model, vectors
        self.primitives = [set(primitives) for primitives in pool.primitives]

    def select(self, query: str, tree: Tree) -> list[Example]:
        nodes = [_Node((tree,) if isinstance(tree, str) else tree, None)]
        for node in nodes:
            if not isinstance(node.tree, str):
                nodes += [_Node(child, node) for child in node.tree]
        inner = [node for node in reversed(nodes) if not isinstance(node.tree, str)]
        similarity = {
            id(node): self.vectors @ self.model.encode(" ".join(leaves(node.tree)))
            for node in inner
        }

        used = {row for row, text in enumerate(self.pool.inputs) if text == query}
        for leaf in reversed(nodes):
            if isinstance(leaf.tree, str) and (host := leaf.parent):
                while host.is_full and host.parent:
                    host = host.parent
                word = leaf.tree.casefold()
                rows = [r for r, own in enumerate(self.primitives) if word in own and r not in used]
                rows = rows or [row for row in range(len(self.pool)) if row not in used]
                host.rows.append(rows[similarity[id(host)][rows].argmax()])
                used.add(host.rows[-1])
        return [self.pool.examples[row] for node in inner for row in node.rows]
