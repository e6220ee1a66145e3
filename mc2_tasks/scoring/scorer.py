"""From replies and a gold to the metrics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from rapidfuzz.distance import Levenshtein

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.examples import Example, annotated, golds_of
from mc2_tasks.scoring.extraction import Found, Labels, Rule, find_answer
from mc2_tasks.scoring.shielding import shield
from mc2_tasks.scoring.syntax import MAX_ANSWER_CHARACTERS, Syntax
from mc2_tasks.scoring.thinking import (
    NOTHING_KNOWN,
    Thinking,
    after_first_thought,
    has_mark,
    visible_part,
)

Swap = Callable[[str], str]

FILTER = "canonical"  # lm-eval files a task's metrics under the name of a filter
METRICS = ("exact_match", "edit_similarity", "well_formed")
MAJORITY = "majority_match"  # only where an item has several replies


class Answer(str):
    """A reply's answer in canonical form, with how it was found."""

    tokens: tuple[str, ...]
    well_formed: bool
    found: Found
    reply: str
    thinking: Thinking

    def note(self) -> dict[str, str]:
        """Say, for a sample log, how the answer was found."""
        return {"span": self.found.span, "rule": self.found.rule.value}


@dataclass(frozen=True)
class Grade:
    """The metrics of one reply, and the answer that was found in it."""

    metrics: dict[str, float]
    answer: Answer


class Judge(Protocol):
    """Decides what canonical forms cannot, such as whether two queries give the same rows."""

    @property
    def metrics(self) -> Sequence[str]:
        """The metrics that it adds to `METRICS`."""

    def check(self, gold: str, example: Example) -> None:
        """Raise UserError for a gold that it cannot judge by."""

    def __call__(self, answer: str, gold: str, example: Example) -> dict[str, float]:
        """Give its own metrics, and any of `METRICS` that it overrules."""


@dataclass(frozen=True)
class Scorer:
    """Scores replies in one syntax, to prompts with these labels."""

    syntax: Syntax
    labels: Labels
    has_steps: bool = False  # then a reply that declares no answer has stopped among its steps
    judge: Judge | None = None

    def grade(
        self, reply: str | None, example: Example, thinking: Thinking, swap: Swap = str
    ) -> Grade:
        """Score a reply against the closest of an example's right answers."""
        grades = []
        for gold in map(str.strip, golds_of(example)):
            scorer, expected = self._for_gold(gold, example)
            answer = scorer.read(reply, thinking, swap)
            metrics = scorer._compare(answer, gold, expected)
            metrics |= self.judge(answer.found.span, gold, example) if self.judge else {}
            grades.append(Grade(metrics, answer))
        return max(grades, key=lambda grade: [grade.metrics[name] for name in METRICS])

    def check(self, example: Example) -> None:
        """Raise UserError if a right answer of this example cannot be scored against."""
        for gold in map(str.strip, golds_of(example)):
            if self.judge:
                self.judge.check(gold, example)
            self._for_gold(gold, example)

    def read(
        self, reply: str | None, thinking: Thinking = NOTHING_KNOWN, swap: Swap = str
    ) -> Answer:
        """Find the answer in a reply, and give its canonical form.

        For a relabelled item, `swap` exchanges made-up words with the symbols that they stand for.
        """
        shielded = shield(reply or "", self.syntax)
        visible, ends_in_thinking = visible_part(shielded.text, thinking)
        found = find_answer(swap(visible), self.syntax, self.labels)
        found = replace(found, span=shielded.restore(found.span))
        if self.syntax.spans is None and not thinking.is_open:
            found = replace(found, wrapped=[*found.wrapped, *self._with_marks(reply or "")])
        if self.has_steps and found.rule not in (Rule.DECLARED, Rule.START):
            found = Found("", Rule.NO_ANSWER)
        if ends_in_thinking and not found.span:
            found = replace(found, rule=Rule.CUT_OFF)
        if self.syntax.silence and found.rule is Rule.NO_ANSWER and visible.strip():
            found = replace(found, rule=Rule.NO_CALL)
        canonical = self.syntax.parse(
            self.syntax.silence if found.rule is Rule.NO_CALL else found.span
        )
        tokens = canonical or tuple(self.syntax.tokens(found.span[:MAX_ANSWER_CHARACTERS]))
        answer = Answer(" ".join(tokens))
        answer.tokens, answer.well_formed = tokens, bool(canonical)
        answer.found = replace(found, span=swap(found.span))  # as the model wrote it
        answer.reply, answer.thinking = swap(reply or ""), thinking
        return answer

    def _for_gold(self, gold: str, example: Example) -> tuple["Scorer", tuple[str, ...]]:
        """Give the scorer that suits a gold, and the gold's tokens. A gold is never searched."""
        syntax = self.syntax
        if syntax.silence and not annotated(example).tools:
            syntax = replace(syntax, silence="")
        expected = syntax.parse(gold)
        if syntax.silence and not (expected or syntax.opens(gold)):
            expected = syntax.parse(syntax.silence)
        if syntax.fallback and not expected:
            syntax = syntax.fallback
            expected = syntax.parse(gold)
        if not expected:
            raise UserError(
                f"the gold {excerpt(gold)} is not an answer that this scorer can parse, in at most "
                f"{MAX_ANSWER_CHARACTERS} characters. scorer=text takes any text."
            )
        return self if syntax is self.syntax else replace(self, syntax=syntax), expected

    def _compare(self, answer: Answer, gold: str, expected: tuple[str, ...]) -> dict[str, float]:
        # A gold may itself hold what looks like a label, a fence or a mark of thinking.
        is_verbatim = answer.reply.strip() == gold and not answer.thinking.is_open
        if is_verbatim or any(self.syntax.parse(text) == expected for text in answer.found.wrapped):
            return dict.fromkeys(METRICS, 1.0)
        return {
            "exact_match": float(answer.well_formed and answer.tokens == expected),
            "edit_similarity": Levenshtein.normalized_similarity(answer.tokens, expected),
            "well_formed": float(answer.well_formed),
        }

    def _with_marks(self, reply: str) -> list[str]:
        """List the readings of a reply in which a mark of thinking is part of the answer's text."""
        text = after_first_thought(reply)
        if not has_mark(text):
            return []
        found = find_answer(text, self.syntax, self.labels)
        return [reading for reading in (found.span, *found.wrapped) if has_mark(reading)]
