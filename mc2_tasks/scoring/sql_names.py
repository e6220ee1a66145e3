"""Respells the names in a SQL statement, so that aliases and quotes make no difference.

The tokens are edited where sqlglot's tree says that they are names. Printing the tree itself would
forgive too much, since sqlglot drops or translates what a dialect lacks.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from sqlglot import exp

Respelling = tuple[Any, str]  # an identifier and its canonical form, which is empty if it goes


def respellings(statement: Any, text: str) -> dict[int, str]:
    """Give the canonical form of each name and double-quoted value, by where it starts."""
    values = set(double_quoted_values(statement, text))
    names = [name for name in statement.find_all(exp.Identifier) if _start(name) not in values]
    found = [(name, _bare(name.name)) for name in names if _is_surely_a_name(name, text)]
    if isinstance(statement, exp.Query) and not statement.find(exp.Into):
        found += [*_tables(statement), *_column_aliases(statement, text)]
    spelt = {_start(name): form for name, form in found if _start(name) not in values}
    for name in statement.find_all(exp.Identifier):
        if _start(name) in values:
            spelt[_start(name)] = as_string(name.name)
    return spelt


def as_string(value: str) -> str:
    """Write a value as a string in single quotes."""
    return "'" + value.replace("'", "''") + "'"


def double_quoted_values(statement: Any, text: str) -> Iterator[int]:
    """Find where each "text" starts that stands for a value.

    SQLite reads it as a string unless a column has that name. With no schema at hand, it is taken
    for a string if it stands where a value does, and the statement names no such column elsewhere.
    """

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
        start = _start(column.this)
        if start >= 0 and text[start] == '"' and is_a_value and column.name.casefold() not in named:
            yield start


def _start(name: Any) -> int:
    """Give where a name starts in the text, or -1 if the parser made it up."""
    return int(name.meta.get("start", -1))


def _bare(name: str) -> str:
    return name.lower() if re.fullmatch(r"[^\W\d]\w*", name) else f"`{name.lower()}`"


def _is_surely_a_name(name: Any, text: str) -> bool:
    """Tell a name from double-quoted text that may be a string, as in `lower("Ohio")`."""
    column = name.parent
    if text[_start(name)] != '"' or not isinstance(column, exp.Column) or column.table:
        return True
    users = exp.Select | exp.Alias | exp.Ordered | exp.Group | exp.Distinct | exp.Predicate
    is_aggregated = isinstance(column.parent, exp.AggFunc) and column.arg_key == "this"
    return is_aggregated or isinstance(column.parent, users)


def _sources(select: Any) -> list[Any]:
    """List the tables and subqueries that a query reads from."""
    clauses = (select.args.get("from_"), *(select.args.get("joins") or ()))
    sources = (clause.this for clause in clauses if clause)
    return [source for source in sources if isinstance(source, exp.Table | exp.Subquery)]


def _source_of(column: Any) -> Any:
    """Find the one source that a column's qualifier names, in the nearest query that has any."""
    select = column
    while select := select.find_ancestor(exp.Select):
        named = [s for s in _sources(select) if s.alias_or_name.lower() == column.table.lower()]
        if named:
            return named[0] if len(named) == 1 else None
    return None


def _common_table(source: Any) -> Any:
    """Find the WITH clause's table that a source names, if it does."""
    query: Any = source if isinstance(source, exp.Table) and not source.db else None
    while query := query and query.find_ancestor(exp.Query):
        for table in query.ctes:
            if table.alias.lower() == source.name.lower():
                return table
    return None


def _tables(statement: Any) -> Iterator[Respelling]:
    """Drop table aliases, and qualify columns by their tables: `pet`, or `pet#2` for a second."""
    common = list(statement.find_all(exp.CTE, bfs=False))
    names = {id(table): f"#with{number}" for number, table in enumerate(common, 1)}
    yield from ((table.args["alias"].this, names[id(table)]) for table in common)
    seen = Counter[str]()
    for source in (s for q in statement.find_all(exp.Select, bfs=False) for s in _sources(q)):
        name = _bare(source.name) if isinstance(source, exp.Table) else "#query"
        if table := _common_table(source):
            name = names[id(table)]
            yield source.this, name
        seen[name] += 1
        names[id(source)] = f"{name}#{seen[name]}" if seen[name] > 1 else name
        if source.alias:
            yield source.args["alias"].this, ""
    for column in statement.find_all(exp.Column):
        if column.table and not column.db:
            source, select = _source_of(column), column.find_ancestor(exp.Select)
            if source is None:
                yield column.args["table"], f"?{_bare(column.table)}"
            else:
                yield column.args["table"], "" if _has_one_source(select) else names[id(source)]


def _has_one_source(select: Any) -> bool:
    """Tell whether a column of this query can come from only one table, and needs no qualifier."""
    is_alone = not (select.args.get("joins") or select.args.get("laterals"))
    return is_alone and not select.find_ancestor(exp.Select)


def _column_aliases(statement: Any, text: str) -> Iterator[Respelling]:
    """Rename column aliases to numbers, and drop those that only name the result's columns."""
    joins_by_name = any(j.args.get("using") or j.method for j in statement.find_all(exp.Join))
    if joins_by_name and statement.find(exp.CTE, exp.Subquery):
        return
    users: dict[int, list[Any]] = {}
    unresolved = set()
    for column in statement.find_all(exp.Column):
        if alias := _alias_of(column):
            users.setdefault(id(alias), []).append(column.this)
        elif not column.table and not _is_selected(column):
            unresolved.add(column.name.lower())
    for number, select in enumerate(statement.find_all(exp.Select, bfs=False), 1):
        for place, alias in enumerate(select.expressions, 1):
            # An unresolved name may be this alias or a stored column, so it stays as it is.
            if not _is_alias(alias, text) or alias.alias.lower() in unresolved:
                continue
            name, is_inner = f"#{number}.{place}", select.find_ancestor(exp.CTE, exp.From, exp.Join)
            yield alias.args["alias"], name if is_inner else ""
            yield from ((user, name) for user in users.get(id(alias), ()))


def _is_alias(node: Any, text: str) -> bool:
    """Tell an alias from what only SQLite's parser takes for one, such as the index in `a[1]`."""
    if not isinstance(node, exp.Alias) or _start(node.args["alias"]) < 1:
        return False
    start = _start(node.args["alias"])
    return text[start] not in "['" or text[:start].rstrip()[-2:].lower() == "as"


def _is_selected(column: Any) -> bool:
    """Tell whether a column stands in the select list, which cannot see its own aliases."""
    return bool(_clause_of(column).arg_key == "expressions")


def _clause_of(node: Any) -> Any:
    while node.parent and not isinstance(node.parent, exp.Select | exp.SetOperation):
        node = node.parent
    return node


def _alias_of(column: Any) -> Any:
    """Find the alias that a column refers to: one of its own query's, or of a subquery's."""
    clause = _clause_of(column)
    query, name = clause.parent, column.name.lower()
    if query is None:
        return None
    own = [] if column.table else _aliases_named(query, name)
    is_stored = any(
        other.name.lower() == name for item in query.selects for other in item.find_all(exp.Column)
    )
    # Only a bare key of ORDER BY prefers an alias to a stored column of the same name.
    is_key = clause.arg_key == "order" and isinstance(column.parent, exp.Ordered)
    if own and (is_key or (clause.arg_key in ("order", "group", "having") and not is_stored)):
        return own[0]
    sources = [_source_of(column)] if column.table else _sources(query)
    inner = (_common_table(source) or source for source in sources)
    found = [
        alias
        for source in inner
        if isinstance(source, exp.CTE | exp.Subquery)
        for alias in _aliases_named(source, name)
    ]
    return found[0] if len(found) == 1 else None


def _aliases_named(query: Any, name: str) -> list[Any]:
    aliases = (item for item in query.selects if isinstance(item, exp.Alias))
    return [alias for alias in aliases if alias.alias.lower() == name]
