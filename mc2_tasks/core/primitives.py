"""The generic rule for what counts as a primitive."""

import functools
import unicodedata
from collections.abc import Callable, Sequence

PrimitiveRule = Callable[[str], Sequence[str]]

ARTICLES = frozenset({"a", "an", "the"})
POSSESSIVES = frozenset({"'s", "\N{RIGHT SINGLE QUOTATION MARK}s"})


def find_primitives(text: str) -> list[str]:
    """The words of `text`, less articles and punctuation."""
    return [word for word in find_words(text) if fold(word) not in ARTICLES]


def find_words(text: str) -> list[str]:
    """The words of `text` in their own case, less the punctuation round them."""
    return [word for token in text.split() if (word := split_punctuation(token)[1])]


@functools.lru_cache(maxsize=1 << 16)
def split_punctuation(token: str) -> tuple[str, str, str]:
    """A token's leading punctuation, its word and its trailing punctuation."""
    marks = "".join({char for char in token if unicodedata.category(char).startswith("P")})
    head = token.rstrip(marks)
    word = head if head.casefold() in POSSESSIVES else head.lstrip(marks)
    return head.removesuffix(word), word, token.removeprefix(head)


@functools.lru_cache(maxsize=1 << 16)
def fold(primitive: str) -> str:
    """The form in which primitives are compared."""
    return unicodedata.normalize("NFC", primitive.casefold())


def collapse_whitespace(text: str) -> str:
    """With single spaces between words, and none at the ends."""
    return " ".join(text.split())
