"""A target as a tree, and the parser of calls such as `largest ( city ( all ) )`."""

import re
from typing import NamedTuple

MAX_DEPTH = 100

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[^\s(),]+|\S""")


class FaultyTreeError(ValueError):
    """Says why an example's tree cannot be trusted."""


class Term(NamedTuple):
    """A predicate with its arguments, and where it stands in the program's text."""

    name: str
    arguments: tuple["Term", ...] = ()
    start: int = 0  # in characters, so that SUBS keeps the program's own spacing
    end: int = 0

    def walk(self) -> list["Term"]:
        """Each term before its arguments."""
        terms = [self]
        for argument in self.arguments:
            terms += argument.walk() if argument.arguments else (argument,)
        return terms


def parse_program(program: str) -> Term:
    """Parse a program such as `answer ( city ( all ) )` into a tree."""
    tokens = list(_TOKEN.finditer(program))[::-1]
    fault = FaultyTreeError(f"its target is not calls like f ( a , b ), at most {MAX_DEPTH} deep")

    def take(mark: str) -> re.Match[str] | None:
        return tokens.pop() if tokens and tokens[-1][0] == mark else None

    def term(depth: int) -> Term:
        if not tokens or tokens[-1][0] in ("(", ")", ",") or depth > MAX_DEPTH:
            raise fault
        name = tokens.pop()
        if not take("("):
            return Term(name[0], (), *name.span())
        arguments = [term(depth + 1)]
        while take(","):
            arguments.append(term(depth + 1))
        bracket = take(")")
        if not bracket:
            raise fault
        return Term(name[0], tuple(arguments), name.start(), bracket.end())

    whole = term(1)
    if tokens:
        raise fault
    return whole
