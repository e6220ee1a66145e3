"""Top-k (Liu et al., 2022) and MMR (Ye et al., 2023). Both show their best example last."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mc2_tasks.core.pool import Positions
from mc2_tasks.core.query import Query
from mc2_tasks.selection.job import Choice, Draft, Job, Pick
from mc2_tasks.selection.similarity import Scores, Similarity

RELEVANCE = 0.5  # MMR's lambda
MMR_BLOCK = 64  # queries that take their steps together, so that a matcher can batch its work


def top_k(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
    """Choose the examples that are most similar to the whole input."""
    for query, similarity in zip(queries, job.match([q.text for q in queries]), strict=True):
        free = Draft(job.pool, query).candidates(None)
        count = min(job.budget.total(query), len(free))
        yield best_last(similarity.ranked(similarity.top(free, count)) if count else [], similarity)


def mmr(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
    """Maximal marginal relevance: each example is like the input, and unlike those before it."""
    for start in range(0, len(queries), MMR_BLOCK):
        block = queries[start : start + MMR_BLOCK]
        similarities = job.match([query.text for query in block])
        searches = [_Search(job, *pair) for pair in zip(block, similarities, strict=True)]
        active = searches
        while active := [search for search in active if search.take_one()]:
            taken = [job.pool.inputs[search.chosen[-1]] for search in active]
            for search, similarity in zip(active, job.match(taken), strict=True):
                search.avoid(similarity)
        yield from (best_last(search.chosen, search.relevance) for search in searches)


class _Search:
    """MMR for one query."""

    def __init__(self, job: Job, query: Query, relevance: Similarity) -> None:
        self.relevance, self._draft = relevance, Draft(job.pool, query)
        self.chosen: list[int] = []
        self._count = min(job.budget.total(query), int(self._draft.free.sum()))
        self._redundancy = np.full_like(relevance.scores, -np.inf)
        self._exact_to_chosen: list[Callable[[Positions], Scores]] = []

    def take_one(self) -> bool:
        """Take the next example, and say whether more are wanted."""
        if self._count:
            ranking = self._marginal() if self.chosen else self.relevance
            self.chosen.append(self._draft.take(ranking.best(self._draft.candidates(None))))
        return len(self.chosen) < self._count

    def avoid(self, to_chosen: Similarity) -> None:
        """Note how similar the pool is to the example that was just taken."""
        np.maximum(self._redundancy, to_chosen.scores, out=self._redundancy)
        self._exact_to_chosen += [to_chosen.exact] if to_chosen.exact else []

    def _marginal(self) -> Similarity:
        def exact(positions: Positions) -> Scores:
            redundancy = np.max([each(positions) for each in self._exact_to_chosen], axis=0)
            return _trade_off(self.relevance.settled(positions), redundancy)

        scores = _trade_off(self.relevance.scores, self._redundancy)
        return Similarity(
            scores, exact if self.relevance.exact else None, self.relevance.close_call
        )


def _trade_off(relevance: Scores, redundancy: Scores) -> Scores:
    return RELEVANCE * relevance - (1 - RELEVANCE) * redundancy


def best_last(best_first: Sequence[int], similarity: Similarity) -> Choice:
    """Reverse these examples, so that the best is last, and note each one's similarity."""
    return Choice([Pick(at, similarity=float(similarity.scores[at])) for at in best_first[::-1]])
