"""From a reply and a gold to the three metrics."""

from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.scoring.answers import Answer, Labels, Syntax, read_answer

METRICS = ("exact_match", "edit_similarity", "well_formed")


@dataclass(frozen=True)
class Scorer:
    """Scores replies in one syntax, to prompts with these labels."""

    syntax: Syntax
    labels: Labels

    def read(self, reply: str | None) -> Answer:
        """Find the answer in a reply, and give its canonical form."""
        return read_answer(self.syntax, reply, self.labels)

    def score(self, answer: Answer, gold: str) -> dict[str, float]:
        """The value of each of `METRICS`."""
        expected = self.read(gold)
        if not expected.well_formed:
            raise UserError(
                f"the gold {excerpt(gold)} is not an answer that this scorer can parse."
            )
        return {
            "exact_match": float(answer.well_formed and answer.tokens == expected.tokens),
            "edit_similarity": Levenshtein.normalized_similarity(answer.tokens, expected.tokens),
            "well_formed": float(answer.well_formed),
        }
