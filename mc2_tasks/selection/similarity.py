"""Ranking pool rows by similarity, so that float noise never decides a near tie."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.pool import Rows

Scores = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Similarity:
    """How similar each pool row is to one text. Ties go to the earlier row.

    Scores computed in batches vary a little with their neighbours in the batch. A matcher that has
    such noise gives `exact`, which scores a few rows without it, and a `close_call` margin that is
    well above twice the noise.
    """

    scores: Scores
    exact: Callable[[Rows], Scores] | None = None
    close_call: float = 0.0

    def best(self, rows: Rows) -> int:
        return int(self.top(rows, 1)[0])

    def top(self, rows: Rows, count: int) -> Rows:
        """The `count` most similar of `rows`, which are in pool order, as is the result."""
        scores = self.scores[rows]
        cutoff = scores.max() if count == 1 else np.partition(scores, -count)[-count]
        sure = scores > cutoff + self.close_call
        close = rows[~sure & (scores >= cutoff - self.close_call)]
        places = count - np.count_nonzero(sure)
        if len(close) > places:
            close = close[np.argsort(-self.settled(close), kind="stable")[:places]]
        return np.sort(np.concatenate([rows[sure], close]))

    def settled(self, rows: Rows) -> Scores:
        return self.exact(rows) if self.exact else self.scores[rows]


# Gives each text's similarity to the pool. It gets all texts at once, so that it can batch them.
Match = Callable[[Sequence[str]], Iterable[Similarity]]


def distance_from(similarities: Sequence[Similarity]) -> Similarity:
    """Ranks first the rows that are least similar on average."""
    return Similarity(
        scores=-np.mean([similarity.scores for similarity in similarities], axis=0),
        exact=lambda rows: -np.mean([each.settled(rows) for each in similarities], axis=0),
        close_call=max(similarity.close_call for similarity in similarities),
    )
