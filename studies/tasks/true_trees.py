"""A chunker that knows SCAN's grammar: the best trees that any chunker could find."""

from collections.abc import Sequence
from typing import Any


def by_grammar(text: str, primitives: Sequence[str]) -> list[Any]:
    """`jump left twice and walk` is `[[[jump, left], twice], and, [walk]]`."""
    for at, word in enumerate(primitives):
        if word in ("and", "after"):
            return [by_grammar(text, primitives[:at]), word, by_grammar(text, primitives[at + 1 :])]
    if primitives[-1] in ("twice", "thrice"):
        return [list(primitives[:-1]), primitives[-1]]
    return list(primitives)
