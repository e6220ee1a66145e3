"""What a reader must know about some of the runs before trusting their scores."""

from collections.abc import Iterator, Sequence

from mc2_tasks.results.metrics import EMPTY, EXECUTED
from mc2_tasks.results.runs import Run


def caveats(cells: Sequence[tuple[str, Run]]) -> Iterator[str]:
    """List the notes that apply to these runs, each of which comes with the name of its cell."""
    runs = [run for _, run in cells]
    for name, run in cells:
        if run.flaw and not run.dropped:
            yield f"{name}: {run.flaw}, so this score gets no rank and passes no gate."
        elif run.refused:
            yield f"{name}: the service refused {run.refused} of its requests, which score 0."
    if empty := [run for run in runs if run.scores.get(EMPTY)]:
        count, right = (round(sum(r.scores[m] * r.items for r in empty)) for m in (EMPTY, EXECUTED))
        yield (
            f"In {len(empty)} of {len(runs)} cells some answers are right only in that they, like "
            f"their golds, give no rows: {count} of {right} right answers."
        )
    if rescored := sum(run.is_rescored for run in runs):
        yield (
            f"{rescored} of {len(runs)} cells are from an earlier task version. Their logged "
            "replies were rescored under today's rules."
        )
    if prompts := sorted({run.spec.signed.get("prompt", "") for run in runs} - {""}):
        yield (
            f"Runs with prompt={' or '.join(prompts)} use the benchmark's grammar. Their steps can "
            "show what a split holds out, so they lie outside the dataset-agnostic setting."
        )
    if unlogged := sum(run.log is None for run in runs):
        yield (
            f"{unlogged} of {len(runs)} cells have no sample log, and so no paired test, shots, "
            "prompt length, breakdown or items. Pass --log_samples to lm_eval."
        )
