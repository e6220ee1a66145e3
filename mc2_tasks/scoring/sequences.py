"""Answers that are sequences of symbols in capitals, in which `(LEFT WALK) * 2` is a repetition."""

import re
from collections.abc import Iterator, Mapping, Sequence

from mc2_tasks.scoring.syntax import MalformedError, Syntax

MAX_SYMBOLS = 1000  # several times the longest gold

_WORD = r"[A-Z][A-Z0-9]+(?:_[A-Z0-9]+)*(?![^\W_]|_[^\W_]|:)|[A-Z](?:_[A-Z0-9]+)+"
_OPEN = r"[(\[](?!\s?(?:[^\W_A-Z]|[A-Z](?![A-Z_])))"  # but not of a remark in prose
# What stands between the symbols of a list. Such a list is one answer, though a malformed one.
_BETWEEN = r"(?:[ ,;+&|/>\u2192`*\"'-]|and |then ){1,12}|[,;]?\n(?:[-*]|\d\d?[.)]) [`*]{0,2}|[,;]\n"
_COUNT = re.compile(r"[1-9]\d?\d?")
_TOKEN = re.compile(r"\w+|\S")


class Sequences:
    """`synonyms` are other names of the symbols, each made of `prefix` and the symbol."""

    def __init__(
        self, symbols: Sequence[str], synonyms: Mapping[str, str] | None = None, prefix: str = ""
    ) -> None:
        self._symbols, self._synonyms = symbols, synonyms or {}
        symbol = rf"{prefix}(?:{'|'.join(symbols)})(?![^\W_])"
        steps = (
            rf"\s*(?:{_WORD}|{_OPEN}|[)\]])",
            rf"(?:{_BETWEEN})(?=\(?{symbol})|\. (?=\(?{symbol}(?! [a-z]))| (?:twice|thrice)\b",
            r"(?:\s*\s[*\u00d7]\s*|[*\u00d7] ?|\*\*| x ?| )\d+(?:\.\d+)?",  # a try at a multiplier
            r" \*+(?![*\w])|(?<=\))\*(?!\*)",  # one that lacks its number
        )
        start = rf"(?<![^\W_])(?<![^\W_]_)(?:{_WORD}|\d+ ?\* ?(?=[(A-Z]))|{_OPEN}"
        self._run = re.compile(rf"(?:{start})(?:{'|'.join(steps)})*")
        self._has_symbol = re.compile(rf"\b{symbol}")
        self.syntax = Syntax(self._spans, self.expand, self._tokens)

    def _spans(self, text: str) -> Iterator[re.Match[str]]:
        return (run for run in self._run.finditer(text) if self._has_symbol.search(run[0]))

    def _tokens(self, answer: str) -> list[str]:
        return [self._synonyms.get(token, token) for token in _TOKEN.findall(answer)]

    def expand(self, answer: str) -> list[str]:
        """List the symbols, with every repetition written out."""
        symbols: list[str] = []
        open_groups: list[int] = []
        unit: int | None = None  # where the symbols that a multiplier would repeat start
        tokens = iter(self._tokens(answer))
        for token in tokens:
            if token in self._symbols:
                unit = len(symbols)
                symbols.append(token)
            elif token == "(":
                unit = None
                open_groups.append(len(symbols))
            elif token == ")" and open_groups and open_groups[-1] < len(symbols):
                unit = open_groups.pop()
            elif token == "*" and unit is not None and _COUNT.fullmatch(n := next(tokens, "")):
                symbols[unit:] *= int(n)
            else:
                raise MalformedError
            if len(symbols) > MAX_SYMBOLS:
                raise MalformedError
        if open_groups:
            raise MalformedError
        return symbols
