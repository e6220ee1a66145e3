"""`forecast`, this project's own method: predicts the query's target, and shows examples of it.

A ridge regression on the query's nearest examples forecasts the local structures of its target.
Those are then covered together with what `cover` covers. Cover-LS (Levy et al., 2023) trains a
parser for that forecast.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mc2_tasks.core.pool import Positions
from mc2_tasks.core.query import Query
from mc2_tasks.selection.job import Choice, Job, Pick
from mc2_tasks.selection.methods.cover import Covering
from mc2_tasks.selection.methods.features import FeatureIndex, Wanted
from mc2_tasks.selection.methods.postings import Postings, starts_a_run
from mc2_tasks.selection.methods.structures import StructureIndex
from mc2_tasks.selection.methods.threads import one_thread
from mc2_tasks.selection.methods.word_classes import Ids

NEIGHBOURS = 150  # examples that the regression is fitted on
RIDGE = 0.1
LEAST_CONFIDENCE = 0.05
BALANCE = 2  # the weight of all structures, against that of all the input's features
DECAY = 0.2  # what is left of a structure's weight each time a chosen example has it
LESSON_CONFIDENCE, LESSONS = 0.3, 4  # what `mc2 explain` shows of each example


@dataclass(frozen=True)
class Forecast:
    """The structures that a target probably has. Confidences are whole thousandths."""

    structures: Ids
    confidences: NDArray[np.float64]


def forecast(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
    """Cover the input and its forecast target. The example most like the forecast goes last."""
    for query in queries:
        with one_thread():
            choice = _choose(job, query)
        yield choice


def _choose(job: Job, query: Query) -> Choice:
    inputs, targets = job.index(FeatureIndex), job.index(StructureIndex)
    features, length = inputs.features_of(query.text)
    neighbours, *_ = Covering(job.pool, query, inputs, length, [features]).shortlist(NEIGHBOURS)
    expected = predict(features, neighbours, targets.postings)
    return covering_both(job, query, features, length, expected)


def covering_both(
    job: Job, query: Query, features: Wanted, length: int, expected: Forecast
) -> Choice:
    """Choose examples that cover the input's features and its target's likely structures."""
    inputs, targets = job.index(FeatureIndex), job.index(StructureIndex)
    weights = expected.confidences * targets.postings.rarity(expected.structures)
    weights = np.round(weights * BALANCE * features.weights.sum() / (weights.sum() or 1))
    wanted = Wanted(targets.postings, expected.structures, weights, np.full(len(weights), DECAY))
    covering = Covering(job.pool, query, inputs, length, [features, wanted])
    chosen = np.array(covering.choose(job.budget.total(query)), np.intp)
    return Choice(_picks(chosen, expected, targets, explains=job.explains))


def predict(query: Wanted, neighbours: Positions, targets: Postings) -> Forecast:
    """Kernel ridge regression, from the features of inputs to the structures of their targets."""
    kernel = _cosines(query, neighbours)
    np.fill_diagonal(kernel, 1 + RIDGE)
    mixture = np.linalg.solve(kernel[:-1, :-1], kernel[-1, :-1])
    found, counts = targets.features_in(neighbours)
    structures = np.sort(found)
    structures = structures[starts_a_run(structures)]
    # Rounded twice, so that the solver's last digits cannot decide even a value on a boundary.
    sums = np.bincount(targets.columns(found, structures), mixture.repeat(counts))[1:].round(8)
    confidences = np.round(1000 * sums.clip(max=1))
    likely = confidences >= 1000 * LEAST_CONFIDENCE
    return Forecast(structures[likely].astype(np.int64), confidences[likely])


def _cosines(query: Wanted, neighbours: Positions) -> NDArray[np.float64]:
    """Compute the cosines between inputs' features, with the query last. The diagonal is unused."""
    found, counts = query.postings.features_in(neighbours)
    sizes = np.append(counts, len(query.features))
    found = np.append(found, query.features.astype(found.dtype))
    # Most features belong to one input alone, and add to no product. They share column 0.
    in_order = np.sort(found)
    shared = in_order[~starts_a_run(in_order)]
    shared = shared[starts_a_run(shared)]
    matrix = np.zeros((len(sizes), len(shared) + 1), np.float32)
    starts = np.arange(0, matrix.size, len(shared) + 1).repeat(sizes)
    matrix.reshape(-1)[starts + query.postings.columns(found, shared)] = 1
    matrix[:, 0] = 0
    norms = np.sqrt(sizes.clip(min=1))
    cosines: NDArray[np.float64] = matrix @ matrix.T / np.outer(norms, norms)
    return cosines


def _picks(
    chosen: Positions, expected: Forecast, targets: StructureIndex, *, explains: bool
) -> list[Pick]:
    """Order the examples, and note with each the likely structures that it is the last to show."""
    if not len(chosen):
        return []
    has = targets.postings.membership(chosen, expected.structures)
    sizes = targets.postings.features_in(chosen)[1]
    likeness = has @ expected.confidences / (1000 * sizes + expected.confidences.sum())
    order = np.argsort(-likeness, kind="stable")
    if not explains:
        return [Pick(int(chosen[at])) for at in order[::-1]]

    # A structure is the lesson of the first in that order to have it.
    teachers = order[has[order].argmax(axis=0)]
    is_lesson = has.any(axis=0) & (expected.confidences >= 1000 * LESSON_CONFIDENCE)
    weights = expected.confidences * targets.postings.rarity(expected.structures)
    ranked = np.argsort(-weights, kind="stable")
    lessons = {at: ranked[(is_lesson & (teachers == at))[ranked]][:LESSONS] for at in order[::-1]}
    names = targets.names(chosen.tolist(), expected.structures[np.concatenate([*lessons.values()])])

    def describe(own: Ids) -> tuple[str, ...]:
        """Spell out structures for `mc2 explain`. One with no copied word is given only once."""
        sure = {
            names[expected.structures[value]]: expected.confidences[value] / 1000 for value in own
        }
        return tuple(f"{name}  ({confidence:.0%})" for name, confidence in sure.items())

    return [Pick(int(chosen[at]), lessons=describe(own)) for at, own in lessons.items()]
