"""The Python interface to selection."""

import threading
from collections.abc import Iterable
from os import PathLike
from typing import Any

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Example
from mc2_tasks.core.options import DEFAULT_SEED, Role, options_with_role, parse_options
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.primitives import RULES, PrimitiveRule, warn_if_unspaced
from mc2_tasks.pipeline.engine import Engine, Selection
from mc2_tasks.pipeline.strategy import Strategy, find_method
from mc2_tasks.selection.plugins import OwnChunker, OwnMatcher, OwnMethod

# `augment` needs a benchmark's trees, which a list of examples does not have.
_OPTIONS = [*(name for name in options_with_role(Role.SELECTION) if name != "augment"), "device"]


class Selector:
    """Chooses demonstrations for an input from a pool of examples.

    An input of n primitives gets `num_fewshot` * n of them, or else `k`.
    `method`, `chunker`, `matcher` and
    `primitives` also take functions of your own, and `options` are the other selection options,
    `device` and `precision`. Helper models load when first needed. Bad input raises ValueError.
    It can be pickled, and threads can share it: they take turns.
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
            {**keywords, "num_fewshot": num_fewshot, "seed": seed, **options},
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
        budget = strategy.budget(Budget(num_fewshot))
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
    if isinstance(example, Example) and all(
        isinstance(text, str) for text in (example.input, example.target)
    ):
        return example
    raise UserError(f"{example!r} is not an Example whose input and target are text.")
