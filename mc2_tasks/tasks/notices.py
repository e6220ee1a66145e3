"""What a run tells its user about its prompts and its replies."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import warn_once
from mc2_tasks.core.examples import Item, first_id
from mc2_tasks.scoring.extraction import Rule
from mc2_tasks.tasks.coverage import uncovered
from mc2_tasks.tasks.prompted import PromptedItem
from mc2_tasks.tasks.source import Source

MANY = 0.05  # the share of a task's replies from which a fault in them is worth a warning

_REMEDIES = {
    Rule.CUT_OFF: (
        "end inside thinking, and score 0. Give the model more room, as with --gen_kwargs "
        "max_gen_toks=8192. If they repeat themselves, room will not help: try sampling, as with "
        "--gen_kwargs do_sample=true temperature=0.6. If they were not cut off, the mark that ends "
        "thinking was lost or is not one we know: add think_end_token to --model_args"
    ),
    Rule.TOO_LONG: (
        "are empty or fill all their room, as they do if the model's thinking is cut off. Give it "
        "more, as with --gen_kwargs max_gen_toks=8192"
    ),
    Rule.NO_ANSWER: (
        "hold no answer, and score 0. Read some with --log_samples. A common cause is a chat "
        "model run without --apply_chat_template"
    ),
}


def log_prompts(
    task: str, source: Source, budget: Budget, prompted: Sequence[PromptedItem]
) -> None:
    """Log how many demonstrations there are, what the data lack, and what a limit took away."""
    if budget.is_zero_shot or not prompted:
        return
    split, total = source.tested["split"], len(prompted)
    shots = [len(prompt.shown) for prompt in prompted]
    spread = f" on average, from {min(shots)} to {max(shots)}" if len(set(shots)) > 1 else ""
    if set(shots) != {budget.fixed}:
        warn_once(f"{task}: an item gets {fmean(shots):.3g} demonstrations{spread}")
    inputs = [prompt.item.example.input for prompt in prompted]
    pool, has_twins = source.data.pool, source.data.is_users
    if seen := sum(bool(pool.with_input(t) or (has_twins and pool.twins_of(t))) for t in inputs):
        warn_once(
            f"{split}: {seen} of {total} test inputs also occur in the pool "
            "(an item is never shown its own input)"
        )
    pairs = () if budget.fixed else zip(inputs, prompted, strict=True)  # k promises no coverage
    gaps = [uncovered(text, prompt.shown, source.data.rule) for text, prompt in pairs]
    if lacking := sum(map(bool, gaps)):
        some = sorted({primitive for gap in gaps for primitive in gap})[:5]
        warn_once(
            f"{split}: {lacking} of {total} items have a primitive that no "
            f"demonstration covers, such as {', '.join(map(repr, some))}"
        )
    losses = [prompt.dropped for prompt in prompted if prompt.dropped]
    if losses:
        warn_once(
            f"{task}: {len(losses)} of {total} items lost demonstrations to "
            f"mc2_max_prompt_tokens, {fmean(losses):.1f} each on average"
        )


def log_origin(task: str, counts: Counter[str]) -> None:
    """Log how many selections come from this machine, unless all were prebuilt."""
    if counts["computed"]:
        warn_once(
            f"{task}: {counts['prebuilt']} selections are prebuilt, and {counts['computed']} "
            "were computed on this machine"
        )


def log_repeats(task: str, items: Sequence[Item]) -> None:
    """Warn if the test rows hold fewer items than they seem to."""
    distinct = len({first_id(item.id) for item in items})
    if distinct < len(items):
        warn_once(
            f"{task}: the {len(items)} test rows are {distinct} distinct items. The score counts "
            "every row, but `mc2 report` takes the rows of an item for one piece of evidence."
        )


def log_replies(task: str, rules: Sequence[str], *, is_zero_shot: bool) -> None:
    """Warn if many score 0 for a reason other than being wrong."""
    # With no example to show it the form, a model may well give no answer.
    counts = Counter(rule for rule in rules if not (is_zero_shot and rule == Rule.NO_ANSWER))
    for rule, remedy in _REMEDIES.items():
        if counts[rule] and counts[rule] >= MANY * len(rules):
            warn_once(f"{task}: {counts[rule]} of {len(rules)} replies {remedy}.")
