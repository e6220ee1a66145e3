"""The local structures of a pool's targets, which `forecast` predicts and covers.

A structure is a few tokens of a target: adjacent ones, or where it has brackets a parent with its
child or two siblings. Each is taken as written, and again with copied words blanked out.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mc2_tasks.core.examples import Example
from mc2_tasks.core.pool import Pool
from mc2_tasks.selection.methods.postings import MIXER, Hashes, Postings, hash_wholes, mix
from mc2_tasks.selection.methods.word_classes import Ids

EDGE, BLANK = "|", "_"
# A token counts as copied if it starts like a word of its input, and few targets have it.
STEM_LETTERS, SYNTAX_SHARE = 3, 0.05
WRITTEN_RUNS, BLANKED_RUNS = (1, 2, 3, 4), (3, 5, 8)

_TOKEN = re.compile(r"\w+|\S")


@dataclass(frozen=True)
class _Kind:
    """Structures of one shape. Row i of `places` has the i-th token of each."""

    is_blanked: bool
    joiner: str
    places: Sequence[Ids] | Ids


class StructureIndex:
    """For each structure, the examples of a pool whose targets have it."""

    def __init__(self, pool: Pool) -> None:
        self._examples = pool.examples
        ids = defaultdict[str, int](itertools.count(2).__next__, {"": 0, " ": 1})
        stream = _Stream(pool.examples, ids)
        self._ids, self._names = dict(ids), [EDGE, BLANK, *list(ids)[2:]]
        holders = np.unique(stream.positions * len(self._ids) + stream.tokens) % len(self._ids)
        self._is_syntax = np.bincount(holders, minlength=len(self._ids)) >= SYNTAX_SHARE * len(pool)
        views = self._views(stream)
        found = ((hashes, stream.positions[k.places[0]]) for k, hashes in _hashed(stream, views))
        whole = hash_wholes(views[True], stream.positions)
        self.postings = Postings(itertools.chain([whole], found), len(pool))

    def names(self, positions: Sequence[int], structures: Ids) -> dict[int, str]:
        """Each of `structures` as text, as found in the examples at `positions`."""
        stream = _Stream([self._examples[position] for position in positions], self._ids)
        views = self._views(stream)
        kinds, hashes = zip(*_hashed(stream, views), strict=True)
        ends = np.cumsum(list(map(len, hashes)))
        places = self.postings.locate(structures, np.concatenate(hashes))
        names = {}
        for structure, place in zip(structures.tolist(), places.tolist(), strict=True):
            if place < 0:
                names[structure] = "the shape of the whole target"
                continue
            kind = kinds[number := int(ends.searchsorted(place, "right"))]
            tokens = (views[kind.is_blanked][row[place - ends[number]]] for row in kind.places)
            names[structure] = kind.joiner.join(self._names[token] for token in tokens)
        return names

    def _views(self, stream: "_Stream") -> tuple[Hashes, Hashes]:
        is_blank = stream.is_copied & ~self._is_syntax[stream.tokens]
        return stream.tokens.astype("u8"), np.where(is_blank, 1, stream.tokens).astype("u8")


class _Stream:
    """Some examples' targets as one run of token ids, each between two edges."""

    def __init__(self, examples: Sequence[Example], ids: dict[str, int]) -> None:
        tokens: list[int] = []
        copied, sizes = [], []
        self.families: list[tuple[int, int]] = []  # the places of a parent and of its child
        self.siblings: list[tuple[int, int]] = []
        for example in examples:
            target = ["", *_TOKEN.findall(example.target), ""]
            stems = {word[:STEM_LETTERS] for word in re.findall(r"\w+", example.input.casefold())}
            self._link(target, len(tokens))
            tokens += map(ids.__getitem__, target)
            copied += [token[:STEM_LETTERS].casefold() in stems for token in target]
            sizes.append(len(target))
        self.tokens, self.is_copied = np.array(tokens), np.array(copied)
        self.positions = np.repeat(np.arange(len(examples)), sizes)

    def _link(self, target: Sequence[str], start: int) -> None:
        """Link each word before a bracket, as parent, to the words directly inside it."""
        brackets: list[list[int]] = []  # for each open one its parent, or -1, and the words in it
        for place, token in enumerate(target, start):
            if token in ("(", "["):
                brackets.append([place - 1 if target[place - start - 1][:1].isalnum() else -1])
            elif brackets and token in (")", "]"):
                brackets.pop()
            elif brackets and token[:1].isalnum():
                family = brackets[-1]
                self.families += [(family[0], place)] if family[0] >= 0 else []
                self.siblings += [(family[-1], place)] if len(family) > 1 else []
                family.append(place)

    def kinds(self) -> Iterator[_Kind]:
        """Each kind of structure, with all its occurrences."""
        for is_blanked, sizes in ((False, WRITTEN_RUNS), (True, BLANKED_RUNS)):
            for size in sizes:
                ends = self.positions[size - 1 :]
                starts = np.flatnonzero(self.positions[: len(ends)] == ends)
                yield _Kind(is_blanked, " ", [starts + offset for offset in range(size)])
        for joiner, pairs in ((" > ", self.families), (" ~ ", self.siblings)):
            yield _Kind(False, joiner, np.array(pairs, int).reshape(-1, 2).T)


def _hashed(stream: _Stream, views: tuple[Hashes, Hashes]) -> Iterator[tuple[_Kind, Hashes]]:
    for salt, kind in enumerate(stream.kinds()):
        hashes = np.full(len(kind.places[0]), MIXER + np.uint64(salt))
        for row in kind.places:
            hashes = mix(hashes, views[kind.is_blanked][row])
        yield kind, hashes
