"""Chunking by constituency parse, the paper's main setting."""

import functools
import json
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from mc2_tasks.core.cache import Cache
from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.primitives import fold, split_punctuation
from mc2_tasks.core.progress import progress_bar
from mc2_tasks.core.query import Query
from mc2_tasks.core.tree import Nested, Tree, tidy
from mc2_tasks.selection.chunkers.parser_model import Span
from mc2_tasks.selection.models.model import HelperModel

if TYPE_CHECKING:
    from mc2_tasks.selection.chunkers.benepar_adapter import ConstituencyParser

BATCH_SENTENCES = 16


class BeneparChunker:
    """Turns each input's constituency parse into a tree of its primitives."""

    def __init__(self, model: HelperModel) -> None:
        self.model = model

    def __call__(self, queries: Sequence[Query]) -> list[Tree]:
        texts = sorted({query.text for query in queries}, key=lambda text: (len(text), text))
        parsed = Cache("parses", self.model.cache_key).fetch(texts, self._parse)
        return [
            tree_of_primitives(query, [tuple(span) for span in json.loads(parsed[query.text])])
            for query in queries
        ]

    def release(self) -> None:
        vars(self).pop("_parser", None)

    @functools.cached_property
    def _parser(self) -> "ConstituencyParser":
        try:
            from mc2_tasks.selection.chunkers.benepar_adapter import ConstituencyParser
        except ModuleNotFoundError as error:
            raise UserError(
                f"chunker=benepar needs the benepar extra ({error}). In your clone of mc2-tasks, "
                'run: pip install ".[benepar]"'
            ) from None
        return ConstituencyParser(self.model)

    def _parse(self, texts: list[str]) -> Iterator[dict[str, bytes]]:
        size = BATCH_SENTENCES if self.model.has_small_noise else 1
        with progress_bar("Parsing", len(texts), "input") as bar:
            for start in range(0, len(texts), size):
                batch = texts[start : start + size]
                parses = self._parser.brackets([tokenize(text) for text in batch])
                yield dict(
                    zip(batch, (json.dumps(parse).encode() for parse in parses), strict=True)
                )
                bar.update(len(batch))


def tokenize(text: str) -> list[tuple[str, bool]]:
    """Words and punctuation marks, each with whether a space follows it."""
    tokens = []
    for token in text.split():
        before, word, after = split_punctuation(token)
        parts = [part for part in (*before, word, *after) if part]
        tokens += [(part, position == len(parts)) for position, part in enumerate(parts, 1)]
    return [*tokens[:-1], (tokens[-1][0], False)]


def tree_of_primitives(query: Query, brackets: Collection[Span]) -> Tree:
    """Prune a parse to the primitives. One of several words stands where its first word did."""
    words = [word for word, _ in tokenize(query.text)]
    primitive_at = dict(zip(_first_words(query, words), query.primitives, strict=True))
    open_nodes: list[list[Nested]] = [[]]
    for position in range(len(words)):
        open_nodes += [[] for start, _ in brackets if start == position]
        if position in primitive_at:
            open_nodes[-1].append(primitive_at[position])
        for _ in range(sum(end == position + 1 for _, end in brackets)):
            closed = open_nodes.pop()
            open_nodes[-1].append(closed)
    return tidy(open_nodes[0])


def _first_words(query: Query, words: list[str]) -> Iterator[int]:
    folded, position = [fold(word) for word in words], 0
    for primitive in query.primitives:
        for index, (word, _) in enumerate(tokenize(primitive)):
            if fold(word) not in folded[position:]:
                raise UserError(
                    f"chunker=benepar needs primitives that are words of the input, in order, but "
                    f"{primitive!r} is not in {excerpt(query.text)}."
                )
            position = folded.index(fold(word), position) + 1
            if index == 0:
                yield position - 1
