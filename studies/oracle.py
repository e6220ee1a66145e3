"""A selector that is given the gold, to measure how much room better selection has left.

It is `forecast` with a perfect forecast, and cheats, so it is a study and no method. Use it as
`mc2 compare DIR --methods studies/oracle.py:oracle`, with GOLDS naming the file of test items.
"""

import os
from collections.abc import Iterator, Sequence

import numpy as np

from mc2_tasks import Example
from mc2_tasks.core.budget import Budget
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.query import Query, make_query
from mc2_tasks.core.spec import FileSpec, SelectionSpec
from mc2_tasks.data.files.examples import layout_of, read_examples
from mc2_tasks.selection.job import Job
from mc2_tasks.selection.methods.features import FeatureIndex
from mc2_tasks.selection.methods.forecast import Forecast, covering_both
from mc2_tasks.selection.methods.structures import StructureIndex


def oracle(
    _pool: Sequence[str],
    queries: Sequence[str],
    budgets: Sequence[int],
    *,
    examples: Sequence[Example],
) -> Iterator[list[int]]:
    """Choose as `forecast` would if it knew each gold. Golds are indexed, but never chosen."""
    pool = Pool([*examples, *read_examples(os.environ["GOLDS"], layout_of(FileSpec(), "auto"))])
    places = {(example.input, example.target): place for place, example in enumerate(examples)}
    original = [places.get((example.input, example.target), -1) for example in pool.examples]
    job = Job(
        pool, lambda _: (), lambda _: (), SelectionSpec(), Budget(fixed=budgets[0]), lambda _: ()
    )
    for text in queries:
        query = Query(text, make_query(text, pool.rule).primitives, np.array(original) >= 0)
        found, _ = job.index(StructureIndex).postings.features_in(
            np.array(pool.with_input(text)[:1])
        )
        gold = Forecast(found.astype(np.int64), np.full(len(found), 1000.0))
        choice = covering_both(job, query, *job.index(FeatureIndex).features_of(text), gold)
        yield [original[pick.position] for pick in choice.picks]
