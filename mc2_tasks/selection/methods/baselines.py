"""The paper's baselines. Both take a covering example for each primitive, in input order."""

import math
from collections.abc import Iterator, Sequence

from mc2_tasks.core.hashing import digest
from mc2_tasks.core.pool import Positions
from mc2_tasks.core.query import Query
from mc2_tasks.selection.job import Choice, Draft, Job, Pick
from mc2_tasks.selection.similarity import Similarity, distance_from


def at_random(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
    """For each primitive, any example that covers it. Under a fixed `k`, any examples at all."""
    for query in queries:
        draft = Draft(job.pool, query)
        picks: list[Pick] = []
        for number, candidates in _turns(job, query, draft):
            # A hash as the generator: no version of Python or NumPy can change its draws.
            draw = int(digest(job.spec.seed, query.text, len(picks)), 16)
            picks.append(Pick(draft.take(int(candidates[draw % len(candidates)])), number))
        yield Choice(picks)


def global_matching(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
    """For each primitive, the covering example that is most similar to the whole input."""
    similarities = job.match([query.text for query in queries])
    for query, similarity in zip(queries, similarities, strict=True):
        draft = Draft(job.pool, query)
        picks: list[Pick] = []
        to_chosen: list[Similarity] = []
        for number, candidates in _turns(job, query, draft):
            if job.spec.diversity and picks:
                to_chosen.extend(job.match([job.pool.inputs[picks[-1].position]]))
                top_tenth = similarity.top(candidates, math.ceil(len(candidates) / 10))
                position = distance_from(to_chosen).best(top_tenth)
            else:
                position = similarity.best(candidates)
            picks.append(
                Pick(draft.take(position), number, similarity=float(similarity.scores[position]))
            )
        yield Choice(picks)


def _turns(job: Job, query: Query, draft: Draft) -> Iterator[tuple[int | None, Positions]]:
    """Each primitive's number and the examples then open to it, until the pool runs out."""
    for number in job.budget.places(query):
        primitive = None if number is None else query.primitives[number]
        candidates = draft.candidates(primitive)
        if not len(candidates):
            return
        yield number, candidates
