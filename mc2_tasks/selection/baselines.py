"""The paper's baselines. Both take a covering row for each primitive, in input order."""

import math
from collections.abc import Iterator, Sequence

from mc2_tasks.core.hashing import digest
from mc2_tasks.core.pool import Rows
from mc2_tasks.selection.job import Choice, Draft, Job, Pick, Query
from mc2_tasks.selection.similarity import Similarity, distance_from


def random_rows(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
    for query in queries:
        draft = Draft(job.pool, query)
        picks: list[Pick] = []
        for position, candidates in _turns(job, query, draft):
            # A hash as the generator: no version of Python or NumPy can change its draws.
            draw = int(digest(job.seed, query.text, len(picks)), 16)
            picks.append(Pick(draft.take(int(candidates[draw % len(candidates)])), position))
        yield Choice(picks)


def global_matching(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
    similarities = job.match([query.text for query in queries])
    for query, similarity in zip(queries, similarities, strict=True):
        draft = Draft(job.pool, query)
        picks: list[Pick] = []
        to_chosen: list[Similarity] = []
        for position, candidates in _turns(job, query, draft):
            if job.options.diversity and picks:
                to_chosen.extend(job.match([job.pool.inputs[picks[-1].row]]))
                top_tenth = similarity.top(candidates, math.ceil(len(candidates) / 10))
                row = distance_from(to_chosen).best(top_tenth)
            else:
                row = similarity.best(candidates)
            picks.append(Pick(draft.take(row), position, similarity=float(similarity.scores[row])))
        yield Choice(picks)


def _turns(job: Job, query: Query, draft: Draft) -> Iterator[tuple[int, Rows]]:
    """Each primitive's position and the rows then open to it, until the pool runs out."""
    for position, primitive in enumerate(query.primitives):
        for _ in range(job.shots):
            if len(candidates := draft.candidates(primitive)):
                yield position, candidates
