"""Finds balanced brackets in a reply, in linear time."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mc2_tasks.scoring.prose import is_prose

MAX_DEPTH = 100
STRING = r'"(?:[^"\\\n]|\\.)*"?'  # one that is not closed ends with its line

ANY_TEXT = re.compile(r".*", re.DOTALL)
_STRAY_CLOSERS = re.compile(r"(?:[ \t]{0,8}[)\]}])*")
_BETWEEN = re.compile(
    r"\s{0,8}</tool_call>\s{0,8}<tool_call>\s{0,8}"
    r"|\s{0,40}(?P<joiner>(?:[,;&+|]{1,2}\s{0,40})?(?:(?:and then|and|or|then)\s{1,40})?)"
)
# The rest of an object that has lost its braces, on either side of one of its values.
_KEY_BEFORE = re.compile(r'"[^"\n]{0,80}"\s{0,8}:\s{0,8}\Z')
_KEY_AFTER = re.compile(r'\s{0,8},\s{0,40}"[^"\n]{0,80}"\s{0,8}:[^\n]*')


@dataclass(frozen=True)
class Nesting:
    """How a language's answers start, and how far they run."""

    opening: re.Pattern[str]
    # For an answer's first character, what matches its brackets and any strings that hide some.
    marks: Callable[[str], re.Pattern[str]]
    remark: re.Pattern[str]  # at an opening: brackets that may be prose, like (this) or [1]
    joins_remarks: bool = False  # then one that follows an answer at once is part of it

    def spans(self, text: str) -> Iterator[re.Match[str]]:
        """Find candidate answers. A remark counts only if it is alone, or the whole first line."""
        found = list(self._groups(text))
        answers = [
            span
            for span in found
            if not self.remark.fullmatch(span[0])
            or (
                span is found[0]
                and span[0] == text[: span.end() + 2].partition("\n")[0].strip(" .")
            )
        ]
        return iter(answers or found)

    def _groups(self, text: str) -> Iterator[re.Match[str]]:
        """Surplus brackets and a second answer in a row are part of the span, which they spoil."""
        end = 0
        while opening := self.opening.search(text, end):
            key = _KEY_BEFORE.search(text, max(end, opening.start() - 100), opening.start())
            end = self.end_of(text, opening.start())
            while (gap := _BETWEEN.match(text, end)) and self._goes_on(text, opening[0], gap):
                end = self.end_of(text, gap.end())
            end = more.end() if (more := _KEY_AFTER.match(text, end)) else end
            if span := ANY_TEXT.match(text, (key or opening).start(), end):
                yield span

    def _goes_on(self, text: str, bracket: str, gap: re.Match[str]) -> bool:
        """Tell whether a second answer follows the gap, and not a remark or a citation."""
        if not self.opening.match(text, gap.end()):
            return False
        remark = None if self.joins_remarks else self.remark.match(text, gap.end())
        is_alike = text[gap.end()] == bracket or gap["joiner"]
        return not remark or bool(is_alike and not is_prose(remark[0], 1))

    def end_of(self, text: str, start: int) -> int:
        """Find where the brackets that open at `start` close."""
        depth = 0
        for mark in self.marks(text[start]).finditer(text, start):
            depth += (mark[0] in "([{") - (mark[0] in ")]}")
            if not depth:
                strays = _STRAY_CLOSERS.match(text, mark.end())
                return strays.end() if strays else mark.end()
        return len(text)
