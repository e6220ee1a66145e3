"""What a benchmark says about the language of its answers.

A reply can be a megabyte of anything, so every pattern in a `Syntax` must take linear time.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

MAX_ANSWER_CHARACTERS = 10_000

Spans = Callable[[str], Iterator[re.Match[str]]]


class MalformedError(Exception):
    """A span that is not an answer in its syntax, or is past its limits."""


@dataclass(frozen=True)
class Syntax:
    """How to find an answer, loosely, and then how to parse it, strictly."""

    spans: Spans | None  # where answers start and how far they run; None if any text is an answer
    canonical: Callable[[str], Sequence[str]]  # a span's canonical tokens; raises MalformedError
    tokens: Callable[[str], Sequence[str]]  # as written, for partial credit if it is malformed
    string: re.Pattern[str] | None = None  # a quoted string in an answer, which may hold any text
    keeps_spaces: bool = False  # otherwise `spans` sees runs of spaces and blank lines collapsed
    fallback: "Syntax | None" = None  # for the items whose gold this syntax cannot parse
    is_literal: bool = False  # then quotes, dots and backslashes are the answer's, and no markup
    separators: Sequence[str] = ()  # canonical tokens between clauses whose order is free
    silence: str = ""  # what a text with no answer in it means, where an item offers tools
    version: int = 2  # the task version at which this scoring last changed

    def parse(self, text: str) -> tuple[str, ...]:
        """Give the canonical tokens of all of `text`, or none if it is not an answer."""
        try:
            return tuple(self.canonical(text)) if 0 < len(text) <= MAX_ANSWER_CHARACTERS else ()
        except MalformedError:
            return ()

    def opens(self, text: str) -> bool:
        """Tell whether a text starts as an answer does, well formed or not."""
        return self.spans is None or any(span.start() == 0 for span in self.spans(text))
