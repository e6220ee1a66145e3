"""The Markdown and LaTeX that models put round an answer."""

import re
from collections.abc import Iterator

FENCE = re.compile(
    r"(`{3,8}|~{3,8})(?:[ \t]?[\w+#-]{0,20}[ \t]{0,8}\n(?!\1))?(?P<code>.*?)(?P<end>\1|\Z)",
    re.DOTALL,
)
PAIRS = {
    **{mark: mark for mark in ("***", "**", "*", "___", "__", "_", "`", '"', "'", "$$", "$")},
    **{"\u201c": "\u201d", "\u2018": "\u2019", r"\(": r"\)", r"\[": r"\]"},
}
_MAX_WRAPPERS = 6

_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_LATEX = re.compile(
    r"(?P<group>\\(?:boxed|fbox|mbox|operatorname|(?:text|math)(?:tt|bf|it|rm|sf)?) ?\{)"
    r"|(?P<space>\\(?:begin|end)\{\w{1,20}\}(?:\{[lcr]{1,9}\})?&?"
    r"|\\\\(?:\s{0,9}&)?|\\q?quad\b|\\[ ,;:])"
    r"|\\(?P<escaped>[_{}#%&$*])|\\(?P<name>[a-z]+|!)|[{}]"
)
_LATEX_NAMES = {
    **dict.fromkeys(("times", "cdot", "ast"), "*"),
    **dict.fromkeys(("left", "right", "displaystyle", "!"), ""),
    **{"gt": ">", "lt": "<", "geq": ">=", "ge": ">=", "leq": "<=", "le": "<="},
    **{"neq": "!=", "ne": "!=", "textunderscore": "_"},
}


def fenced_blocks(text: str) -> Iterator[re.Match[str]]:
    """The code fences that are not empty. One that is never closed must start a line."""
    for block in FENCE.finditer(text):
        starts_line = not text[max(0, block.start() - 1) : block.start()].strip("\n")
        if block["code"].strip() and (block["end"] or starts_line):
            yield block


def unwrappings(text: str) -> list[str]:
    """`text`, and what is left as each final full stop or matching pair of marks is taken off."""
    found = [text.strip()]
    while len(found) <= _MAX_WRAPPERS and (inner := _unwrapped(found[-1]).strip()):
        found.append(inner)
    return found


def _unwrapped(text: str) -> str:
    for opening, closing in PAIRS.items():
        if text.startswith(opening) and text.endswith(closing):
            return text[len(opening) : -len(closing)]
    return text[:-1] if text.endswith(".") and not text.endswith("..") else ""


def closing_brace(text: str, start: int) -> int:
    """Where the LaTeX group that is open at `start` closes, or else the end of the text."""
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return brace.start()
    return len(text)


def undo_latex(text: str) -> str:
    r"""`\text{JUMP} \times 2` as `JUMP * 2`. Braces that belong to no command stay."""
    closers: list[str] = []

    def plain(piece: re.Match[str]) -> str:
        if piece["group"] or piece[0] == "{":
            closers.append("" if piece["group"] else "}")
            return "" if piece["group"] else "{"
        if piece[0] == "}":
            return closers.pop() if closers else "}"
        if piece["space"]:
            return " "
        return piece["escaped"] or _LATEX_NAMES.get(piece["name"], piece[0])

    return _LATEX.sub(plain, text)
