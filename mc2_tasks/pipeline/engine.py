"""Joins a method to its pool, chunker and matcher, and caches what it chooses."""

import gc
import itertools
import json
import sys
from collections.abc import Container, Iterator, Sequence
from dataclasses import astuple, dataclass, field

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.examples import Example
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.progress import progress_bar
from mc2_tasks.core.query import Query, make_query
from mc2_tasks.core.tree import Nested, Tree
from mc2_tasks.pipeline.strategy import Strategy
from mc2_tasks.selection.job import Choice, Job, Pick
from mc2_tasks.storage.cache import Cache

CHOICES_VERSION = 1  # raise it when a built-in method chooses otherwise, to leave old caches behind


@dataclass(frozen=True)
class Selection:
    """One input's demonstrations."""

    examples: list[Example]  # in prompt order
    tree: "Tree | None"  # None from a method that makes no tree
    picks: Sequence[Pick] = field(default=(), repr=False, compare=False)  # for `mc2 explain`


class Engine:
    """Selects from one pool. Without `keep_models`, helper models are freed after each step."""

    def __init__(
        self, pool: Pool, strategy: Strategy, budget: Budget, seed: int | None, *, keep_models: bool
    ) -> None:
        self._strategy, self._keep_models = strategy, keep_models
        self._chunker, self._matcher = strategy.chunker(), strategy.matcher(pool)
        self._models = strategy.helper_models()
        self._tokens = strategy.token_matcher(pool)
        self._job = Job(
            pool, self._chunk, self._matcher, strategy.options, budget, seed, self._tokens
        )

    def select(self, inputs: Sequence[str]) -> list[Selection]:
        """The demonstrations for each input. Many at once is far faster than one by one."""
        pool, budget = self._job.pool, self._job.budget
        queries = [make_query(text, pool.rule) for text in inputs]
        wanted = {query.text: query for query in queries if budget.total(query)}
        choices = self._choose(wanted) if wanted and len(pool) else {}
        self._free_models()
        return [self._selection(choices.get(query.text, Choice(()))) for query in queries]

    def describe(self, only: Container[str] | None = None) -> dict[str, str]:
        """Everything that decides the choice, as the signature gives it, or `only` those fields."""
        job, method = self._job, self._strategy.method
        # Naming a model can take a call to the Hub, so it is done only where it is asked for.
        models = [model for model in self._models if only is None or model.option in only]
        fields = {
            **self._strategy.describe(),
            **{model.option: model.identity for model in models},
            **({"precision": job.options.precision} if self._models else {}),
            "pool": job.pool.identity,
            **job.budget.describe(),
            **({"seed": str(job.seed)} if method.seeded else {}),
        }
        return {name: value for name, value in fields.items() if only is None or name in only}

    def _chunk(self, queries: Sequence[Query]) -> list[Tree]:
        trees = list(self._chunker(queries))
        self._free_models()
        return trees

    def _free_models(self) -> None:
        if self._keep_models:
            return
        self._chunker.release()
        self._matcher.release()
        self._tokens.release()
        if self._models and (torch := sys.modules.get("torch")):
            gc.collect()
            torch.cuda.empty_cache()

    def _choose(self, queries: dict[str, Query]) -> dict[str, Choice]:
        def compute(texts: list[str]) -> Iterator[tuple[str, Choice]]:
            choices = self._strategy.method.choose(self._job, [queries[text] for text in texts])
            with progress_bar("Selecting", len(texts), "item") as bar:
                for text, choice in zip(texts, choices, strict=True):
                    yield text, choice
                    bar.update()

        # Users' code can change under the same name, so what it chooses is never cached.
        rule = self._job.pool.rule
        is_our_rule = getattr(rule, "__module__", "").startswith("mc2_tasks.")
        # With its index in memory, a method that needs no model is faster than the cache.
        is_quick = self._keep_models and not self._models
        if is_quick or not (self._strategy.is_built_in and is_our_rule):
            return dict(compute(list(queries)))
        model_keys = [model.cache_key for model in self._models]
        cache = Cache("choices", CHOICES_VERSION, self.describe(), rule.__name__, model_keys)
        stored = cache.fetch(queries, lambda texts: ({t: _pack(c)} for t, c in compute(texts)))
        return {text: _unpack(packed, queries[text]) for text, packed in stored.items()}

    def _selection(self, choice: Choice) -> Selection:
        examples = [self._job.pool.examples[pick.position] for pick in choice.picks]
        return Selection(examples, choice.tree, choice.picks)


def _pack(choice: Choice) -> bytes:
    """Serialise a choice without the input's words: some test sets must not be stored as text."""
    shape = choice.tree and _with_leaves(choice.tree, itertools.repeat("_"))
    return json.dumps([list(map(astuple, choice.picks)), shape]).encode()


def _unpack(packed: bytes, query: Query) -> Choice:
    picks, shape = json.loads(packed)
    return Choice(
        [Pick(at, primitive, span and tuple(span), *rest) for at, primitive, span, *rest in picks],
        shape and _with_leaves(shape, iter(query.primitives)),
    )


def _with_leaves(shape: Nested, leaves: Iterator[str]) -> Tree:
    if isinstance(shape, str):
        return next(leaves)
    return tuple(_with_leaves(child, leaves) for child in shape)
