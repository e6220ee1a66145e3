"""The local structures of a pool's targets, which `forecast` predicts and covers.

A structure is a few tokens of a target: adjacent ones, or where it has brackets a parent with its
child or two siblings. Each is taken as written, and again with copied words blanked out.
"""

import copy
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mc2_tasks.core.examples import Example
from mc2_tasks.core.pool import Mask, Pool
from mc2_tasks.selection.methods.postings import MIXER, Hashes, Postings, hash_wholes, mix, splice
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
    places: Sequence[Ids]


class StructureIndex:
    """For each structure, the examples of a pool whose targets have it."""

    def __init__(self, pool: Pool) -> None:
        ids = defaultdict[str, int](itertools.count(2).__next__, {"": 0, " ": 1})
        self._take(pool, _Stream.of(pool.examples, ids), list(ids))

    def on(self, pool: Pool) -> "StructureIndex":
        """Index a later pool. Only its new targets are read, but all are hashed again.

        Tokens are numbered by their first occurrence, which any change can move, and a few
        structures share a hash under one numbering and not under another.
        """
        kept = pool.positions_in(self.pool)
        ids = defaultdict[str, int](itertools.count(len(self._ids)).__next__, self._ids)
        added = _Stream.of([pool.examples[at] for at in np.flatnonzero(kept < 0)], ids)
        stream, firsts = self._stream.spliced(kept, added), np.zeros(len(ids), np.int64)
        np.maximum.at(firsts, stream.tokens, np.arange(len(stream.tokens), 0, -1))
        order = np.append([0, 1], 2 + np.argsort(-firsts[2:])[: np.count_nonzero(firsts[2:])])
        numbers, spelt, index = np.zeros(len(ids), np.int64), list(ids), copy.copy(self)
        numbers[order] = np.arange(len(order))
        stream = replace(stream, tokens=numbers[stream.tokens])
        index._take(pool, stream, [spelt[token] for token in order.tolist()])
        return index

    def _take(self, pool: Pool, stream: "_Stream", spelt: list[str]) -> None:
        self.pool, self._stream, self._names = pool, stream, [EDGE, BLANK, *spelt[2:]]
        self._ids = dict(zip(spelt, itertools.count()))
        holders = np.bincount(stream.tokens[stream.is_first], minlength=len(spelt))
        self._is_syntax = holders >= SYNTAX_SHARE * len(pool)
        views = self._views(stream)
        found = ((hashes, stream.positions[k.places[0]]) for k, hashes in _hashed(stream, views))
        whole = hash_wholes(views[True], stream.positions)
        self.postings = Postings(itertools.chain([whole], found), len(pool))

    def names(self, positions: Sequence[int], structures: Ids) -> dict[int, str]:
        """Each of `structures` as text, as found in the examples at `positions`."""
        stream = _Stream.of([self.pool.examples[position] for position in positions], self._ids)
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


@dataclass(frozen=True)
class _Stream:
    """Some examples' targets as one run of token ids, each between two edges."""

    tokens: Ids
    is_copied: Mask
    is_first: Mask  # of its kind in its target
    # How far back a word's parent is, and its elder sibling. 0 if it has none.
    to_parent: Ids
    to_sibling: Ids
    sizes: Ids  # of the targets

    @classmethod
    def of(cls, examples: Sequence[Example], ids: dict[str, int]) -> "_Stream":
        columns: list[list[int]] = [[], [], [], [], [], []]
        tokens, copied, firsts, to_parent, to_sibling, sizes = columns
        for example in examples:
            target = ["", *_TOKEN.findall(example.target), ""]
            stems = {word[:STEM_LETTERS] for word in re.findall(r"\w+", example.input.casefold())}
            parents, siblings, seen = *_links(target), dict[str, int]()
            tokens += map(ids.__getitem__, target)
            copied += [token[:STEM_LETTERS].casefold() in stems for token in target]
            firsts += [seen.setdefault(token, at) == at for at, token in enumerate(target)]
            to_parent += parents
            to_sibling += siblings
            sizes.append(len(target))
        kinds = (np.int64, bool, bool, np.int32, np.int32, np.int64)
        return cls(*map(np.array, columns, kinds))

    @functools.cached_property
    def positions(self) -> Ids:
        """Each token's example."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def spliced(self, kept: Ids, added: "_Stream") -> "_Stream":
        """Take the targets at `kept`, and for each -1 the next of `added`."""
        places, sizes = splice(self.sizes, kept, added.sizes)
        names = ("tokens", "is_copied", "is_first", "to_parent", "to_sibling")
        joined = (np.append(getattr(self, name), getattr(added, name))[places] for name in names)
        return replace(self, **dict(zip(names, joined, strict=True)), sizes=sizes)

    def kinds(self) -> Iterator[_Kind]:
        """Each kind of structure, with all its occurrences."""
        for is_blanked, sizes in ((False, WRITTEN_RUNS), (True, BLANKED_RUNS)):
            for size in sizes:
                ends = self.positions[size - 1 :]
                starts = np.flatnonzero(self.positions[: len(ends)] == ends)
                yield _Kind(is_blanked, " ", [starts + offset for offset in range(size)])
        for joiner, distances in ((" > ", self.to_parent), (" ~ ", self.to_sibling)):
            words = np.flatnonzero(distances)
            yield _Kind(False, joiner, [words - distances[words], words])


def _links(target: Sequence[str]) -> tuple[list[int], list[int]]:
    """Link each word directly inside a bracket to the word before the bracket, and to its elder."""
    to_parent, to_sibling = [0] * len(target), [0] * len(target)
    brackets: list[list[int]] = []  # for each open one its parent, or -1, and the words in it
    for place, token in enumerate(target):
        if token in ("(", "["):
            brackets.append([place - 1 if target[place - 1][:1].isalnum() else -1])
        elif brackets and token in (")", "]"):
            brackets.pop()
        elif brackets and token[:1].isalnum():
            family = brackets[-1]
            to_parent[place] = place - family[0] if family[0] >= 0 else 0
            to_sibling[place] = place - family[-1] if len(family) > 1 else 0
            family.append(place)
    return to_parent, to_sibling


def _hashed(stream: _Stream, views: tuple[Hashes, Hashes]) -> Iterator[tuple[_Kind, Hashes]]:
    for salt, kind in enumerate(stream.kinds()):
        hashes = np.full(len(kind.places[0]), MIXER + np.uint64(salt))
        for row in kind.places:
            hashes = mix(hashes, views[kind.is_blanked][row])
        yield kind, hashes
