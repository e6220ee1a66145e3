"""The Markdown and LaTeX that models put round an answer."""

import re
from collections.abc import Iterator

FENCE = re.compile(
    r"(`{3,8}|~{3,8})(?:[ \t]?[\w+#-]{0,20}[ \t]{0,8}\n(?!\1))?(?P<code>.*?)(?P<end>\1|\Z)",
    re.DOTALL,
)
_WHOLE_LINES = re.compile(
    r"(`{3,8}|~{3,8})[ \t]?[\w+#-]{0,20}[ \t]{0,8}\n(?!\1)"
    r"(?P<code>.*?)\n[ \t]{0,8}(?P<end>\1)(?!\S)",
    re.DOTALL,
)
_LONGEST_BLOCK = 20_000  # of those, which keeps the time linear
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
    """Find the code fences that are not empty. One that is never closed must start a line."""
    return filter(_is_code, FENCE.finditer(text))


def _is_code(block: re.Match[str]) -> bool:
    starts_line = not block.string[max(0, block.start() - 1) : block.start()].strip("\n")
    return bool(block["code"].strip() and (block["end"] or starts_line))


def code_blocks(text: str) -> Iterator[re.Match[str]]:
    """Find the code fences in a text whose code may itself hold backticks within a line."""
    position = 0
    while block := FENCE.search(text, position):
        block = _WHOLE_LINES.match(text, block.start(), block.start() + _LONGEST_BLOCK) or block
        position = block.end()
        if _is_code(block):
            yield block


def outermost_code(text: str) -> list[str]:
    """Give what lies between the first fence and the last, for code that has fences of its own."""
    first = _WHOLE_LINES.search(text[:_LONGEST_BLOCK])
    return [text[first.start("code") : text.rindex(first[1])].strip()] if first else []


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
    # A dot after a space or a slash is an argument, as in `git add .`, and no full stop.
    return text[:-1] if re.fullmatch(r"[^\s./]\.", text[-2:]) else ""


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
