"""The metrics of likelihood mode, which come from one forward pass over prompt and gold."""

import math

BITS_PER_BYTE = "gold_bits_per_byte"
GREEDY_MATCH = "greedy_match"
HIGHER_IS_BETTER = {BITS_PER_BYTE: False, GREEDY_MATCH: True}


def score_likelihood(gold: str, log_probability: float, is_greedy: bool) -> dict[str, float]:
    """Compute an item's metrics. The probability includes an answer's start and end."""
    bits = -log_probability / math.log(2)
    return {BITS_PER_BYTE: bits / max(1, len(gold.encode())), GREEDY_MATCH: float(is_greedy)}
