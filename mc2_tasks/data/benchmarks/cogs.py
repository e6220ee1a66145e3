"""COGS (Kim and Linzen, 2020): English to events, in the format of An et al. (2023)."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator

from mc2_tasks.core.examples import AnnotatedExample
from mc2_tasks.data.benchmarks.benchmark import Benchmark, Parts, Renamable, words_except
from mc2_tasks.data.download import GITHUB, DataFile, has_sha256
from mc2_tasks.scoring.syntax import MalformedError, Syntax

ROLES = ("agent", "theme", "recipient")
LINKS = ("ccomp", "xcomp")

# The five kinds of generalisation (sections 3.1 to 3.5 of the paper), and gen.tsv's 21 cases.
CATEGORIES = {
    "primitives in new roles": (
        *("subj_to_obj_common", "subj_to_obj_proper", "obj_to_subj_common", "obj_to_subj_proper"),
        *("prim_to_subj_common", "prim_to_subj_proper", "prim_to_obj_common", "prim_to_obj_proper"),
        "prim_to_inf_arg",
    ),
    "modified phrases in new roles": ("obj_pp_to_subj_pp",),
    "deeper recursion": ("cp_recursion", "pp_recursion"),
    "argument structure alternation": (
        *("active_to_passive", "passive_to_active", "obj_omitted_transitive_to_transitive"),
        *("unacc_to_transitive", "do_dative_to_pp_dative", "pp_dative_to_do_dative"),
    ),
    "verb class": (
        "only_seen_as_transitive_subj_as_unacc_subj",
        "only_seen_as_unacc_subj_as_obj_omitted_transitive_subj",
        "only_seen_as_unacc_subj_as_unerg_subj",
    ),
}

_NOUN = re.compile(r"(\w+) \( (x _ \d+) \)")
_RELATION = re.compile(r"(\w+) \. (?:nmod \. )?(\w+) \( (x _ \d+) , (x _ \d+|\w+) \)")


def convert(logical_form: str) -> str:
    """Convert a sentence's logical form into the target that prompts show."""
    nouns: dict[str, str] = {variable: noun for noun, variable in _NOUN.findall(logical_form)}
    verbs: dict[str, str] = {}
    edges: dict[str, dict[str, str]] = defaultdict(dict)
    for lemma, label, head, dependent in _RELATION.findall(logical_form):
        edges[head][label] = dependent
        if head not in nouns:
            verbs[head] = lemma

    def phrase(entity: str) -> str:
        noun = nouns.get(entity, entity)
        for preposition, inner in edges[entity].items():
            noun = f"{preposition} ({noun}, {phrase(inner)})"
        return noun

    def clause(event: str) -> str:
        arguments = ", ".join(phrase(edges[event].get(role, "none")) for role in ROLES)
        rest = (f" {link} {clause(edges[event][link])}" for link in LINKS if link in edges[event])
        return f"{verbs[event]} ({arguments}){''.join(rest)}"

    # English puts the main verb first, and so does the logical form.
    return clause(next(iter(verbs))).lower()


# Answers.

_WORD = r"[^\W_]+(?:[-'_][^\W_]+)*"
_TERM = rf"{_WORD}\s?\((?=\s*{_WORD}\s*[,(])"  # the start of one, unlike a remark (in prose)
_STEPS = (
    rf"(?<=[(,])\s*{_WORD}",
    r"(?<!\))\s*[(,]",
    r"\s*\)",
    rf"(?<=\))\s*,(?=\s*{_WORD}\s*(?:[()]|,\s*{_WORD}\s*[()]))",  # but not a comma in prose
    rf"(?<=\))\s*(?i:[cx]comp)\b(?:\s*{_WORD})?",
    rf"(?<=\))(?:\s?(?:{_WORD} )?|\s?[;.&+\u2227]?\s{{1,2}}|, {_WORD} ){_TERM}",  # with no link
)
_BROKEN_EVENT = rf"(?:{_WORD} )?(?i:[cx]comp)\s"
_RUN = re.compile(rf"(?<![^\W_])(?<![^\W_][-'_])(?:{_BROKEN_EVENT})?{_TERM}(?:{'|'.join(_STEPS)})*")
_BARE_WORD = re.compile(rf"{_WORD}(?=\.?\s*\Z)")
_TOKEN = re.compile(rf"{_WORD}|\S")


def _spans(text: str) -> Iterator[re.Match[str]]:
    if word := _BARE_WORD.match(text):  # the target of a one-word training example
        yield word
    for run in _RUN.finditer(text):
        # A modifier has one comma to its pair of brackets, and an event has two.
        commas = run[0].count(",")
        if commas > 1 and commas > min(run[0].count("("), run[0].count(")")):
            yield run


def _tokens(answer: str) -> list[str]:
    return _TOKEN.findall(answer.casefold())


def _canonical(answer: str) -> list[str]:
    tokens = _tokens(answer)
    shape = "".join(
        "+" if token in LINKS else "w" if token[0].isalnum() else token for token in tokens
    )
    if shape != "w":
        # Fold modifiers into nouns, from the inside out. Then only linked events may be left.
        while (folded := re.sub(r"(?<=[(,])w\(w,w\)", "w", shape)) != shape:
            shape = folded
        if set(shape.split("+")) != {"w(w,w,w)"}:
            raise MalformedError
    return tokens


SYNTAX = Syntax(_spans, _canonical, _tokens)


# Splits.

_URL = f"{GITHUB}najoungkim/COGS/165a7b669eade971fa47bf568a2e51925360fed8/data/"
_SHA256 = {
    "train.tsv": "220b3804b562c0156ee986eff1bdd15c27e52142549362a64f57baf86e304c78",
    "gen.tsv": "d013d9eee0bafc153f8decc85f42814ac97260f84964d980e1e2b84577b82361",
}


def _read(name: str) -> Iterator[AnnotatedExample]:
    file = DataFile(f"cogs/{name}", _URL + name, has_sha256(_SHA256[name]))
    for line in file.fetch().read_text(encoding="utf-8").splitlines():
        sentence, logical_form, case = line.split("\t")
        target = sentence.lower() if case == "primitive" else convert(logical_form)
        yield AnnotatedExample(sentence.replace(" .", "."), target, case=case)


_PARTS = Parts(
    functools.partial(_read, "train.tsv"),
    functools.partial(_read, "gen.tsv"),
    sizes=(24155, 21000),
    files=[f"cogs/{name}" for name in _SHA256],
)
COGS = Benchmark(
    "cogs",
    "COGS",
    SYNTAX,
    {"cogs": _PARTS},
    answer_tokens=168,
    categories=CATEGORIES,
    renamable=Renamable(words_except("none", *LINKS), ignores_case=True),
)
