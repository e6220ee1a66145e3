"""The generic rules for what counts as a primitive."""

import functools
import re
import unicodedata
from collections.abc import Callable, Sequence

from mc2_tasks.core.errors import warn_once

PrimitiveRule = Callable[[str], Sequence[str]]

ARTICLES = frozenset({"a", "an", "the"})
POSSESSIVES = frozenset({"'s", "\N{RIGHT SINGLE QUOTATION MARK}s"})
# Several letters in a row of Thai, Lao, Burmese, Khmer, Japanese or Chinese.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{4}")


def find_primitives(text: str) -> list[str]:
    """The words of `text`, less articles and punctuation."""
    return [word for word in find_words(text) if fold(word) not in ARTICLES]


def find_characters(text: str) -> list[str]:
    """The characters of `text`, each with its accents, less spaces and punctuation."""
    characters: list[str] = []
    for char in unicodedata.normalize("NFC", text):
        kind = unicodedata.category(char)[0]
        if kind == "M" and characters:
            characters[-1] += char
        elif kind not in "PZC":
            characters.append(char)
    return characters


RULES: dict[str, PrimitiveRule] = {"words": find_primitives, "characters": find_characters}


def warn_if_unspaced(inputs: Sequence[str], rule: PrimitiveRule) -> None:
    """Warn of text without spaces, in which the rule for words finds a single primitive."""
    sample = inputs[:: 1 + len(inputs) // 1000]
    is_unspaced = (bool(_UNSPACED.search(text)) and text.count(" ") < 3 for text in sample)
    if rule is find_primitives and sum(is_unspaced) > len(sample) / 4:
        warn_once(
            "many inputs look like a language written without spaces, so that each is only one or "
            "two primitives. The option primitives=characters makes every character one."
        )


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
