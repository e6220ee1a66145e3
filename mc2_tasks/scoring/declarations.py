"""The places where a reply says that its answer follows, such as `Final answer:` or a box."""

import functools
import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mc2_tasks.scoring.markup import closing_brace

MAX_DECLARATIONS = 50  # only so many of the last are tried, which keeps the time linear


@dataclass(frozen=True)
class Declaration:
    """A label, box or tag that announces an answer."""

    text: str  # what a box or tag encloses, or else all that follows the label
    is_enclosed: bool
    # A plain `Output:` or `Answer:` may also introduce something else, such as a query's result.
    is_final: bool
    is_boxed: bool


def declarations(
    text: str, output_label: str, counts: Callable[[int], bool] = lambda _start: True
) -> Iterator[Declaration]:
    """Find a text's declarations, the last one first.

    Empty ones are skipped, and so are those at whose position `counts` is false.
    """
    found = deque(_find(text, output_label, counts), maxlen=MAX_DECLARATIONS)
    for opening, end in reversed(found):
        is_enclosed = end is not None
        declared = text[opening.end() : end].strip()
        if is_enclosed and (label := _pattern(output_label).match(declared)) and label["words"]:
            declared = declared[label.end() :].strip()
        elif opening["mark"] and not opening["unmark"]:  # as in **Answer: JUMP**
            declared = declared and opening["mark"] + declared
        if declared:
            is_final = is_enclosed or opening["words"].lower().startswith("final answer")
            yield Declaration(declared, is_enclosed, is_final, bool(opening["box"]))


def _find(
    text: str, output_label: str, counts: Callable[[int], bool]
) -> Iterator[tuple[re.Match[str], int | None]]:
    position = 0
    while opening := _pattern(output_label).search(text, position):
        end, position = None, opening.end()
        if not counts(opening.start()):
            continue
        if opening["box"]:
            end = closing_brace(text, opening.end())
        elif opening["tag"]:
            end = found if (found := text.find("</answer>", opening.end())) >= 0 else len(text)
        yield opening, end
        position = end or opening.end()


@functools.cache
def _pattern(output_label: str) -> re.Pattern[str]:
    closed = r"(?P<unmark>(?P=mark):?|:(?P=mark))?"
    return re.compile(
        r"(?P<box>\\(?:boxed|fbox) ?\{)|(?P<tag><answer>)"
        r"|(?<![^\W_])(?P<mark>\*{1,3}|_{1,3})?(?:(?:so,? )?the |my )?(?P<words>"
        rf"(?:final |correct )?(?:answer|{output_label})(?=[*_]{{0,3}}:)"
        r"|(?:final answer|(?:(?<=the )|(?<=my ))(?:correct )?answer) is\b"
        r"|final answer(?=[*_]{0,3} ?\n)"  # a heading
        rf"){closed}:?",
        re.IGNORECASE,
    )
