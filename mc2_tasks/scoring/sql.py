"""SQL, compared token by token. Comments, spacing, aliases and the case of names don't matter."""

import contextlib
import functools
import itertools
import re
import unicodedata
from typing import Any

from mc2_tasks.scoring.statements import QUOTED, STATEMENT, Statements
from mc2_tasks.scoring.syntax import MalformedError, Syntax

# The first that parses a text is its dialect. SQLite's takes "name", `name` and [name].
DIALECTS = ("sqlite", "tsql", "mysql")
# sqlglot backtracks, in time that doubles with each DATE( in DATE(DATE(... These bound its work.
NODES_A_TOKEN, MAX_NESTED_TYPES = 30, 10

_QUERY = (
    r"select(?![^\W_])(?=\s*(?:(?:distinct|all|case|top|not)\b|[*(`\"'\[\d-]|/\*"
    r"|\w+(?:\.[\w*`\"\[]|\s*(?:[(,;*/+|=<>-]|\.\s\w|\Z)"
    r"|\s+(?:\w+\s*,|(?:(?:\w+\s+)?from|as|where)\b))))"
)
_OPENING = f"(?i:{_QUERY}|{STATEMENT})"
# SQLite would parse these words as a column or function, and the first column as its alias.
_SIGNS = {
    "tsql": re.compile(
        r"(?i)\bselect\s+(?:(?:distinct|all)\s+)?top\s*\(\s*\w+\s*\)\s*(?!from\b)[^\s,]"
    ),
    "mysql": re.compile(
        r"(?i)\bselect\s+(?:distinctrow|high_priority|straight_join|sql_(?:calc|no|cache|big|small|buffer))"
    ),
}
_IDLE_WORDS = ("AS", "ASC", "INNER", "OUTER")  # each says what holds without it
_PIECE = re.compile(r"\d*\.?\d+\b|\w+|[<>=!]+|\S")


@functools.lru_cache(maxsize=4096)
def _canonical(span: str) -> list[str]:
    """Give sqlglot's tokens, if its parser takes them, with each name in its canonical form."""
    from sqlglot import TokenType

    from mc2_tasks.scoring.sql_names import as_string, respellings

    span = unicodedata.normalize("NFC", span)
    tokens, statements = parse(span)
    # sqlglot takes all that follows REPLACE for one string. SQLite reads the longer form alike.
    firsts = [b for a, b in itertools.pairwise(tokens) if a.token_type == TokenType.SEMICOLON]
    starts = [
        token.start for token in (tokens[0], *firsts) if token.token_type == TokenType.REPLACE
    ]
    if starts:
        span = "INSERT OR ".join(span[a:b] for a, b in itertools.pairwise([0, *starts, None]))
        tokens, statements = parse(span)
    names = {
        start: name
        for statement in filter(None, statements)
        for start, name in respellings(statement, span).items()
    }
    canonical: list[str] = []
    for before, token in zip([None, *tokens], tokens, strict=False):
        kind, written = token.token_type, span[token.start : token.end + 1]
        # sqlglot takes some keywords for aliases, as in `FROM pet DESC`, but no database does.
        if token.start in names and kind not in (TokenType.ASC, TokenType.DESC):
            canonical += filter(None, [names[token.start]])
        elif kind == TokenType.DOT and before and names.get(before.start) == "":
            continue  # with the qualifier before it
        elif kind == TokenType.STRING:
            canonical.append(as_string(token.text))
        elif written[-1:] in "'\"`]" and len(written) > 1:
            canonical.append(written)
        elif kind in (TokenType.VAR, TokenType.HEX_STRING):  # whose text has lost its 0x
            canonical.append(written.lower())
        elif written.upper() not in _IDLE_WORDS:
            canonical += ("<>" if kind == TokenType.NEQ else token.text.upper()).split()
    return canonical[:-1] if canonical[-1] == ";" else canonical


def parse(span: str) -> tuple[list[Any], list[Any]]:
    """Give sqlglot's tokens and a tree for each statement. Raises MalformedError."""
    signalled = [name for name, sign in _SIGNS.items() if sign.search(span)]
    for name in signalled or DIALECTS:
        with contextlib.suppress(MalformedError):
            return _parse_as(name, span)
    raise MalformedError


def _parse_as(name: str, span: str) -> tuple[list[Any], list[Any]]:
    from sqlglot import Dialect
    from sqlglot.errors import SqlglotError

    dialect = Dialect.get_or_raise(name)
    try:
        tokens = dialect.tokenize(span)
        if not (tokens and re.match(_OPENING, span[tokens[0].start :].lstrip("( \n"))):
            raise MalformedError
        parser = dialect.parser(max_nodes=NODES_A_TOKEN * len(tokens))
        nested_types = sum(token.token_type in parser.NESTED_TYPE_TOKENS for token in tokens)
        if nested_types > MAX_NESTED_TYPES:
            raise MalformedError
        return tokens, parser.parse(tokens, span)
    except (SqlglotError, RecursionError):
        raise MalformedError from None


def _plain_tokens(span: str) -> list[str]:
    """Split any text into tokens, SQL or not. Only keywords and functions lose their case."""
    from sqlparse import tokens as kinds
    from sqlparse.lexer import Lexer

    lexer = Lexer.get_default_instance()
    tokens: list[str] = []
    for kind, text in lexer.get_tokens(unicodedata.normalize("NFC", span)):
        if kind in kinds.String or (kind in kinds.Name and text[0] in "`["):
            tokens.append(text)
            continue
        # The lexer's tokens depend on spacing (`- 1`, `t . year`, `ORDER  BY`); these pieces don't.
        for piece in _PIECE.findall(text):
            is_keyword = kind in kinds.Keyword or lexer.is_keyword(piece)[0] is not kinds.Name
            if piece == "(" and tokens and tokens[-1].isidentifier():
                tokens[-1] = tokens[-1].upper()  # a function, such as one the lexer does not list
            tokens.append(piece.upper() if is_keyword or kind in kinds.Comparison else piece)
    return tokens[:-1] if tokens[-1:] == [";"] else tokens


SYNTAX = Syntax(
    Statements(_QUERY),
    _canonical,
    _plain_tokens,
    re.compile(QUOTED),
    keeps_spaces=True,
    fallback=Syntax(spans=None, canonical=_plain_tokens, tokens=_plain_tokens),
    version=4,
)
