"""FunQL's answers, such as `answer ( city ( loc_2 ( stateid ( 'texas' ) ) ) )`."""

import re

from mc2_tasks.scoring.syntax import MalformedError, Syntax

_NAME = r"[^\W_]\w*"
_ENTITY = r"'[^'(),]{1,60}'"
_STEPS = (
    rf"(?<=[(,])\s*(?:{_ENTITY}|[\w\"'][\w\"'. ]{{0,60}})",
    r"(?<!\))\s*[(,]",
    r"\s*\)",
    rf"(?<=\))\s*,(?=\s*{_NAME}\s*\()",  # but not a comma in prose
    rf"(?<=\))\s?(?:(?:[;&+]|and)\s)?{_NAME} ?\((?=\s*{_NAME}\s*[(),])",  # a second term
)
_SPAN = re.compile(rf"(?<![^\W_])(?i:answer)\s*\((?=\s*{_NAME}\s*\()(?:{'|'.join(_STEPS)})*")
_TOKEN = re.compile(rf"{_ENTITY}|\w+|\S")


def _tokens(answer: str) -> list[str]:
    """Predicates are keywords, and so have no case. An entity's name keeps its own."""
    return [
        f"'{' '.join(token[1:-1].split())}'" if token[1:].endswith("'") else token.lower()
        for token in _TOKEN.findall(answer)
    ]


def _canonical(answer: str) -> list[str]:
    tokens = _tokens(answer)
    shape = "".join("w" if len(token) > 1 or re.match(r"\w", token) else token for token in tokens)
    # Fold each call into one word, from the inside out.
    while (folded := re.sub(r"w\(w(?:,w)*\)", "w", shape)) != shape:
        shape = folded
    if shape != "w":
        raise MalformedError
    return tokens


SYNTAX = Syntax(_SPAN.finditer, _canonical, _tokens, re.compile(_ENTITY), version=4)
