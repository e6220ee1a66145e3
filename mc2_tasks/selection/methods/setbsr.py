"""Set-BSR (Gupta, Gardner and Singh, 2023): examples that between them match every input token."""

from collections.abc import Iterator, Sequence

import numpy as np

from mc2_tasks.core.pool import Positions
from mc2_tasks.core.query import Query
from mc2_tasks.selection.job import Choice, Draft, Job
from mc2_tasks.selection.methods.nearest import best_last
from mc2_tasks.selection.similarity import Scores, Similarity, TokenMatches


def set_bsr(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
    """Greedily raises the mean, over the input's tokens, of each one's best match in the set."""
    for query, matches in zip(queries, job.match_tokens([q.text for q in queries]), strict=True):
        draft = Draft(job.pool, query)
        chosen: list[int] = []
        covering: list[int] = []
        count = min(job.budget.total(query), int(draft.free.sum()))
        while len(chosen) < count:
            best = _greatest_gain(matches, covering, draft)
            if best is None:
                covering = []  # start afresh, keeping what was chosen
            else:
                chosen.append(draft.take(best))
                covering.append(best)
        own = _own_scores(matches)
        yield best_last(own.ranked(np.array(chosen, np.intp)), own)


def _greatest_gain(matches: TokenMatches, covering: list[int], draft: Draft) -> int | None:
    """Find the free example that raises the score of `covering` the most, if any raises it."""
    if not covering:
        return _own_scores(matches).best(draft.candidates(None))
    covered = _covered(matches.scores[:, covering])
    excess, margins = matches.scores - covered, matches.margins(covered)
    gains, doubts = excess.clip(min=0).sum(axis=0), margins[:, 0] @ (excess > -margins)
    surely = (gains - doubts).max(where=draft.free, initial=0)
    close: Positions = np.flatnonzero(draft.free & (gains + doubts > surely))
    if not len(close):
        return None
    if len(close) == 1 and surely > 0:
        return int(close[0])
    excess = matches.exact(close) - _covered(matches.exact(np.array(covering)))
    gains = excess.clip(min=0).sum(axis=0)
    return int(close[gains.argmax()]) if gains.any() else None


def _covered(scores: Scores) -> Scores:
    best: Scores = scores.max(axis=1, keepdims=True)
    return best


def _own_scores(matches: TokenMatches) -> Similarity:
    return Similarity(
        matches.scores.mean(axis=0),
        lambda positions: matches.exact(positions).mean(axis=0),
        matches.close_call,
    )
