"""Finds the answer in a reply, without a look at the gold.

A reply can be a megabyte of anything, so every pattern here and in a `Syntax` takes linear time.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

MAX_ANSWER_CHARACTERS = 10_000

_EMPHASIS = r"[*_]{0,3}"
_LINE_START = rf"^[ \t>#]{{0,8}}{_EMPHASIS}"
_FENCE = re.compile(
    r"(`{3,8}|~{3,8})(?:[ \t]?[\w+#-]{0,20}[ \t]{0,8}\n(?!\1))?(?P<code>.*?)(?:\1|\Z)", re.DOTALL
)
# What may stand before an answer that a reply starts with: marks, and a label of a word or two.
_MARKS = r"[\s*_`\"'\u2018\u201c#>$-]"
_LEAD_IN = re.compile(
    rf"(?:{_MARKS}{{0,20}}[A-Za-z]{{1,12}}(?: [A-Za-z]{{1,12}})?{_EMPHASIS}:)?{_MARKS}*"
)


@dataclass(frozen=True)
class Labels:
    """The words before an input and an output in the prompt, which replies tend to repeat."""

    input: str
    output: str


class MalformedError(Exception):
    """A span that is not an answer in its syntax, or is past its limits."""


@dataclass(frozen=True)
class Syntax:
    """What a benchmark says about the language of its answers."""

    # Loosely, where answers start and how far they run. It sees spaces and blank lines collapsed.
    # None for a syntax that allows any text, whose answer is the fenced block or the whole reply.
    spans: Callable[[str], Iterator[re.Match[str]]] | None
    # Strictly, a span's canonical tokens. Raises MalformedError.
    canonical: Callable[[str], Sequence[str]]
    # A span's plain tokens, for partial credit where it is malformed.
    tokens: Callable[[str], Sequence[str]]


class Answer(str):
    """The canonical reply: text to lm-eval's logs, tokens to the metrics."""

    tokens: tuple[str, ...]
    well_formed: bool

    @classmethod
    def of(cls, tokens: Sequence[str], *, well_formed: bool) -> "Answer":
        answer = cls(" ".join(tokens))
        answer.tokens, answer.well_formed = tuple(tokens), well_formed
        return answer


def read_answer(syntax: Syntax, reply: str | None, labels: Labels) -> Answer:
    text = visible_part(reply or "", labels)
    span = _find_span(text, syntax.spans) if syntax.spans else _block_or_whole(text, labels)
    if 0 < len(span) <= MAX_ANSWER_CHARACTERS:
        try:
            return Answer.of(syntax.canonical(span), well_formed=True)
        except MalformedError:
            pass
    return Answer.of(syntax.tokens(span[:MAX_ANSWER_CHARACTERS]), well_formed=False)


def visible_part(reply: str, labels: Labels) -> str:
    """The reply less its thinking, an echo of the query and the examples it goes on to make up."""
    text = reply.rpartition("</think>")[2].partition("<think>")[0].replace("\r\n", "\n").strip()
    input_line = re.compile(rf"{_LINE_START}{labels.input}{_EMPHASIS}:", re.MULTILINE)
    if input_line.match(text):
        output = re.search(_labelled(labels.output), text)
        text = text[output.end() :] if output else ""
    return input_line.split(text, maxsplit=1)[0].strip()


def _find_span(text: str, spans: Callable[[str], Iterator[re.Match[str]]]) -> str:
    """The answer that the text starts with, or else its last."""
    text = _FENCE.sub(r"`\g<code>`", text)
    text = re.sub(r" ?\n ?", "\n", re.sub(r"[^\S\n]+", " ", text))
    text = re.sub(r"\n{3,}", "\n\n", text)
    found = spans(text)
    answer = next(found, None)
    if answer and not _LEAD_IN.fullmatch(text, 0, answer.start()):
        for answer in found:  # noqa: B007
            pass
    return answer[0] if answer else ""


def _labelled(words: str) -> str:
    return rf"(?P<mark>{_EMPHASIS}){words}(?:(?P=mark):|:(?P=mark))"


def _block_or_whole(text: str, labels: Labels) -> str:
    declared = _labelled(f"(?:final )?(?:{labels.output}|answer)")
    if label := re.match(rf"(?:#{{1,6}} )?{declared}", text, re.IGNORECASE):
        text = text[label.end() :].lstrip()
    if blocks := list(_FENCE.finditer(text)):
        text = blocks[0 if blocks[0].start() == 0 else -1]["code"]
    return text.strip()
