"""The generic rules for what counts as a primitive."""

import functools
import unicodedata
from collections.abc import Callable, Sequence

import regex

PrimitiveRule = Callable[[str], Sequence[str]]

ARTICLES = frozenset({"a", "an", "the"})
POSSESSIVES = frozenset({"'s", "\N{RIGHT SINGLE QUOTATION MARK}s"})
# The scripts that put no spaces between words. The long vowel mark belongs to two of them.
_SCRIPTS = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
_UNSPACED = "".join(rf"\p{{{script}}}" for script in _SCRIPTS) + "\u30fc"
_UNSPACED_CHARACTER = regex.compile(rf"([{_UNSPACED}]\p{{M}}*)")
_OTHER_SCRIPT = regex.compile(r"(?:[^\P{L}\p{Latin}\p{Common}]\p{M}*){2}")


def find_primitives(text: str) -> list[str]:
    """List the words of `text`, less articles and punctuation."""
    return [word for word in find_words(text) if fold(word) not in ARTICLES]


def find_characters(text: str) -> list[str]:
    """List the characters of `text`, each with its accents, less spaces and punctuation."""
    characters: list[str] = []
    for char in unicodedata.normalize("NFC", text):
        kind = unicodedata.category(char)[0]
        if kind == "M" and characters:
            characters[-1] += char
        elif kind not in "PZC":
            characters.append(char)
    return characters


def find_words_or_characters(text: str) -> list[str]:
    """Find the primitives of any text: its words, and characters in scripts without spaces."""
    return find_primitives(spaced(text))


RULES: dict[str, PrimitiveRule] = {
    "auto": find_words_or_characters,
    "words": find_primitives,
    "characters": find_characters,
}


def scan_primitives(text: str) -> list[str]:
    """Find SCAN's primitives, in which `opposite` or `around` makes one with its direction."""
    primitives: list[str] = []
    for word in find_primitives(text):
        previous = fold(primitives[-1]) if primitives else ""
        if previous in ("opposite", "around") and fold(word) in ("left", "right"):
            primitives[-1] += f" {word}"
        else:
            primitives.append(word)
    return primitives


def spaced(text: str) -> str:
    """Put spaces round each character of a script that is written without them."""
    if text.isascii() or not _UNSPACED_CHARACTER.search(text):
        return text
    return _UNSPACED_CHARACTER.sub(r" \1 ", unicodedata.normalize("NFC", text))


def twin_key(text: str) -> str:
    """Give what *twins* share: inputs that are equal but for case, punctuation and articles."""
    return " ".join(map(fold, find_words_or_characters(text))) or text


def is_in_another_script(texts: Sequence[str]) -> bool:
    """Tell whether over a quarter of these texts have a word in a script other than Latin."""
    sample = texts[:: 1 + len(texts) // 1000]
    return 4 * sum(
        not text.isascii() and bool(_OTHER_SCRIPT.search(text)) for text in sample
    ) > len(sample)


def find_words(text: str) -> list[str]:
    """List the words of `text` in their own case, less the punctuation round them."""
    return [word for token in text.split() if (word := split_punctuation(token)[1])]


@functools.lru_cache(maxsize=1 << 16)
def split_punctuation(token: str) -> tuple[str, str, str]:
    """Split a token into its leading punctuation, its word and its trailing punctuation."""
    marks = "".join({char for char in token if unicodedata.category(char).startswith("P")})
    head = token.rstrip(marks)
    word = head if head.casefold() in POSSESSIVES else head.lstrip(marks)
    return head.removesuffix(word), word, token.removeprefix(head)


@functools.lru_cache(maxsize=1 << 16)
def fold(primitive: str) -> str:
    """Convert a primitive to the form in which primitives are compared."""
    return unicodedata.normalize("NFC", primitive.casefold())


def collapse_whitespace(text: str) -> str:
    """With single spaces between words, and none at the ends."""
    return " ".join(text.split())
