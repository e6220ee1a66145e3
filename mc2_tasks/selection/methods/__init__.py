"""The table of selection methods."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from mc2_tasks.core.query import Query
from mc2_tasks.selection.job import Choice, Job
from mc2_tasks.selection.methods import baselines, cover, forecast, mc2, nearest, setbsr


@dataclass(frozen=True)
class Method:
    """A way to choose demonstrations. Its signature and contract tests follow from these fields."""

    name: str
    choose: Callable[[Job, Sequence[Query]], Iterable[Choice]]
    options: tuple[str, ...] = ()  # those that decide its choice; `matcher` brings its model along
    seeded: bool = False  # whether the few-shot seed changes its choice
    reads_targets: bool = False  # the pool's; no method sees a query's
    covers: bool = True  # whether it promises to cover every primitive that the pool has
    takes_k: bool = True  # False if it chooses for each primitive, so that no fixed number suits it
    about: str = ""  # for `mc2 list`
    identity: tuple[tuple[str, str], ...] = ()  # further fields of its signature


_TREE_OPTIONS = ("chunker", "matcher", "visit", "degree", "coverage")

# In the order in which a report lists them.
METHODS = {
    method.name: method
    for method in (
        Method("random", baselines.at_random, seeded=True, about="any that cover the primitives"),
        Method(
            "global",
            baselines.global_matching,
            ("matcher", "diversity"),
            takes_k=False,
            about="for each primitive, the one most like the input",
        ),
        Method(
            "cm",
            mc2.chunk_and_match,
            _TREE_OPTIONS,
            takes_k=False,
            about="those of mc2, in the order of their primitives",
        ),
        Method(
            "mc2",
            mc2.complete,
            _TREE_OPTIONS,
            takes_k=False,
            about="matched to each level of the input's tree",
        ),
        Method(
            "topk", nearest.top_k, ("matcher",), covers=False, about="those most like the input"
        ),
        Method(
            "mmr",
            nearest.mmr,
            ("matcher",),
            covers=False,
            about="like the input, and unlike each other",
        ),
        Method(
            "setbsr",
            setbsr.set_bsr,
            ("token_model", "token_layer"),
            covers=False,
            about="a set that matches every token of the input",
        ),
        Method("cover", cover.cover, about="a set that covers the input's word patterns"),
        Method(
            "forecast",
            forecast.forecast,
            reads_targets=True,
            about="a set that covers the input and a forecast of its target",
        ),
    )
}
