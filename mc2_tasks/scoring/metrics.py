"""The three metrics of one reply."""

from rapidfuzz.distance import Levenshtein

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.scoring.answers import Answer, Syntax, read_answer

METRICS = ("exact_match", "edit_similarity", "well_formed")


def score(syntax: Syntax, answer: Answer, gold: str) -> dict[str, float]:
    expected = read_answer(syntax, gold)
    if not expected.well_formed:
        raise UserError(f"the gold {excerpt(gold)} is not an answer that this scorer can parse.")
    return {
        "exact_match": float(answer.well_formed and answer.tokens == expected.tokens),
        "edit_similarity": Levenshtein.normalized_similarity(answer.tokens, expected.tokens),
        "well_formed": float(answer.well_formed),
    }
