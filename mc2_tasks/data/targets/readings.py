"""The ways to read a target as a tree. Each raises ValueError for a target in another language."""

import ast
import contextlib
import functools
import itertools
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from mc2_tasks.data.targets.terms import Term, parse_program
from mc2_tasks.prompts.tools import as_text
from mc2_tasks.scoring import calls, sql
from mc2_tasks.scoring.syntax import MalformedError

LITERAL = Term("_")  # stands for any name, number or quoted text
_QUOTED = r"""(?<!\w)'[^']*'|"(?:[^"\\]|\\.)*\""""
_CONSTANT = re.compile(rf"{_QUOTED}|-?\d+(?:\.\d+)?")
_WORD = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*|\??\w+(?:[./]\w+)*|\S")
_NAMING_KEYS = ("name", "function", "tool", "action", "intent", "op", "type")


def by_place(term: Term) -> Iterator[str]:
    """TMCD's compounds (Shaw et al., 2021): a call and an argument, its place and the arity."""
    for call in term.walk():
        for place, argument in enumerate(call.arguments, 1):
            which = f" ({place} of {len(call.arguments)})" if len(call.arguments) > 1 else ""
            yield f"{call.name} > {argument.name}{which}"


def by_family(term: Term) -> Iterator[str]:
    """Where places mean little: a node with one child, and with two adjacent ones."""
    for node in term.walk():
        names = [child.name for child in node.arguments if child != LITERAL]
        yield from (f"{node.name} > {name}" for name in names)
        yield from (f"{node.name} > {name}, {other}" for name, other in itertools.pairwise(names))


def by_run(term: Term) -> Iterator[str]:
    """Two and three tokens in a row."""
    names = [token.name for token in term.arguments]
    yield from map(" ".join, itertools.pairwise(names))
    yield from map(" ".join, zip(names, names[1:], names[2:], strict=False))


@dataclass(frozen=True)
class Reading:
    """A parser, and what counts as a compound of its trees."""

    name: str
    parse: Callable[[str], Term]
    compounds: Callable[[Term], Iterable[str]]
    knows_literals: bool = False  # otherwise leaves that are copied from inputs count as literals


@functools.lru_cache(maxsize=1 << 16)
def _leaf(token: str) -> Term:
    return LITERAL if _CONSTANT.fullmatch(token) else Term(token)


def _read_calls(target: str) -> Term:
    def without_constants(term: Term) -> Term:
        if "=" in term.name and not _CONSTANT.fullmatch(term.name):
            raise ValueError("a keyword argument")
        arguments = tuple(map(without_constants, term.arguments))
        return Term(term.name, arguments) if arguments else _leaf(term.name)

    return without_constants(parse_program(re.sub(r"(?<=\w) +(?=\w)", "_", target)))


def _read_nested(target: str, marks: str, leaf: Callable[[str], Term], quoted: str = "") -> Term:
    """Brackets whose first word names them."""
    opening, closing = marks[0], marks[1]
    open_nodes: list[list[Term]] = [[]]
    for token in re.findall(rf"{quoted}[^\s{re.escape(marks)}]+|\S", target):
        if token == opening:
            open_nodes.append([])
        elif token != closing:
            open_nodes[-1].append(leaf(token) if open_nodes[-1] else Term(token))
        elif len(open_nodes) > 1:
            head, *rest = open_nodes.pop() or [Term(marks)]
            node = Term(marks, (head, *rest)) if head.arguments else Term(head.name, tuple(rest))
            open_nodes[-1].append(node)
        else:
            raise ValueError("a bracket closes that was not open")
    if not target.startswith(opening) or list(map(len, open_nodes)) != [1]:
        raise ValueError("not one pair of brackets")
    return open_nodes[0][0]


def _read_top(target: str) -> Term:
    def without_words(term: Term) -> Term:
        nodes = [without_words(argument) for argument in term.arguments if argument is not LITERAL]
        return Term(term.name, tuple(nodes) or term.arguments[:1])

    if re.match(r"\[\s*[\w.]+\(", target):
        raise ValueError("a list of calls")
    return without_words(_read_nested(target, "[]", lambda _word: LITERAL))


def _read_json(target: str) -> Term:
    def parts(value: object) -> tuple[Term, ...]:
        if isinstance(value, dict):
            return tuple(Term(key, parts(value[key]) or (LITERAL,)) for key in sorted(value))
        return tuple(map(node, value)) if isinstance(value, list) else (node(value),)

    def node(value: Any) -> Term:
        if not isinstance(value, dict | list):
            return Term(value) if isinstance(value, str) else _leaf(json.dumps(value))
        if isinstance(value, list):
            return Term("[]", parts(value))
        # A tool call is named after its tool, and its arguments become its children.
        key = next((key for key in _NAMING_KEYS if isinstance(value.get(key), str)), None)
        others = [field for name, field in value.items() if name != key]
        if key and len(others) == 1 and isinstance(others[0], dict):
            return Term(value[key], parts(others[0]))
        return Term("{}", parts(value))

    if target.startswith(calls.OPEN) or '"arguments": "' in target:
        with contextlib.suppress(MalformedError):
            target = as_text(target)
    return node(json.loads(target))


def _read_sql(target: str) -> Term:
    from sqlglot import exp

    from mc2_tasks.scoring.sql_names import double_quoted_values

    def node(part: Any) -> Term:
        if isinstance(part, exp.Literal) or (isinstance(part, exp.Column) and is_value(part)):
            return LITERAL
        if isinstance(part, exp.Column | exp.Table | exp.Identifier):  # an alias is no atom
            return Term(part.name.lower())
        if isinstance(part, exp.Alias | exp.Paren | exp.Subquery):
            return node(part.this)
        name = part.name if isinstance(part, exp.Anonymous) else part.key
        name = "desc" if part.args.get("desc") else name
        return Term(name.upper(), tuple(map(node, part.iter_expressions())))

    def is_value(column: Any) -> bool:
        return column.this.meta.get("start") in values

    try:
        statements = list(filter(None, sql.parse(target)[1]))
    except MalformedError:
        raise ValueError("not SQL") from None
    values = {
        start for statement in statements for start in double_quoted_values(statement, target)
    }
    first, *others = map(node, statements)
    return Term(";", (first, *others)) if others else first


def _read_python(target: str) -> Term:
    def node(part: ast.AST) -> Term:
        match part:
            case ast.Constant(value=bool() | None) | ast.Name():
                return Term(ast.unparse(part))
            case ast.Constant():
                return LITERAL
            case ast.Expr(value=only) | ast.Module(body=[only]):
                return node(only)
            case ast.Call(func=function, args=positional, keywords=keywords):
                called = node(function)
                named = (Term(f"{k.arg}=", (node(k.value),)) for k in keywords)
                arguments = [*map(node, positional), *sorted(named, key=lambda term: term.name)]
                return Term(called.name, (*called.arguments, *arguments))
            case ast.Attribute(value=owner, attr=name):
                return Term(f".{name}", (node(owner),))
        children = (c for c in ast.iter_child_nodes(part) if not isinstance(c, ast.expr_context))
        return Term(type(part).__name__, tuple(map(node, children)))

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of the target's own escapes
            module = ast.parse(target)
    except (SyntaxError, MemoryError):
        raise ValueError("not Python") from None
    if not any(isinstance(node, ast.Call) for node in ast.walk(module)):
        raise ValueError("no call")
    return node(module)


def _read_tokens(target: str) -> Term:
    return Term("", tuple(map(_leaf, re.findall(f"{_QUOTED}|{_WORD.pattern}", target))))


def own_reading(parse: Callable[[str], Any]) -> Reading:
    """Wrap a user's function from a target to nested lists, each a name and its arguments."""

    def node(value: object) -> Term:
        match value:
            case str():
                return Term(value)
            case [str(name), *arguments]:
                return Term(name, tuple(map(node, arguments)))
        raise TypeError(f"a reading must give a name or [name, *arguments], not {value!r}")

    return Reading(getattr(parse, "__name__", "own"), lambda target: node(parse(target)), by_place)


TOKENS = Reading("tokens", _read_tokens, by_run)
# In the order in which they are tried.
READINGS = {
    reading.name: reading
    for reading in (
        Reading("json", _read_json, by_family),
        Reading("top", _read_top, by_family, knows_literals=True),
        Reading("sexp", lambda text: _read_nested(text, "()", _leaf, f"{_QUOTED}|"), by_place),
        Reading("sql", _read_sql, by_family, knows_literals=True),
        Reading("calls", _read_calls, by_place),
        Reading("python", _read_python, by_family),
        TOKENS,
    )
}
