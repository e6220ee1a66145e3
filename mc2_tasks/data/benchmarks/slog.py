"""SLOG (Li et al., 2023): structural generalisation in COGS's language, without variables."""

import re
import zipfile
from collections.abc import Iterator

from mc2_tasks.core.examples import AnnotatedExample
from mc2_tasks.data.benchmarks.benchmark import Benchmark, Parts, Renamable, words_except
from mc2_tasks.data.download import GITHUB, DataFile, has_sha256
from mc2_tasks.scoring.syntax import MalformedError, Syntax

ROLES = ("agent", "theme", "recipient", "ccomp", "xcomp", "nmod")
MAX_DEPTH = 50  # the deepest gold has under 20 levels

CATEGORIES = {
    "recursion depth": (
        *("PP_3", "CP_3", "center_embed_3", "PP_5-12", "CP_5-12", "center_embed_5-12"),
    ),
    "modified phrases in new roles": (
        *("PP_modif_subj", "PP_modif_iobj", "RC_modif_subj", "RC_modif_iobj"),
    ),
    "new gap positions": ("RC_iobj_extracted", "Q_iobj_ditransV"),
    "new wh-questions": (
        *("Q_subj_active", "Q_subj_passive", "Q_dobj_ditransV", "Q_modified_NPs", "Q_long_mv"),
    ),
}


# Answers, such as `eat ( theme = cake , agent = * boy )`.

_WORD = r"[^\W_]+(?:[-'_][^\W_]+)*"
_ROLE = rf"{_WORD}(?:\s*\.\s*{_WORD})?\s*="
_TERM = rf"{_WORD}\s?\((?=\s*{_ROLE})"  # the start of one
_STEPS = (
    rf"(?<=[(,=.*])\s*(?:{_WORD}|\?)|(?<==)\s*\*",
    r"(?<!\))\s*[(,=.]",
    r"\s*\)",
    rf"(?<=\))\s*,(?=\s*{_ROLE})",  # but not a comma in prose
    rf"(?<=\))(?:\s?(?:{_WORD} )?|\s?[;,.&+]?\s{{1,2}}){_TERM}",  # a second event
)
_RUN = re.compile(
    rf"(?:(?<!\S)\* ?(?={_WORD} ?\( ?nmod)|(?<![^\W_])(?<![^\W_][-'_]))"
    rf"(?:{_ROLE} ?)?{_TERM}(?:{'|'.join(_STEPS)})*"
    rf"|\A{_WORD}(?=\.?\s*\Z)"  # the target of a one-word training example
)
_TOKEN = re.compile(rf"{_WORD}|\S")


def _tokens(answer: str) -> list[str]:
    return _TOKEN.findall(answer.casefold())


def _canonical(answer: str) -> list[str]:
    """List the answer's tokens, with the roles of each term sorted."""
    stack = ["", *reversed(_tokens(answer))]
    canonical = _term(stack, depth=0)
    if stack != [""]:
        raise MalformedError
    return canonical


def _term(stack: list[str], depth: int) -> list[str]:
    if _skip(stack, "?"):
        return ["?"]
    head = ["*", _word(stack)] if _skip(stack, "*") else [_word(stack)]
    if not _skip(stack, "("):
        return head
    roles: list[list[str]] = []
    while not roles or _skip(stack, ","):
        role = [_word(stack), *([".", _word(stack)] if _skip(stack, ".") else [])]
        if not _skip(stack, "=") or depth > MAX_DEPTH:
            raise MalformedError
        roles.append([",", *role, "=", *_term(stack, depth + 1)])
    if not _skip(stack, ")"):
        raise MalformedError
    return [*head, "(", *[token for role in sorted(roles) for token in role][1:], ")"]


def _skip(stack: list[str], token: str) -> bool:
    return stack[-1] == token and bool(stack.pop())


def _word(stack: list[str]) -> str:
    if not stack[-1][:1].isalnum():
        raise MalformedError
    return stack.pop()


# The split.

_URL = f"{GITHUB}bingzhilee/SLOG/1c55df85006d58b842520c79dcb8e1b43df2836f/data/"
_TRAIN = DataFile(
    "slog/train.tsv",
    f"{_URL}varfree_LF/train.tsv",
    has_sha256("0afc442d1cfca446a3c356c58e979df631d19f863b62edd2c4d6cc70a34e0778"),
)
_TEST = DataFile(
    "slog/generalization_sets.zip",
    f"{_URL}generalization_sets.zip",
    has_sha256("99a13618b033b9f5721107f4c163d035d92a2fee340b217a5a1f6abc63842647"),
)
_PASSWORD = b"SLOG"  # its authors publish it: the lock is only against crawlers


def _parse(text: str) -> Iterator[AnnotatedExample]:
    for line in text.splitlines():
        sentence, target, case = line.split("\t")
        yield AnnotatedExample(re.sub(r" ([.?])$", r"\1", sentence), target.strip(), case=case)


def _read_train() -> Iterator[AnnotatedExample]:
    return _parse(_TRAIN.fetch().read_text(encoding="utf-8"))


def _read_test() -> Iterator[AnnotatedExample]:
    """Unzips in memory: the test set must never lie on disk as text."""
    with zipfile.ZipFile(_TEST.fetch()) as archive:
        return _parse(archive.read("generalization_sets/gen_varfreeLF.tsv", _PASSWORD).decode())


SLOG = Benchmark(
    "slog",
    "SLOG",
    Syntax(_RUN.finditer, _canonical, _tokens),
    {"slog": Parts(_read_train, _read_test, sizes=(32755, 17000), files=(_TRAIN.name, _TEST.name))},
    answer_tokens=320,
    categories=CATEGORIES,
    renamable=Renamable(words_except(*ROLES), ignores_case=True),
    caution=(
        "this output holds SLOG test items as text. Its authors ask that they be kept out of "
        "training data, so do not publish it."
    ),
)
