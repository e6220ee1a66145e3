"""GECA (Andreas, 2020): fragments that share one context are swapped in their other contexts.

A fragment is one or two spans of an example's tokens, and its template is the example with every
occurrence of them made a slot. Each token is coded as one character, so that all these are strings.
"""

import bisect
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example
from mc2_tasks.data.augment.swaps import Swaps

Fragment = tuple[str, ...]

MAX_OCCURRENCES = 50  # of a span, where spans may be several tokens long
MAX_TOKENS, MAX_FRAGMENTS, MAX_PAIRS = 1_000_000, 4_000_000, 4_000_000
MAX_TEMPLATE_TOKENS = 3_000_000_000  # which bounds the time

_TOKEN = re.compile(r"\w+|\S")
_JOIN, _SLOTS, _FIRST_CODE = "\0", "\1\2", 0x10000


class _Corpus:
    """The examples in code, each with its spans in the order in which they first occur."""

    def __init__(self, examples: Sequence[Example], span_tokens: int) -> None:
        words = sum(
            len(example.input.split()) + len(example.target.split()) for example in examples
        )
        _require(words, MAX_TOKENS, "words")
        self.examples = examples
        codes = defaultdict[str, int](itertools.count(_FIRST_CODE).__next__)
        self.coded = [
            _JOIN.join(
                "".join(chr(codes[token]) for token in _TOKEN.findall(side))
                for side in (example.input, example.target)
            )
            for example in examples
        ]
        found = [list(_spans(coded, span_tokens)) for coded in self.coded]
        counts = Counter(itertools.chain.from_iterable(found))
        self.spans = [
            [
                span
                for span in dict.fromkeys(own)
                if span_tokens == 1 or counts[span] <= MAX_OCCURRENCES
            ]
            for own in found
        ]
        fragments = sum(len(own) * (len(own) + 1) // 2 for own in self.spans)
        _require(fragments, MAX_FRAGMENTS, "fragments")
        sizes = (len(a) ** 2 * len(b) // 2 for a, b in zip(self.spans, self.coded, strict=True))
        _require(sum(sizes), MAX_TEMPLATE_TOKENS, "tokens in the fragments' templates")
        self.holders: dict[str, list[int]] = defaultdict(list)
        for position, own in enumerate(self.spans):
            for span in own:
                self.holders[span].append(position)

    def exchanged(self, position: int, old: Fragment, new: Fragment) -> Example:
        """Replace each span of `old` in the example, keeping the spacing round it."""
        texts, sides = dict(zip(old, map(self._text_of, new), strict=True)), []
        for text, coded in self._sides(position):
            tokens = list(_TOKEN.finditer(text))
            for found in reversed(list(re.finditer("|".join(old), coded))):
                start, end = tokens[found.start()].start(), tokens[found.end() - 1].end()
                text = text[:start] + texts[found[0]] + text[end:]
            sides.append(text)
        return replace(self.examples[position], input=sides[0], target=sides[1])

    def _sides(self, position: int) -> Iterator[tuple[str, str]]:
        """Give the example's input and then its target, each as text and in code."""
        example = self.examples[position]
        return zip((example.input, example.target), self.coded[position].split(_JOIN), strict=True)

    def _text_of(self, span: str) -> str:
        text, coded = next(side for side in self._sides(self.holders[span][0]) if span in side[1])
        tokens, at = list(_TOKEN.finditer(text)), coded.index(span)
        return text[tokens[at].start() : tokens[at + len(span) - 1].end()]


def geca_swaps(examples: Sequence[Example], span_tokens: int) -> Swaps:
    """All swaps. A swap gives an example only if both its input and its target are new."""
    corpus = _Corpus(examples, span_tokens)
    blocks = []
    for old, partners in sorted(_partners(corpus).items()):
        hosts = sorted(set.intersection(*(set(corpus.holders[span]) for span in old)))
        blocks.append((old, sorted(partners), hosts))
    firsts = [0, *itertools.accumulate(len(partners) * len(hosts) for _, partners, hosts in blocks)]
    seen = [{coded.split(_JOIN)[side] for coded in corpus.coded} for side in (0, 1)]

    def make(number: int) -> Example | None:
        at = bisect.bisect_right(firsts, number) - 1
        old, partners, hosts = blocks[at]
        host, partner = divmod(number - firsts[at], len(partners))
        coded = _template(corpus.coded[hosts[host]], old)
        for slot, span in zip(_SLOTS, partners[partner], strict=False):
            coded = coded.replace(slot, span)
        if any(side in known for side, known in zip(coded.split(_JOIN), seen, strict=True)):
            return None
        return corpus.exchanged(hosts[host], old, partners[partner])

    return Swaps(firsts[-1], make)


def _partners(corpus: _Corpus) -> dict[Fragment, set[Fragment]]:
    """For each fragment, the other fragments that share one of its templates."""
    # A template is as long as its example, so only its hash is kept.
    templates = (_template(coded, fragment) for coded, fragment in _fragments(corpus))
    hashes = np.fromiter(map(hash, templates), np.int64)
    _, numbers, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    is_shared = counts[numbers] > 1
    fillers: dict[int, list[Fragment]] = defaultdict(list)
    shared = itertools.compress(_fragments(corpus), is_shared)
    for number, (_, fragment) in zip(numbers[is_shared].tolist(), shared, strict=True):
        fillers[number].append(fragment)
    groups = set(map(frozenset, fillers.values()))
    _require(
        sum(len(group) ** 2 for group in groups), MAX_PAIRS, "pairs of interchangeable fragments"
    )

    partners = defaultdict(set)
    for group in groups:
        for example, other in itertools.permutations(group, 2):
            partners[example].add(other)
    return partners


def _fragments(corpus: _Corpus) -> Iterator[tuple[str, Fragment]]:
    """Each fragment of each example, after that example in code."""
    for coded, spans in zip(corpus.coded, corpus.spans, strict=True):
        yield from ((coded, (span,)) for span in spans)
        for first, span in enumerate(spans, 1):
            is_apart = set(span).isdisjoint
            yield from ((coded, (span, other)) for other in spans[first:] if is_apart(other))


def _spans(coded: str, longest: int) -> Iterator[str]:
    for side in coded.split(_JOIN):
        for start in range(len(side)):
            for end in range(start + 1, min(start + longest, len(side)) + 1):
                yield side[start:end]


def _template(coded: str, fragment: Fragment) -> str:
    for slot, span in zip(_SLOTS, fragment, strict=False):
        coded = coded.replace(span, slot)
    return coded


def _require(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise UserError(
            f"this training set is too large for GECA: {size:,} {unit}; the limit is {limit:,}."
        )
