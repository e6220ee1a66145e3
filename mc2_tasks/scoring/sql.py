"""SQL, compared token by token. Comments, spacing and the case of unquoted names don't matter."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from mc2_tasks.scoring.statements import QUOTED, STATEMENT, Statements
from mc2_tasks.scoring.syntax import MalformedError, Syntax

DIALECT = "sqlite"  # that of most text-to-SQL data. It takes "name", `name` and [name]
# sqlglot backtracks, in time that doubles with each DATE( in DATE(DATE(... These bound its work.
NODES_A_TOKEN, MAX_NESTED_TYPES = 30, 10

_QUERY = (
    r"select(?![^\W_])(?=\s*(?:(?:distinct|all|case|top|not)\b|[*(`\"'\[\d-]|/\*"
    r"|\w+(?:\.[\w*`\"\[]|\s*(?:[(,;*/+|=<>-]|\.\s\w|\Z)"
    r"|\s+(?:\w+\s*,|(?:(?:\w+\s+)?from|as|where)\b))))"
)
_OPENING = f"(?i:{_QUERY}|{STATEMENT})"
_PIECE = re.compile(r"\d*\.?\d+\b|\w+|[<>=!]+|\S")


@functools.lru_cache(maxsize=4096)
def _canonical(span: str) -> list[str]:
    """sqlglot's tokens, if its parser takes them. Its tree would forgive more than it should."""
    from sqlglot import TokenType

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
    values = {
        start
        for statement in statements
        if statement
        for start in double_quoted_values(statement, span)
    }
    canonical = []
    for token in tokens:
        kind, written = token.token_type, span[token.start : token.end + 1]
        if token.start in values:
            canonical.append("'" + token.text.replace("'", "''") + "'")
        elif kind == TokenType.STRING or (written[-1:] in "'\"`]" and len(written) > 1):
            canonical.append(written if written[-1:] in "'\"`]" else token.text)
        elif kind in (TokenType.VAR, TokenType.HEX_STRING):  # whose text has lost its 0x
            canonical.append(written.lower())
        elif kind != TokenType.ALIAS:  # AS is optional
            canonical += ("<>" if kind == TokenType.NEQ else token.text.upper()).split()
    return canonical[:-1] if canonical[-1] == ";" else canonical


def parse(span: str) -> tuple[list[Any], list[Any]]:
    """sqlglot's tokens and a tree for each statement. Raises MalformedError."""
    from sqlglot import Dialect
    from sqlglot.errors import SqlglotError

    dialect = Dialect.get_or_raise(DIALECT)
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


def double_quoted_values(statement: Any, span: str) -> Iterator[int]:
    """Where each "text" starts that stands for a value.

    SQLite reads it as a string unless a column has that name. With no schema at hand, it is taken
    for a string if it stands where a value does, and the statement names no such column elsewhere.
    """
    from sqlglot import exp

    def is_value(column: Any) -> bool:
        parent, place = column.parent, column.arg_key
        if isinstance(parent, exp.Tuple):
            return isinstance(parent.parent, exp.Values)
        is_compared = isinstance(parent, exp.Predicate) and place != "this"
        return is_compared or place in ("true", "false", "default")  # the results of a CASE

    columns = [
        (column, not column.table and is_value(column)) for column in statement.find_all(exp.Column)
    ]
    named = {column.name.casefold() for column, is_a_value in columns if not is_a_value}
    for column, is_a_value in columns:
        start = column.this.meta.get("start")
        is_quoted = start is not None and span[start] == '"'
        if is_quoted and is_a_value and column.name.casefold() not in named:
            yield start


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
