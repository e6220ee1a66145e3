"""From replies and a gold to the metrics."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from rapidfuzz.distance import Levenshtein

from mc2_tasks.core.errors import UserError, excerpt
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
class Scorer:
    """Scores replies in one syntax, to prompts with these labels."""

    syntax: Syntax
    labels: Labels
    has_steps: bool = False  # then a reply that declares no answer has stopped among its steps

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
        canonical = self.syntax.parse(found.span)
        tokens = canonical or tuple(self.syntax.tokens(found.span[:MAX_ANSWER_CHARACTERS]))
        answer = Answer(" ".join(tokens))
        answer.tokens, answer.well_formed = tokens, bool(canonical)
        answer.found = replace(found, span=swap(found.span))  # as the model wrote it
        answer.reply, answer.thinking = swap(reply or ""), thinking
        return answer

    def score(self, answer: Answer, gold: str) -> dict[str, float]:
        """Compute each of `METRICS`. The gold is parsed as it is, and never searched."""
        expected = self.syntax.parse(gold := gold.strip())
        if not expected:
            if self.syntax.fallback:
                fallback = self._fallback
                return fallback.score(fallback.read(answer.reply, answer.thinking), gold)
            raise UserError(
                f"the gold {excerpt(gold)} is not an answer that this scorer can parse."
            )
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

    @property
    def _fallback(self) -> "Scorer":
        return replace(self, syntax=self.syntax.fallback or self.syntax)
