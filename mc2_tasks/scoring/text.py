"""Any text, matched exactly apart from whitespace."""

import unicodedata

from mc2_tasks.scoring.syntax import Syntax


def _words(span: str) -> list[str]:
    return unicodedata.normalize("NFC", span).split()


SYNTAX = Syntax(spans=None, canonical=_words, tokens=_words)
