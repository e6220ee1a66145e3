"""A run's score on parts of its items: a benchmark's own cases, and new compounds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from mc2_tasks.report.analysis.scores import right_items
from mc2_tasks.results.logs import Log
from mc2_tasks.results.runs import Run

SEEN, UNSEEN = "only seen compounds", "an unseen compound"
COMPOUNDS_KEPT = 10


@dataclass(frozen=True)
class Part:
    """A category of items, or one of its cases."""

    category: str
    case: str | None
    right: int
    items: int
    scores: dict[str, float]  # each metric's mean; empty if there are no items


def by_case(run: Run) -> list[Part]:
    """Each of the benchmark's categories, followed by its cases."""
    if not (run.log and run.benchmark and run.benchmark.categories):
        return []
    places, right, parts = defaultdict(list), right_items(run.log), []
    for place, item in enumerate(run.log.items):
        places[item.case].append(place)
    for category, cases in run.benchmark.categories.items():
        together = [place for case in cases for place in places[case]]
        parts.append(_part(category, None, together, run.log, right))
        parts += (_part(category, case, places[case], run.log, right) for case in cases)
    return parts


def by_compound(run: Run) -> list[Part]:
    """Score items with and without an unseen compound, then the compounds most often wrong."""
    if not (run.log and run.log.unseen and any(run.log.unseen)):
        return []
    log, right, places = run.log, right_items(run.log), defaultdict[str, list[int]](list)
    sides: dict[str, list[int]] = {SEEN: [], UNSEEN: []}
    for place, compounds in enumerate(run.log.unseen):
        sides[UNSEEN if compounds else SEEN].append(place)
        for compound in compounds:
            places[compound].append(place)
    wrong = {name: sum(not right[at] for at in found) for name, found in places.items() if right}
    worst = sorted(filter(wrong.get, wrong), key=lambda name: (-wrong[name], name))
    return [
        *(_part(side, None, found, log, right) for side, found in sides.items()),
        *(_part(UNSEEN, name, places[name], log, right) for name in worst[:COMPOUNDS_KEPT]),
    ]


def _part(
    category: str, case: str | None, places: list[int], log: Log, right: Sequence[bool]
) -> Part:
    scores = {name: float(values[places].mean()) for name, values in log.scores.items() if places}
    return Part(category, case, sum(right[at] for at in places if right), len(places), scores)
