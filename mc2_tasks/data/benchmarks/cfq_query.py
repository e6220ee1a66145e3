"""CFQ's answers: their syntax, and a canonical form that queries with equal graphs share."""

import csv
import itertools
import re
from importlib.resources import files

from mc2_tasks.scoring.syntax import MalformedError, Syntax

Clause = tuple[str, str, str]

SYMBOLS = list(
    csv.DictReader(
        (files(__package__) / "cfq_symbols.tsv").read_text(encoding="utf-8").splitlines(),
        delimiter="\t",
    )
)
INVERSES = {symbol["name"]: symbol["inverse"] for symbol in SYMBOLS if symbol["inverse"]}
SYMMETRIC = {name for name, inverse in INVERSES.items() if name == inverse}
DIFFERS = "!="  # a FILTER is kept as a clause with this relation

# Together they bound the search over renamings. No gold has over 6 variables or 24 clauses.
MAX_VARIABLES = 6
MAX_CLAUSES = 100

_NAME = "|".join(symbol["name"] for symbol in SYMBOLS)
_STRAY_CLAUSE = rf"(?:\.\s?)?(?:\?\w+|M\d) (?:a|{_NAME}) (?:\?\w+|M\d|{_NAME})\b"
# In capitals the keyword is enough. In any other case, what follows it must not be prose.
_MODIFIER = (
    r"(?:(?:LIMIT|OFFSET|ORDER BY|GROUP BY|HAVING|UNION|(?:\. )?FILTER|(?<!\n\n)SELECT)\b"
    r"|(?i:(?:limit|offset)\s\d|(?:order|group)\sby\s?(?:[?(]|\w{1,9}\s?\()|values\s?\(?\s?\?"
    r"|(?:\. )?(?:(?:having|filter|bind)\s?\(|(?:union|minus|optional|filter (?:not )?exists)\s?\{)"
    r"|(?<!\n\n)select\s?(?:distinct\s\?|count\s?\(|[?*])))[^\n]*"
)
_SPAN = re.compile(
    r"(?<![^\W_])(?i:select\s*(?:distinct\b|count\s*\(|[?*(])(?:(?!select)[^{}]){0,60})\{[^}]*"
    rf"(?:\}}(?:\s*(?:\}}|{_MODIFIER}|{_STRAY_CLAUSE}))*)?"
)
_TOKEN = re.compile(r"\^?ns:[\w.:/|^]*\w|\??\w+|!=|\S")
_KEYWORDS = {word.casefold(): word for word in ("SELECT", "DISTINCT", "WHERE", "FILTER", "count")}
_TERM = r"(\??\w\S*|\^\S+)"
_QUERY = re.compile(r"SELECT (?:count \( \* \)|DISTINCT (\?\w+)) (?:WHERE )?\{ (.+?)(?: \.)? \}")
_TRIPLE = re.compile(rf"{_TERM} (?!\?){_TERM} {_TERM}")
_FILTER = re.compile(rf"FILTER \( {_TERM} (!=) {_TERM} \)")


def _tokens(answer: str) -> list[str]:
    return [_KEYWORDS.get(token.casefold(), token) for token in _TOKEN.findall(answer)]


def parse(answer: str) -> tuple[str | None, list[Clause]]:
    """Parse a query into its selected variable (None for a count) and its clauses."""
    query = _QUERY.fullmatch(" ".join(_tokens(answer)))
    if not query:
        raise MalformedError
    clauses = []
    for text in re.split(r" \. | (?=FILTER )", query[2]):  # SPARQL needs no dot before a FILTER
        clause = _TRIPLE.fullmatch(text) or _FILTER.fullmatch(text)
        if not clause:
            raise MalformedError
        clauses.append((clause[1], clause[2], clause[3]))
    return query[1], clauses


def _orient(subject: str, relation: str, object_: str) -> Clause:
    """Of a clause and its inverse, the one whose relation, or else subject, sorts first."""
    inverse = DIFFERS if relation == DIFFERS else INVERSES.get(relation)
    if inverse and (inverse, object_) < (relation, subject):
        return object_, inverse, subject
    return subject, relation, object_


def _canonical(answer: str) -> list[str]:
    selected, written = parse(answer)
    clauses = {_orient(*clause) for clause in written}
    clauses -= {
        (subject, DIFFERS, other) for subject, relation, other in clauses if relation in SYMMETRIC
    }

    fixed = [selected] if selected else []
    free = {term for clause in clauses for term in clause if term[0] == "?"} - {selected}
    if len(fixed) + len(free) > MAX_VARIABLES or len(clauses) > MAX_CLAUSES:
        raise MalformedError

    def renamed(order: tuple[str, ...]) -> list[Clause]:
        new = {variable: f"?x{number}" for number, variable in enumerate((*fixed, *order))}
        return sorted(_orient(new.get(s, s), relation, new.get(o, o)) for s, relation, o in clauses)

    least = min(map(renamed, itertools.permutations(free)))
    head = "DISTINCT ?x0" if selected else "count ( * )"
    return f"SELECT {head} WHERE {{ {' . '.join(map(_write, least))} }}".split()


def _write(clause: Clause) -> str:
    text = " ".join(clause)
    return f"FILTER ( {text} )" if clause[1] == DIFFERS else text


SYNTAX = Syntax(_SPAN.finditer, _canonical, _tokens, separators=("{", ".", "}"), version=3)
