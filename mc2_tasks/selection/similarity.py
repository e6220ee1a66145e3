"""Ranking pool examples by similarity, so that float noise never decides a near tie."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.pool import Positions

Scores = NDArray[np.floating[Any]]

NEARLY_SAME = 1e-3  # how far a cosine may lie under 1


@dataclass(frozen=True)
class Similarity:
    """How similar each pool example is to one text. Ties go to the earlier example.

    Scores computed in batches vary a little with their neighbours in the batch. A matcher that has
    such noise gives `exact`, which scores a few examples without it, and a `close_call` margin
    that is well above twice the noise.
    """

    scores: Scores
    exact: Callable[[Positions], Scores] | None = None
    close_call: float = 0.0

    def best(self, positions: Positions) -> int:
        """Find the most similar of `positions`."""
        return int(self.top(positions, 1)[0])

    def top(self, positions: Positions, count: int) -> Positions:
        """Find the `count` most similar of `positions`, keeping their pool order."""
        scores = self.scores[positions]
        cutoff = scores.max() if count == 1 else np.partition(scores, -count)[-count]
        sure = scores > cutoff + self.close_call
        close = positions[~sure & (scores >= cutoff - self.close_call)]
        places = count - np.count_nonzero(sure)
        if len(close) > places:
            close = close[np.argsort(-self.settled(close), kind="stable")[:places]]
        return np.sort(np.concatenate([positions[sure], close]))

    def ranked(self, positions: Positions) -> list[int]:
        """All of `positions`, the most similar first."""
        left, order = np.sort(positions), []
        while len(left):
            order.append(self.best(left))
            left = left[left != order[-1]]
        return order

    def settled(self, positions: Positions) -> Scores:
        """Score these examples free of the rounding noise of batching."""
        return self.exact(positions) if self.exact else self.scores[positions]


# Gives each text's similarity to the pool. It gets all texts at once, so that it can batch them.
Match = Callable[[Sequence[str]], Iterable[Similarity]]


def distance_from(similarities: Sequence[Similarity]) -> Similarity:
    """Ranks first the examples that are least similar on average."""
    return Similarity(
        scores=-np.mean([similarity.scores for similarity in similarities], axis=0),
        exact=lambda positions: (
            -np.mean([each.settled(positions) for each in similarities], axis=0)
        ),
        close_call=max(similarity.close_call for similarity in similarities),
    )


@dataclass(frozen=True)
class TokenMatches:
    """For each token of a text, its best match in each pool example: tokens by examples.

    `exact` and `close_call` are as in `Similarity`.
    """

    scores: Scores
    exact: Callable[[Positions], Scores]
    close_call: float

    def margins(self, scores: Scores) -> Scores:
        """`close_call` for each of these scores. Noise in a vector hardly moves a cosine near 1.

        A full stop has nearly the same vector in every sentence, so that thousands of examples
        would otherwise be close calls. Such cosines must be computed in double precision.
        """
        sines = np.sqrt(1 - np.minimum(scores, 1) ** 2)
        return self.close_call * np.where(1 - scores < NEARLY_SAME / 2, 2 * sines + 1e-3, 1)


MatchTokens = Callable[[Sequence[str]], Iterable[TokenMatches]]
