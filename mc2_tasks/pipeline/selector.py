"""The Python interface to selection."""

from collections.abc import Iterable
from os import PathLike

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import SELECTOR_FIELDS, parse_options
from mc2_tasks.core.pool import Example, Pool
from mc2_tasks.core.primitives import PrimitiveRule, find_primitives
from mc2_tasks.pipeline.engine import DEFAULT_SEED, Engine, Selection, check_rules, find_method
from mc2_tasks.selection.plugins import OwnChunker, OwnMatcher, OwnMethod


class Selector:
    """Chooses demonstrations for an input from a pool of examples, reading inputs only.

    An input of n primitives gets `num_fewshot` * n of them. `method`, `chunker`, `matcher` and
    `primitives` also take functions of your own, and `options` are the other selection options,
    `device` and `precision`. Helper models load when first needed. Bad input raises ValueError.
    """

    def __init__(
        self,
        examples: Iterable[Example],
        method: str | OwnMethod = "mc2",
        *,
        chunker: str | OwnChunker = "ppl",
        matcher: str | OwnMatcher = "vector",
        primitives: PrimitiveRule = find_primitives,
        num_fewshot: int = 1,
        seed: int = DEFAULT_SEED,
        **options: str | bool | PathLike[str],
    ) -> None:
        if not isinstance(num_fewshot, int) or num_fewshot < 0:
            raise UserError(f"num_fewshot={num_fewshot!r} is not valid: use 0, 1, 2 and so on.")
        parts = {"chunker": chunker, "matcher": matcher}
        named = {role: part for role, part in parts.items() if not callable(part)}
        self._shots, self._seed = num_fewshot, seed
        parsed, found = parse_options({**named, **options}, SELECTOR_FIELDS), find_method(method)
        if not callable(chunker):
            check_rules(found, parsed)
        self._engine = Engine(
            Pool(map(_checked, examples), primitives),
            found,
            parsed,
            chunker if callable(chunker) else None,
            matcher if callable(matcher) else None,
        )

    def select(self, input: str) -> Selection:
        """The demonstrations for one input: `.examples` in prompt order, and `.tree`."""
        return self.select_many([input])[0]

    def select_many(self, inputs: Iterable[str]) -> list[Selection]:
        """The same as `select` on each input, but faster."""
        if isinstance(inputs, str):
            raise UserError("select_many takes several inputs. For one, use select.")
        return self._engine.select(list(inputs), self._shots, self._seed, keep_models=True)


def _checked(example: object) -> Example:
    if isinstance(example, Example) and all(
        isinstance(text, str) for text in (example.input, example.target)
    ):
        return example
    raise UserError(f"{example!r} is not an Example whose input and target are text.")
