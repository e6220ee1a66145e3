"""Joins a method to its pool, chunker and matcher, and remembers what it chose."""

import gc
import json
import sys
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

from mc2_tasks.chunkers import CHUNKERS
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import Options
from mc2_tasks.core.pool import Example, Pool
from mc2_tasks.core.progress import progress_bar
from mc2_tasks.core.signature import TASK_VERSION
from mc2_tasks.core.tree import Tree, tidy
from mc2_tasks.helper_models.model import HelperModel
from mc2_tasks.matchers import MATCHERS
from mc2_tasks.selection.job import Choice, Job, Pick, Query, make_query
from mc2_tasks.selection.methods import METHODS, Method
from mc2_tasks.selection.plugins import (
    OwnChunker,
    OwnMatcher,
    OwnMethod,
    own_chunker,
    own_matcher,
    own_method,
)
from mc2_tasks.storage.cache import Cache

DEFAULT_SEED = 1234  # lm-eval's


@dataclass(frozen=True)
class Selection:
    """One input's demonstrations."""

    examples: list[Example]  # in prompt order
    tree: "Tree | None"  # None from a method that makes no tree
    _picks: Sequence[Pick] = field(default=(), repr=False, compare=False)


def find_method(method: str | OwnMethod) -> Method:
    if callable(method):
        return own_method(method)
    if method not in METHODS:
        raise UserError(f"{method!r} is not a method. Use {', '.join(METHODS)} or a function.")
    return METHODS[method]


def options_read(method: Method, options: Options) -> set[str]:
    """The selection and runtime options that make a difference to `method`."""
    models = [model.option for model in helper_models(method, options)]
    return {*method.reads, *models, *(("device", "precision") if models else ())}


def helper_models(method: Method, options: Options) -> list[HelperModel]:
    models = {
        "chunker": CHUNKERS[options.selection.chunker](options).model,
        "matcher": MATCHERS[options.selection.matcher](Pool([]), options).model,
    }
    return [model for role, model in models.items() if model and role in method.reads]


def check_rules(method: Method, options: Options) -> None:
    rules = options.selection
    if "degree" in method.reads and rules.degree == "root" and rules.chunker == "ppl":
        raise UserError(
            "degree=root changes nothing on the binary trees of chunker=ppl: use chunker=benepar."
        )


class Engine:
    def __init__(
        self,
        pool: Pool,
        method: Method,
        options: Options,
        chunker: OwnChunker | None = None,
        matcher: OwnMatcher | None = None,
    ) -> None:
        self._pool, self._method, self._options = pool, method, options
        self._chunker = CHUNKERS[options.selection.chunker](options)
        self._matcher = MATCHERS[options.selection.matcher](pool, options)
        self._chunk = own_chunker(chunker) if chunker else self._chunker
        self._match = own_matcher(matcher, pool) if matcher else self._matcher
        self._models = helper_models(method, options)
        # Users' code can change under the same name, so what it chooses is never cached.
        our_rule = getattr(pool.rule, "__module__", "").startswith("mc2_tasks.")
        self._cacheable = method in METHODS.values() and our_rule and not (chunker or matcher)

    def select(
        self, inputs: Sequence[str], shots: int, seed: int | None, *, keep_models: bool
    ) -> list[Selection]:
        """Without `keep_models`, each helper model is freed as soon as its step is done."""

        def chunk(queries: Sequence[Query]) -> list[Tree]:
            trees = list(self._chunk(queries))
            if not keep_models:
                self._free_models()
            return trees

        queries = [make_query(text, self._pool.rule) for text in inputs]
        wanted = {query.text: query for query in queries if query.primitives and shots}
        job = Job(self._pool, chunk, self._match, self._options.selection, shots, seed)
        choices = self._choose(job, wanted) if wanted and len(self._pool) else {}
        if not keep_models:
            self._free_models()
        return [self._selection(choices.get(query.text, Choice(()))) for query in queries]

    def describe(
        self, shots: int, seed: int | None, only: Container[str] | None = None
    ) -> dict[str, str]:
        """Everything that decides the rows, as the signature gives it, or `only` those fields."""
        rules = self._options.selection
        # Naming a model can take a call to the Hub, so it is done only where it is asked for.
        models = [model for model in self._models if only is None or model.option in only]
        fields = {
            "method": self._method.name,
            **{name: str(getattr(rules, name)).lower() for name in self._method.reads},
            **{model.option: model.identity for model in models},
            **({"precision": self._options.runtime.precision} if self._models else {}),
            "pool": self._pool.identity,
            "shots": str(shots),
            **({"seed": str(seed)} if self._method.seeded else {}),
        }
        return {name: value for name, value in fields.items() if only is None or name in only}

    def _free_models(self) -> None:
        self._chunker.release()
        self._matcher.release()
        if self._models and (torch := sys.modules.get("torch")):
            gc.collect()
            torch.cuda.empty_cache()

    def _choose(self, job: Job, queries: dict[str, Query]) -> dict[str, Choice]:
        def compute(texts: list[str]) -> Iterator[tuple[str, Choice]]:
            choices = self._method.choose(job, [queries[text] for text in texts])
            with progress_bar("Selecting", len(texts), "item") as bar:
                for text, choice in zip(texts, choices, strict=True):
                    yield text, choice
                    bar.update()

        if not self._cacheable:
            return dict(compute(list(queries)))
        cache = Cache(
            "choices",
            TASK_VERSION,
            self.describe(job.shots, job.seed),
            self._pool.rule.__name__,
            [model.cache_key for model in self._models],
        )
        stored = cache.fetch(queries, lambda texts: [{t: _pack(c) for t, c in compute(texts)}])
        return {text: _unpack(packed) for text, packed in stored.items()}

    def _selection(self, choice: Choice) -> Selection:
        examples = [self._pool.examples[pick.row] for pick in choice.picks]
        return Selection(examples, choice.tree, choice.picks)


def _pack(choice: Choice) -> bytes:
    return json.dumps([[list(vars(pick).values()) for pick in choice.picks], choice.tree]).encode()


def _unpack(packed: bytes) -> Choice:
    picks, tree = json.loads(packed)
    return Choice(
        [
            Pick(row, primitive, span and tuple(span), score)
            for row, primitive, span, score in picks
        ],
        tree and tidy(tree),
    )
