"""What a reader must know about some of the runs before trusting their scores."""

from collections.abc import Iterator, Sequence

from mc2_tasks.pipeline.notices import MANY
from mc2_tasks.report.runs import Run
from mc2_tasks.scoring.extraction import Rule
from mc2_tasks.scoring.likelihood import GREEDY_MATCH, UNTEMPLATED_CHAT_MODEL
from mc2_tasks.scoring.thinking import is_end_of_turn


def caveats(cells: Sequence[tuple[str, Run]]) -> Iterator[str]:
    """The notes that apply to these runs, each of which comes with the name of its cell."""
    runs = [run for _, run in cells]
    yield from _on_unfinished_thoughts(cells)
    if rescored := sum(run.is_rescored for run in runs):
        yield (
            f"{rescored} of {len(runs)} cells are from an earlier task version. Their logged "
            "replies were rescored under today's rules."
        )
    if prompts := sorted({run.signature.how.get("prompt", "") for run in runs} - {""}):
        yield (
            f"Runs with prompt={' or '.join(prompts)} use the benchmark's grammar. Their steps can "
            "show what a split holds out, so they lie outside the dataset-agnostic setting."
        )
    if hidden := [run for run in runs if run.is_chat_api and run.log and run.log.has_empty_reply]:
        yield (
            f"{len(hidden)} cells from a chat API have empty replies. lm-eval does not "
            "say why a reply ended, so those may be cut-off thoughts: `mc2 check` can tell."
        )
    untemplated = (run for run in runs if run.metric(GREEDY_MATCH) and "chat" not in run.flags)
    if models := sorted({run.model for run in untemplated if is_end_of_turn(run.end_token)}):
        yield f"{', '.join(models)}: {UNTEMPLATED_CHAT_MODEL}"
    if unlogged := sum(run.log is None for run in runs):
        yield (
            f"{unlogged} of {len(runs)} cells have no sample log, and so no paired test, shots, "
            "prompt length, breakdown or items. Pass --log_samples to lm_eval."
        )


def _on_unfinished_thoughts(cells: Sequence[tuple[str, Run]]) -> Iterator[str]:
    """Such a score depends on the limit on tokens, which its reader must know."""
    shares = {
        name: share
        for name, run in cells
        if run.log and (share := run.log.share(Rule.CUT_OFF) or 0) >= MANY
    }
    if shares:
        worst = max(shares, key=shares.__getitem__)
        others = f" So do {MANY:.0%} or more in {len(shares) - 1} of the other cells."
        yield (
            f"{worst}: {shares[worst]:.0%} of the replies end inside thinking, and score 0."
            f"{others if len(shares) > 1 else ''}"
        )
