"""Joins a method to its pool, chunker and matcher, and caches what it chooses."""

import gc
import itertools
import sys
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mc2_tasks.core.cache import Cache
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example
from mc2_tasks.core.pool import Mask, Pool, Where
from mc2_tasks.core.progress import progress_bar
from mc2_tasks.core.query import MAX_PRIMITIVES, Query, make_query
from mc2_tasks.core.tree import Tree
from mc2_tasks.selection import prebuilt
from mc2_tasks.selection.job import Choice, Job, Pick, reachable
from mc2_tasks.selection.matchers.vector import VectorMatcher
from mc2_tasks.selection.methods.mc2 import in_input_order
from mc2_tasks.selection.packing import CHOICES_VERSION, pack, unpack
from mc2_tasks.selection.strategy import Plugins, Strategy


@dataclass(frozen=True)
class Selection:
    """One input's demonstrations."""

    examples: list[Example]  # in prompt order
    tree: "Tree | None"  # None from a method that makes no tree
    picks: Sequence[Pick] = field(default=(), repr=False, compare=False)  # for `mc2 explain`


class Engine:
    """Selects from one pool. Without `keep_models`, helper models are freed after each step.

    With `withholds_twins`, a query is not shown its twins, as it is never shown its own input.
    """

    def __init__(
        self, pool: Pool, strategy: Strategy, *, keep_models: bool, withholds_twins: bool
    ) -> None:
        self.withholds_twins = withholds_twins
        self._strategy, self._keep_models = strategy, keep_models
        self._chunker, self._matcher = strategy.chunker(), strategy.matcher(Pool([]))
        self._models = strategy.helper_models()
        self._tokens = strategy.token_matcher(Pool([]))
        self.counts: Counter[str] = Counter()  # of the choices that depend on a helper model
        self._indexes: dict[object, object] = {}
        self.use(pool)

    @property
    def pool(self) -> Pool:
        return self._job.pool

    def use(self, pool: Pool) -> None:
        """Select from another pool, with the helper models that are already loaded."""
        self._matcher, self._tokens = self._matcher.on(pool), self._tokens.on(pool)
        spec, budget = self._strategy.spec, self._strategy.budget
        tools = self._chunk, self._matcher, spec, budget, self._tokens
        self._job = Job(pool, *tools, explains=not self._keep_models, indexes=self._indexes)

    def select(
        self, inputs: Sequence[str], wheres: Sequence[Where | None] = (), most: int = MAX_PRIMITIVES
    ) -> list[Selection]:
        """Choose each input's demonstrations. Many at once is far faster than one by one.

        `wheres` says for each input which examples it may be shown. `most` limits its primitives.
        """
        self._require_readable_script()
        queries = [self._query(text, most) for text in inputs]
        wanted = [query for query in queries if self._has_choice(query)]
        if any(where is not None for where in wheres):
            selections = self._select_where(queries, wheres)
        else:
            choices = self._choose({query.text: query for query in wanted}) if wanted else {}
            selections = [self._selection(choices.get(query.text, Choice(()))) for query in queries]
        self._free_models()
        return selections

    def _query(self, text: str, most: int) -> Query:
        query = make_query(text, self.pool.rule, most=most)
        twins = self.pool.twins_of(query.text) if self.withholds_twins else []
        if not twins:
            return query
        allowed = np.ones(len(self.pool), bool)
        allowed[twins] = False
        return replace(query, allowed=allowed)

    def _has_choice(self, query: Query) -> bool:
        is_any_allowed = len(self.pool) if query.allowed is None else query.allowed.any()
        return bool(self._job.budget.total(query) and is_any_allowed)

    def _require_readable_script(self) -> None:
        """Refuse to leave the choice to a default helper model, which knows only English."""
        unnamed = [m.option for m in self._models if not m.is_named]
        if unnamed and self.pool.is_in_another_script:
            raise UserError(
                f"the inputs are not in the Latin script, but the default {' and '.join(unnamed)} "
                "can only read English. Name a model for your language, such as embedding_model="
                "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2. Or use cover, "
                "forecast, or topk with matcher=bm25, which need no model."
            )

    def _select_where(
        self, queries: Sequence[Query], wheres: Sequence[Where | None]
    ) -> list[Selection]:
        """Choose among the allowed examples, with no cache: a function cannot be part of a key."""
        distinct = {id(where): where for where in wheres if where is not None}
        masks = {key: self.pool.allowed(where) for key, where in distinct.items()}
        narrowed = (
            query
            if where is None
            else replace(query, allowed=_both(query.allowed, masks[id(where)]))
            for query, where in zip(queries, wheres, strict=True)
        )
        restricted = {at: query for at, query in enumerate(narrowed) if self._has_choice(query)}
        computed = self._compute(list(restricted.values())) if restricted else ()
        choices = {place: choice for place, (_, choice) in zip(restricted, computed, strict=True)}
        return [
            self._selection(choices.get(at, Choice(())), condition)
            for at, condition in enumerate(wheres)
        ]

    def describe(self, only: Container[str] | None = None) -> dict[str, str]:
        """Everything that decides the choice, as the signature gives it, or `only` those fields."""
        job, method = self._job, self._strategy.method
        # Naming a model can take a call to the Hub, so it is done only where it is asked for.
        models = [model for model in self._models if only is None or model.option in only]
        fields = {
            **self._strategy.describe(),
            **{model.option: model.identity for model in models},
            **({"precision": job.spec.precision} if self._models else {}),
            "pool": job.pool.identity,
            **job.budget.describe(),
            **({"seed": str(job.spec.seed)} if method.seeded else {}),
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

    def decided_by(self) -> dict[str, str]:
        """Give the key of a prebuilt choice. The device is left out, so that all get the same."""
        return {**self.describe(), "primitives": self._job.pool.rule.__name__}

    def _choose(self, queries: dict[str, Query]) -> dict[str, Choice]:
        # Users' code can change under the same name, so what it chooses is never stored.
        rule = self._job.pool.rule
        is_our_rule = getattr(rule, "__module__", "").startswith("mc2_tasks.")
        # With its index in memory, a method that needs no model is faster than the cache. And a
        # pool that keeps changing would never find its choices there.
        is_quick = self._keep_models and (not self._models or self.pool.is_changed)
        if is_quick or not (self._strategy.plugins == Plugins() and is_our_rule):
            return dict(self._compute(list(queries.values())))
        shipped = self._prebuilt(queries) if self._models and not self._keep_models else {}
        others = [text for text in queries if text not in shipped]
        if not others:
            return shipped

        def compute(texts: list[str]) -> Iterator[dict[str, bytes]]:
            chosen = self._compute([queries[text] for text in texts])
            return ({text: pack(choice)} for text, choice in chosen)

        model_keys = [model.cache_key for model in self._models]
        of_the_pool = [rule.__name__, *(["without twins"] if self.withholds_twins else [])]
        cache = Cache("choices", CHOICES_VERSION, self.describe(), *of_the_pool, model_keys)
        stored = cache.fetch(others, compute)
        return shipped | {text: unpack(packed, queries[text]) for text, packed in stored.items()}

    def _prebuilt(self, queries: dict[str, Query]) -> dict[str, Choice]:
        method, found = self._strategy.method.name, {}
        if self._job.spec.prebuilt and method == "cm":
            complete = prebuilt.find(self.decided_by() | {"method": "mc2"}, queries)
            found = {text: in_input_order(choice) for text, choice in complete.items()}
        elif self._job.spec.prebuilt:
            found = prebuilt.find(self.decided_by(), queries)
        self.counts.update(prebuilt=len(found), computed=len(queries) - len(found))
        return found

    def _compute(self, queries: Sequence[Query]) -> Iterator[tuple[str, Choice]]:
        method, matcher = self._strategy.method, self._matcher
        if isinstance(matcher, VectorMatcher) and not (self._keep_models or method.takes_k):
            matcher.narrow(reachable(self._job, queries))
        choices = iter(method.choose(self._job, queries))
        first = next(choices)  # it waits for chunking and encoding, which have their own bars
        with progress_bar("Selecting", len(queries), "item") as bar:
            for query, choice in zip(queries, itertools.chain([first], choices), strict=True):
                yield query.text, choice
                bar.update()

    def _selection(self, choice: Choice, where: Where | None = None) -> Selection:
        examples = [self.pool.at(pick.position, where) for pick in choice.picks]
        return Selection(examples, choice.tree, choice.picks)


def _both(first: Mask | None, second: Mask) -> Mask:
    return second if first is None else first & second
