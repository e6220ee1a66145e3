"""How far a SQL statement runs in a reply. Unlike other answers, it has no closing bracket."""

import re
from collections.abc import Iterator

from mc2_tasks.scoring.markup import PAIRS
from mc2_tasks.scoring.prose import PROSE
from mc2_tasks.scoring.syntax import MAX_ANSWER_CHARACTERS

COMMENT = r"--[^\n]*|/\*(?:[^*/]|\*(?!/)|/(?!\*))*\*/"
QUOTED = r"""(?<![^\W_])'(?:[^']|''){0,2000}'|"[^"\n]{0,200}"|`\w[^`\n]{0,80}`"""

# How a statement other than a query starts.
STATEMENT = (
    r"with\s+(?:recursive\s+)?\w+\s*(?:\([\w\s,]{1,200}\)\s*)?as(?=\s*\()"
    r"|(?:insert|replace|merge)\s+(?:or\s+\w+\s+)?into\b|update(?=\s+\S{1,80}\s+set\b)"
    r"|delete\s+from\b|(?:create|drop|alter)\s+"
    r"(?:(?:unique|temp|temporary|materialized|or\s+replace)\s+){0,2}(?:table|view|index)\b"
)
# What else can stand before a query, and so belongs to the answer.
_PREFIX = (
    r"(?<![a-z] )(?i:explain(?:\s+(?:query\s+plan|analyze))?|union(?:\s+all)?|intersect|except)"
    r"(?=\s+(?i:select|with|insert|update|delete)\b)"
    r"|(?i:begin|commit|pragma|use|set|truncate|attach|vacuum|grant)\b"
    rf"(?!{PROSE})(?=[^\n;`]{{0,80}};\s{{0,40}}(?i:select)\b)"
)
_CONTINUATION = (
    r"(?i:select|from|where|(?:group|order)\s+by|having|limit|offset|fetch|union|intersect|except"
    r"|(?:(?:left|right|inner|outer|cross|full|natural) ){0,3}join|on|using|and|or|not|in|is|like"
    r"|between|as|asc|desc|nulls|collate|window|returning|set|values|case|when|then|else|end|for"
    r"|insert|update|delete|drop|create|alter|with|replace|explain|pragma|attach|truncate|begin"
    r"|commit|vacuum|grant)\b(?!['\u2019][a-z])"
    r"|[,)]|(?:[=<+]|[<>!]=|<>|\|\|)\s|[-*/>] \d+(?![\w.)])"
)
_COMMENTS = r"(?:\s{0,40}(?:--\s[^\n]{0,200}\n|/\*[^*]{0,400}\*/)){0,9}\s{0,40}"
_MORE = rf"{_COMMENTS}(?={_CONTINUATION})(?!{PROSE})"  # of the same statement, or another one
_KEYWORD = r"(?i:select|distinct|from|where|group|order|having|limit|and|or|in|as|asc|desc|on)\b"
_TWO_WORDS = rf"(?!{_KEYWORD})[A-Za-z][a-z']*,? (?!{_KEYWORD})[A-Za-z][a-z']*\b"
# A line such as `Name,` or `Pets AS p` is more of the statement.
_PROSE_LINE = (
    r"[A-Z][a-z']+"
    rf"(?:[:!]|,? (?!{_KEYWORD})(?:[A-Za-z]{{2}}|[`\"']))|I |-(?!-\s)|#|\*\*|\* [a-z]"
)
_WHOLE = re.compile(r".*", re.DOTALL)
_OPENING_MARK = re.compile(rf"(?:{'|'.join(map(re.escape, PAIRS))})\Z")


class Statements:
    """Finds SQL statements. `query` is how a query starts, and nothing `quoted` can end one."""

    def __init__(self, query: str, quoted: str = QUOTED, must_hold: str = "") -> None:
        self._opening = re.compile(
            r"(?<!\S)(?:--\s[^\n]*|/\*[^*]{0,400}\*/)"
            rf"|(?<![^\W_])(?P<start>(?P<query>(?i:{query}))|(?i:{STATEMENT})|{_PREFIX})"
        )
        self._must_hold = must_hold
        self._landmark = re.compile(
            rf"(?!---)(?:{COMMENT})|{quoted}|[()]"
            # The end, in or out of brackets: a mark, or a line that is not more of the same.
            rf"|(?P<end>`|~~~|</\w{{1,20}}>|<\|\w|(?<![,(])\n[ \t]{{0,8}}\n(?!{_MORE})"
            rf"|(?<![,(])\n(?!{_MORE})(?:{_PROSE_LINE}))"
            # The end, but only out of brackets.
            rf"|(?P<prose>\.\s(?:{_TWO_WORDS}|[A-Z][a-z])"
            rf"|,\s(?={_TWO_WORDS})(?={PROSE})(?![^`]{{0,400}}?\s(?i:from)\s))"
            rf"|(?P<remark> \((?!{_KEYWORD})(?=[A-Za-z']+ [a-z]+\)|(?={_TWO_WORDS}){PROSE}))"
            rf"|(?P<semicolon>;(?!{_MORE}))"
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
            if kind == "remark" and not opening["query"]:
                kind = None  # such as the columns of a new table
            if kind == "end" or (kind and depth <= 0):
                return landmark.end() if kind == "semicolon" else landmark.start()
            depth += landmark[0].lstrip().startswith("(") - (landmark[0] == ")")
        return min(limit, len(text))


def _unwrapped(text: str, start: int, end: int) -> str:
    """Strip a statement's final full stop or closing mark. A lone `13"` keeps its quote."""
    statement, mark = text[start:end], _OPENING_MARK.search(text, max(0, start - 3), start)
    if mark and mark[0] != "`" and not statement.endswith(";"):
        statement = statement.rsplit(PAIRS[mark[0]], 1)[0]
    return re.sub(r"(?:\$\$?|\\\])\Z", "", statement.rstrip(".*_ \t\n")).rstrip()
