"""Finds the answer in what a model meant to show, without a look at the gold."""

import bisect
import enum
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mc2_tasks.scoring.declarations import Declaration, declarations
from mc2_tasks.scoring.markup import (
    FENCE,
    code_blocks,
    fenced_blocks,
    outermost_code,
    undo_latex,
    unwrappings,
)
from mc2_tasks.scoring.prose import is_prose
from mc2_tasks.scoring.syntax import MAX_ANSWER_CHARACTERS, Spans, Syntax

# What may stand before an answer that a text starts with: marks, and a name for the answer.
_MARKS = r"(?:[\s*_`\"'\u2018\u201c#>$-]|\\[(\[]){0,40}"
_NAMES = "actions?|funql|logical form|parse|query|response|result|solution|sparql|sql|translation"
_LEAD_IN = re.compile(rf"{_MARKS}(?:(?i:{_NAMES})[*_]{{0,3}}:{_MARKS})?")
# What may stand before a label on its line where the answer is code: marks, or words of English.
_SENTENCE = re.compile(r"[\s*_#>-]*(?:[A-Z][\w\s,.!?;'\u2019()*]*:?)?(?:\$|\\[(\[])*\s*")
_LONGEST_LEAD = 200
_REMARK = re.compile(r"\W{0,4}[A-Z][a-z]+\b")


class Rule(enum.StrEnum):
    """How an answer was found, or why none was. Sample logs record the value."""

    DECLARED = "declared"
    START = "start"
    FENCE = "fence"
    LAST = "last"
    NO_CALL = "calls nothing"
    NO_ANSWER = "no answer"
    CUT_OFF = "ends in thinking"
    TOO_LONG = "cut for length"


UNFINISHED = (Rule.CUT_OFF, Rule.TOO_LONG)  # the reply ran out of room before its answer


@dataclass(frozen=True)
class Labels:
    """The words before an input and an output in the prompt, which replies tend to repeat."""

    input: str
    output: str

    def input_line(self) -> re.Pattern[str]:
        """Make a pattern for the input's label at a line's start, with any Markdown round it."""
        return re.compile(rf"^[ \t>#]{{0,8}}[*_]{{0,3}}{self.input}[*_]{{0,3}}:", re.MULTILINE)


@dataclass(frozen=True)
class Found:
    """The span of a reply that is its answer."""

    span: str
    rule: Rule
    # Where any text is an answer, quotes or a label may be part of it. This is the span with them.
    wrapped: Sequence[str] = ()


def find_answer(text: str, syntax: Syntax, labels: Labels) -> Found:
    """Find the answer in a reply's visible text: steps 2 and 3 in docs/scoring.md."""
    text = _own_part(text.replace("\r\n", "\n").strip(), syntax, labels)
    found = _search(text, syntax, labels)
    return found if found.span else Found("", Rule.NO_ANSWER)


def _own_part(text: str, syntax: Syntax, labels: Labels) -> str:
    """Strip an echo of the query from a reply, and any examples that it goes on to make up."""
    head, *examples = labels.input_line().split(text, maxsplit=2)
    if not examples or _opens_with_answer(head.strip(), syntax, labels):
        return head.strip()
    # Several `Input:` lines and then a final answer: the model was going through demonstrations.
    if examples[1:] and any(
        declaration.is_final for declaration in declarations(examples[1], labels.output)
    ):
        return examples[1]
    echo, _, rest = examples[0].partition("\n")
    _, label, same_line = echo.partition(f" {labels.output}:")
    own = f"{label}{same_line}\n{rest}".strip()
    return own.removesuffix("```").strip() if head.count("```") % 2 else own


def _opens_with_answer(head: str, syntax: Syntax, labels: Labels) -> bool:
    if syntax.spans is None:  # any text would do, but not one that only introduces what follows
        introduction = re.sub(r"```\w{0,20}\Z", "", head).rstrip("*_ \n")
        return bool(introduction) and not introduction.endswith(":")
    found = _search(head, syntax, labels)
    return bool(found.span) and found.rule in (Rule.DECLARED, Rule.START)


def _search(text: str, syntax: Syntax, labels: Labels) -> Found:
    if syntax.spans is None:
        return _search_any_text(text, syntax, labels)

    def tidy(part: str) -> str:
        if syntax.keeps_spaces:
            return part
        return re.sub(r"\n{3,}", "\n\n", re.sub(r" ?\n ?", "\n", re.sub(r"[^\S\n]+", " ", part)))

    text = tidy(text)
    for declared in declarations(text, labels.output):
        # A label that is not final is judged by how its text starts, so not all of that is read.
        part = tidy(_plain(declared if declared.is_final else _start_of(declared), syntax))
        span = _leading(part, syntax.spans)
        if span or declared.is_final:
            return Found(span or next(iter(_all_spans(part, syntax.spans)), ""), Rule.DECLARED)
    if span := _leading(text, syntax.spans):
        return Found(span, Rule.START)
    for block in reversed(list(fenced_blocks(text))):
        if span := _in_block(block["code"], syntax.spans):
            return Found(span, Rule.FENCE)
    return Found("".join(_all_spans(text, syntax.spans)[-1:]), Rule.LAST)


def _search_any_text(text: str, syntax: Syntax, labels: Labels) -> Found:
    def forms(part: str) -> list[str]:
        return [part.strip()] if syntax.is_literal else unwrappings(part)

    wrapped, rule = [text, *outermost_code(text)], Rule.START
    if found := list(declarations(text, labels.output, _where_labels_count(text, syntax))):
        # The first label too, since later ones may be part of the answer.
        declared, first = found[0], found[-1]
        text, rule = _plain(declared, syntax), Rule.DECLARED
        opening = _first_paragraphs(first.text, syntax)
        is_inside = first.text.rfind(declared.text.lstrip("*_")) < len(opening)
        wrapped += [] if first.is_enclosed else [first.text, *[opening] * is_inside]
        wrapped += [*forms(declared.text), text]
    blocks = list(code_blocks(text))
    if blocks and blocks[0].start() == 0:
        text = blocks[0]["code"]
    elif found:
        text = text if found[0].is_enclosed else _first_paragraphs(text, syntax)
    elif blocks:
        text, rule = blocks[-1]["code"], Rule.FENCE
    *outer, span = forms(text)
    return Found(span, rule, [*wrapped, *outer])


def _where_labels_count(text: str, syntax: Syntax) -> Callable[[int], bool]:
    """Tell a label from the same words inside an answer, as in `echo "Answer: 42"`."""
    bounds = [at for block in code_blocks(text) for at in block.span("code")]

    def counts(start: int) -> bool:
        place = bisect.bisect_right(bounds, start)
        before = text[max(0, start - _LONGEST_LEAD, bounds[place - 1] if place % 2 else 0) : start]
        if place % 2:  # in a fence, where the model may be copying the prompt's layout
            return not before.strip()
        line = before.rpartition("\n")[2]
        # Below other text, one # is a comment in the code and no heading.
        is_comment = line.strip() == "#" and bool(before.removesuffix(line).strip())
        return not syntax.is_literal or (bool(_SENTENCE.fullmatch(line)) and not is_comment)

    return counts


def _first_paragraphs(text: str, syntax: Syntax) -> str:
    """Cut a declared answer at a blank line, unless it is code and more code follows."""
    for gap in re.finditer(r"\n[ \t]{0,8}\n\s*", text):
        if not syntax.is_literal or is_prose(text, gap.end()) or _REMARK.match(text, gap.end()):
            return text[: gap.start()]
    return text


def _plain(declared: Declaration, syntax: Syntax) -> str:
    """Undo LaTeX in a declared answer, unless it is code."""
    is_code = FENCE.match(declared.text) or (syntax.is_literal and not declared.is_boxed)
    return declared.text if is_code else undo_latex(declared.text).strip()


def _start_of(declared: Declaration) -> Declaration:
    return replace(declared, text=declared.text[: 2 * MAX_ANSWER_CHARACTERS])


def _leading(text: str, spans: Spans) -> str:
    """Find the answer that the text starts with, in a fence or not."""
    block = next(fenced_blocks(text), None)
    if block and _LEAD_IN.fullmatch(text, 0, block.start()):
        return _in_block(block["code"], spans)
    first = next(spans(text), None)
    return first[0] if first and _LEAD_IN.fullmatch(text, 0, first.start()) else ""


def _in_block(code: str, spans: Spans) -> str:
    found = list(spans(code))
    starts_with_one = found and _LEAD_IN.fullmatch(code, 0, found[0].start())
    return found[0 if starts_with_one else -1][0] if found else ""


def _all_spans(text: str, spans: Spans) -> list[str]:
    return [span[0] for span in spans(text)]
