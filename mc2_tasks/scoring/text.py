"""Any text: matched apart from whitespace and marks round it, or exactly."""

import unicodedata

from mc2_tasks.scoring.syntax import Syntax


def _words(span: str) -> list[str]:
    return unicodedata.normalize("NFC", span).split()


SYNTAX = Syntax(spans=None, canonical=_words, tokens=_words, version=4)
# Split at each single space, so that all other whitespace counts.
EXACT = Syntax(None, lambda span: span.split(" "), _words, is_literal=True, version=4)
