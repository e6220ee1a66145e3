"""Hides the strings inside an answer while a reply is searched for markup.

In `{"log": "Output: [1]"}` the label is part of a value, and so is a fence or a mark of thinking.
"""

import re
from collections import deque
from dataclasses import dataclass

from mc2_tasks.scoring.syntax import Syntax

MAX_ANSWERS = 50  # only so many of the last are parsed, which keeps the time linear

_MARKUP = re.compile(r"[:`~\\<>\[\]{}*$◁\n]|answer|assistantfinal", re.IGNORECASE)
# A word, so that every syntax takes it for a plain string's content.
_STAND_IN = re.compile(r"mc2string(\d+)x")


@dataclass(frozen=True)
class Shielded:
    """A reply in which some strings' contents have been replaced with stand-ins."""

    text: str
    contents: tuple[str, ...] = ()

    def restore(self, part: str) -> str:
        """Put the contents back into a part of `text`."""
        return (
            _STAND_IN.sub(lambda word: self.contents[int(word[1])], part) if self.contents else part
        )


def shield(reply: str, syntax: Syntax) -> Shielded:
    """Replace each string that holds markup, in each of the reply's answers that parses.

    In a draft that does not parse, a quote may never close, and so would hide real markup.
    """
    if not (syntax.spans and syntax.string) or _STAND_IN.search(reply):
        return Shielded(reply)
    if not (syntax.string.search(reply) and _MARKUP.search(reply)):  # as in most replies
        return Shielded(reply)
    pieces: list[str] = []
    contents: list[str] = []
    done = 0
    for span in deque(syntax.spans(reply), maxlen=MAX_ANSWERS):
        strings = syntax.string.finditer(reply, *span.span())
        marked = [string for string in strings if _MARKUP.search(string[0][1:-1])]
        for string in marked if marked and syntax.parse(span[0]) else ():
            pieces += [reply[done : string.start() + 1], f"mc2string{len(contents)}x"]
            contents.append(string[0][1:-1])
            done = string.end() - 1
    return Shielded("".join([*pieces, reply[done:]]), tuple(contents))
