"""How far a SQL statement runs in a reply. Unlike other answers, it has no closing bracket."""

import re
from collections.abc import Iterator

from mc2_tasks.scoring.markup import PAIRS
from mc2_tasks.scoring.syntax import MAX_ANSWER_CHARACTERS

COMMENT = r"--[^\n]*|/\*(?:[^*/]|\*(?!/)|/(?!\*))*\*/"

_CLAUSE = (
    r"(?i:select|from|where|(?:group|order)\s+by|having|limit|union|intersect|except"
    r"|(?:(?:left|right|inner|outer|cross|full) ){0,2}join)\b|(?:AND|OR|ON|SET|VALUES)\b|\)|--\s"
)
_KEYWORD = r"(?i:select|distinct|from|where|group|order|having|limit|and|or|in|as|asc|desc|on)\b"
_TWO_WORDS = rf"(?!{_KEYWORD})[A-Za-z][a-z']*,? (?!{_KEYWORD})[A-Za-z][a-z']*\b"
# A line such as `Name,` or `Pets AS p` is more of the statement.
_PROSE_LINE = (
    r"(?!(?:And|Or|On|Set|Case|When|Then|Else|End)\b)[A-Z][a-z']+"
    rf"(?:[:!]|,? (?!{_KEYWORD})(?:[A-Za-z]{{2}}|[`\"']))|I |-(?!-\s)|#|\*\*|\* [a-z]"
)
_MORE = rf"{_CLAUSE}|(?:INSERT|UPDATE|DELETE|DROP|CREATE|ALTER)\b"
_WHOLE = re.compile(r".*", re.DOTALL)
_OPENING_MARK = re.compile(rf"(?:{'|'.join(map(re.escape, PAIRS))})\Z")


class Statements:
    """Finds the statements that start with `opening`. Nothing that is `quoted` can end one."""

    def __init__(
        self, opening: str, quoted: str = r'"[^"\n`;]{1,60}"', must_hold: str = ""
    ) -> None:
        self._opening = re.compile(
            rf"(?<!\S)(?:--\s[^\n]*|/\*[^*]{{0,400}}\*/)|(?P<start>{opening})"
        )
        self._must_hold = must_hold
        self._landmark = re.compile(
            rf"(?!---)(?:{COMMENT})|{quoted}|[()]"
            # The end, in or out of brackets: a fence, or a line that is not more of the same.
            rf"|(?P<end>`|~~~|(?<![,(])\n[ \t]{{0,8}}\n(?!\s{{0,40}}(?:{_CLAUSE}))"
            rf"|\n(?!{_CLAUSE})(?:{_PROSE_LINE}))"
            # The end, but only out of brackets.
            rf"|(?P<prose>(?:\.\s| \(){_TWO_WORDS}|,\s(?![^\n`]{{0,400}}\s(?i:from|where)\s)"
            rf"{_TWO_WORDS}(?!\s{{0,20}}(?:{_CLAUSE}))|\.\s[A-Z][a-z])"
            r"|(?P<select>(?i:(?<!union)(?<!all)(?<!except)(?<!intersect)\nselect\b))"
            rf"|(?P<semicolon>;(?! ?\n?(?!--)(?:{_MORE})))"
        )

    def __call__(self, text: str) -> Iterator[re.Match[str]]:
        position = 0
        while found := self._opening.search(text, position):
            position = self._end_of(found, text) if found["start"] else found.end()
            statement = _unwrapped(text, found.start(), position)
            if found["start"] and self._must_hold in statement.lower():
                span = _WHOLE.match(text, found.start(), found.start() + len(statement))
                yield from filter(None, [span])

    def _end_of(self, opening: re.Match[str], text: str) -> int:
        depth, limit = opening[0].count("("), opening.start() + 2 * MAX_ANSWER_CHARACTERS
        for landmark in self._landmark.finditer(text, opening.end(), limit):
            kind = landmark.lastgroup
            if kind == "select" and not opening[0].lower().startswith("select"):
                continue  # the body of a WITH or an INSERT, and not another statement
            if kind == "end" or (kind and depth <= 0):
                return landmark.end() if kind == "semicolon" else landmark.start()
            depth += landmark[0].lstrip().startswith("(") - (landmark[0] == ")")
        return min(limit, len(text))


def _unwrapped(text: str, start: int, end: int) -> str:
    """The statement without a final full stop or closing mark. A lone `13"` keeps its quote."""
    statement, mark = text[start:end], _OPENING_MARK.search(text, max(0, start - 3), start)
    if mark and mark[0] != "`" and not statement.endswith(";"):
        statement = statement.rsplit(PAIRS[mark[0]], 1)[0]
    return re.sub(r"(?:\$\$?|\\\])\Z", "", statement.rstrip(".*_ \t\n")).rstrip()
