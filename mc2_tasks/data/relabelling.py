"""Made-up words in place of a benchmark's symbols, so that no remembered text gives an answer."""

import functools
import itertools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import AnyExample, Example, Item, order_key
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.primitives import find_primitives, fold, split_punctuation
from mc2_tasks.data.benchmarks import titles_where
from mc2_tasks.data.benchmarks.benchmark import Renamable, Split

ROOM_FACTOR = 3  # a made-up word takes up to three times the tokens of a real one

_CONSONANTS, _VOWELS, _ENDINGS = "bdfgklmnprstvz", "aeiou", "bfgkpvz"  # such as `dakiv`
MADE_UP_WORD = re.compile(rf"\b(?:[{_CONSONANTS}][{_VOWELS}]){{2}}[{_ENDINGS}]\b", re.IGNORECASE)


class Vocabulary:
    """A split's symbols and input words, numbered, and the made-up words that it does not have."""

    def __init__(self, renamable: Renamable, examples: Sequence[Example]) -> None:
        self.renamable = renamable
        targets = {example.target for example in examples}
        self.symbols = sorted({*renamable.synonyms, *self.symbols_in(targets)})
        tokens = {token for example in examples for token in example.input.split()}
        words = sorted(map(fold, find_primitives(" ".join(tokens))))
        self.symbol_numbers = {symbol: number for number, symbol in enumerate(self.symbols)}
        self.word_numbers = dict(zip(dict.fromkeys(words), itertools.count(len(self.symbols))))

        taken = {*words, *map(fold, self.symbols)}
        letters = itertools.product(_CONSONANTS, _VOWELS, _CONSONANTS, _VOWELS, _ENDINGS)
        self.made_up = sorted(set(map("".join, letters)) - taken, key=order_key)
        self.made_up_numbers = {word: number for number, word in enumerate(self.made_up)}

        # Longest first, so that `rhode island` is kept whole. The other matches are input tokens.
        literals = sorted(
            _copied_literals(renamable, examples), key=lambda text: (-len(text), text)
        )
        kept = "|".join(map(re.escape, literals)) or "(?!)"
        self.input_token = re.compile(rf"(?P<literal>(?:{kept})(?!\w))|\S+")

    def key(self, symbol: str) -> str:
        """Give the spelling under which a symbol is numbered."""
        symbol = symbol.replace("\\", "")
        return fold(symbol) if self.renamable.ignores_case else symbol

    def symbols_in(self, targets: Iterable[str]) -> set[str]:
        """Collect the keys of the renamable symbols in these targets."""
        found = {symbol for target in targets for symbol in self.renamable.symbols.findall(target)}
        return set(map(self.key, found))


@dataclass(frozen=True)
class Renaming:
    """One item's mapping from symbols to made-up words: symbol n gets `offset + n * stride`."""

    vocabulary: Vocabulary
    offset: int
    stride: int
    renames_inputs: bool

    def __call__(self, example: AnyExample) -> AnyExample:
        """Rename an example's words, as this item's prompt shows them."""
        text = example.input
        if self.renames_inputs:
            text = self.vocabulary.input_token.sub(self._rename_token, text)
        return replace(example, input=text, target=self.swap(example.target))

    def swap(self, text: str) -> str:
        """Exchange each symbol with its made-up word, and the other way round.

        In a reply, that restores the answer, and makes any original symbol wrong.
        """
        return self.vocabulary.renamable.symbols.sub(lambda found: self._swap(found[0]), text)

    def is_taught(self, gold: str, demonstrations: Sequence[Example]) -> bool:
        """Whether the demonstrations show every renamed symbol of the gold."""
        symbols_in = self.vocabulary.symbols_in
        return symbols_in([gold]) <= symbols_in(
            demonstration.target for demonstration in demonstrations
        )

    def _swap(self, word: str) -> str:
        vocabulary = self.vocabulary
        number = vocabulary.symbol_numbers.get(vocabulary.key(word))
        if number is not None:
            return _in_case_of(word, self._made_up(number))
        place = vocabulary.made_up_numbers.get(word.lower())
        if place is not None:
            size = len(vocabulary.made_up)
            number = (place - self.offset) * pow(self.stride, -1, size) % size
            if number < len(vocabulary.symbols):
                symbol = vocabulary.symbols[number]
                if vocabulary.renamable.ignores_case:
                    return _in_case_of(word, symbol)
                if word == _in_case_of(symbol, word.lower()):
                    return symbol
        return word

    def _rename_token(self, token: re.Match[str]) -> str:
        before, word, after = split_punctuation(token[0])
        if token["literal"] or not find_primitives(word):
            return token[0]
        # `mc2 explain` may be given a word that the split lacks.
        unknown = -1 - int(digest(fold(word)), 16) % (len(self.vocabulary.made_up) // 2)
        number = self.vocabulary.word_numbers.get(fold(word), unknown)
        return before + _in_case_of(word, self._made_up(number)) + after

    def _made_up(self, number: int) -> str:
        words = self.vocabulary.made_up
        return words[(self.offset + number * self.stride) % len(words)]


class Relabelling:
    """Gives each item of a split its own renaming, whatever method chose its demonstrations."""

    def __init__(self, split: Split, kind: str, seed: int) -> None:
        if split.benchmark.renamable is None:
            raise UserError(
                f"{split.name} cannot be relabelled: it does not declare which of its symbols "
                f"carry meaning. These do: {titles_where(lambda b: b.renamable)}."
            )
        self._split, self._renamable = split, split.benchmark.renamable
        self._kind, self._seed = kind, seed

    def describe(self) -> dict[str, str]:
        """Its fields in a signature."""
        return {"relabel": self._kind, "relabel_seed": str(self._seed)}

    def of(self, item: Item) -> Renaming:
        """Make the item's renaming, which depends only on the seed and the item's id."""
        size = len(self._vocabulary.made_up)
        draw, offset = divmod(int(digest(self._seed, item.id), 16), size)
        stride = next(
            number for number in itertools.count(draw % size) if math.gcd(number, size) == 1
        )
        return Renaming(self._vocabulary, offset, stride, self._kind == "both")

    @functools.cached_property
    def _vocabulary(self) -> Vocabulary:
        examples = [*self._split.pool().examples, *self._split.test_examples()]
        return Vocabulary(self._renamable, examples)


def _copied_literals(renamable: Renamable, examples: Sequence[Example]) -> set[str]:
    if renamable.literals is None:
        return set()
    return {
        literal
        for example in examples
        for literal in renamable.literals.findall(example.target)
        if f" {literal} " in f" {example.input.rstrip('?')} "
    }


def _in_case_of(model: str, word: str) -> str:
    if model.isupper() and len(model) > 1:
        return word.upper()
    return word.capitalize() if model[0].isupper() else word
