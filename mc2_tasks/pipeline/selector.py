"""The Python interface to selection."""

import threading
from collections.abc import Iterable
from os import PathLike
from typing import Any

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Example
from mc2_tasks.core.options import DEFAULT_SEED, options_with_role, parse_options
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.primitives import RULES, PrimitiveRule, warn_if_unspaced
from mc2_tasks.core.roles import Role
from mc2_tasks.pipeline.engine import Engine, Selection
from mc2_tasks.pipeline.strategy import Strategy, find_method
from mc2_tasks.selection.plugins import OwnChunker, OwnMatcher, OwnMethod

# `augment` needs a benchmark's trees, which a list of examples does not have.
_OPTIONS = [*(name for name in options_with_role(Role.SELECTION) if name != "augment"), "device"]


class Selector:
    """Chooses demonstrations for an input from a pool of examples.

    Helper models load when first needed, and bad input raises ValueError. A selector can be
    pickled, and threads can share one.

    Args:
        examples: The pool to choose from.
        method: A built-in method, such as "mc2", "topk" or "forecast", or your own function.
        chunker: How MC² cuts an input into a tree: "ppl", "benepar" or a function.
        matcher: How similarity is measured: "vector", "bm25" or a function.
        primitives: What demonstrations must cover: "words", "characters" or a function.
        num_fewshot: The number of demonstrations for each primitive of the input.
        seed: The seed of the method "random".
        **options: The tasks' other selection options, such as `k` for a fixed number.

    >>> pool = [Example("jump twice", "JUMP JUMP"), Example("walk left", "LEFT WALK")]
    >>> Selector(pool, "cover", k=1).select("look twice").examples
    [Example(input='jump twice', target='JUMP JUMP')]
    """

    def __init__(
        self,
        examples: Iterable[Example],
        method: str | OwnMethod = "mc2",
        *,
        chunker: str | OwnChunker = "ppl",
        matcher: str | OwnMatcher = "vector",
        primitives: str | PrimitiveRule = "words",
        num_fewshot: int = 1,
        seed: int = DEFAULT_SEED,
        **options: str | bool | int | PathLike[str] | None,
    ) -> None:
        pool = tuple(map(_checked, examples))
        keywords = {"chunker": chunker, "matcher": matcher, "primitives": primitives}
        self._arguments = (
            pool,
            method,
            dict(keywords, num_fewshot=num_fewshot, seed=seed, **options),
        )
        named = {name: part for name, part in keywords.items() if not callable(part)}
        strategy = Strategy(
            find_method(method),
            parse_options({**named, **options}, _OPTIONS),
            chunker if callable(chunker) else None,
            matcher if callable(matcher) else None,
        )
        strategy.check()
        if strategy.options.k and not strategy.method.takes_k:
            warn_once(f"{strategy.method.name} chooses for each primitive, and does not use k")
        rule = primitives if callable(primitives) else RULES[primitives]
        warn_if_unspaced([example.input for example in pool], rule)
        budget = strategy.budget(num_fewshot)
        self._engine = Engine(Pool(pool, rule), strategy, budget, seed, keep_models=True)
        self._lock = threading.Lock()

    def __getstate__(self) -> object:
        """Only the arguments. Indexes and models are made again when they are needed."""
        return self._arguments

    def __setstate__(self, arguments: Any) -> None:
        examples, method, keywords = arguments
        Selector.__init__(self, examples, method, **keywords)

    def select(self, input: str) -> Selection:
        """The demonstrations for one input: `.examples` in prompt order, and `.tree`."""
        return self.select_many([input])[0]

    def select_many(self, inputs: Iterable[str]) -> list[Selection]:
        """The same as `select` on each input, but faster."""
        if isinstance(inputs, str):
            raise UserError("select_many takes several inputs. For one, use select.")
        texts = list(inputs)
        with self._lock:
            return self._engine.select(texts)


def _checked(example: object) -> Example:
    match example:
        case Example(input=str(), target=str()):
            return example
    raise UserError(f"{example!r} is not an Example whose input and target are text.")
