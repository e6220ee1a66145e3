"""The Python interface to selection."""

import threading
from collections.abc import Callable, Iterable, Sized
from os import PathLike
from typing import Any

from mc2_tasks.core.errors import UserError, excerpt, require_format, warn_once
from mc2_tasks.core.examples import Example, tidied
from mc2_tasks.core.hub import DEFAULT_TOKENIZER
from mc2_tasks.core.options import options_of, parse_options, spec_of
from mc2_tasks.core.pool import Pool, Where, is_allowed
from mc2_tasks.core.primitives import RULES, PrimitiveRule, collapse_whitespace
from mc2_tasks.core.query import MAX_PRIMITIVES, make_query
from mc2_tasks.core.spec import DEFAULT_SEED
from mc2_tasks.prompts.format import PromptFormat
from mc2_tasks.prompts.limit import PromptLimit
from mc2_tasks.selection.engine import Engine, Selection
from mc2_tasks.selection.legacy import with_old_defaults
from mc2_tasks.selection.methods.plugins import OwnChunker, OwnMatcher, OwnMethod
from mc2_tasks.selection.strategy import Plugins, Strategy

PICKLE_FORMAT = 3  # format 1 is a tuple of the arguments, with no number
MAX_PRIMITIVES_UNDER_K = 2000  # with a fixed k, the time grows only in step with the input
_OPTIONS = [name for name in options_of("selection") if name not in ("prebuilt", "selections")]
_OPTIONS += ["primitives", "max_prompt_tokens", "tokenizer"]


class Selector:
    """Chooses demonstrations for an input from a pool of examples.

    Helper models load when first needed, and bad input raises ValueError. A selector can be
    pickled, and threads can share one, also while its pool changes.

    Args:
        examples: The pool to choose from. A subclass of `Example` may add fields for `where`.
        method: A built-in method, such as "mc2", "topk" or "forecast", or your own function.
        chunker: How MC² cuts an input into a tree: "ppl", "benepar" or a function.
        matcher: How similarity is measured: "vector", "bm25" or a function.
        primitives: What demonstrations must cover: "auto", "words", "characters" or a function.
        num_fewshot: The number of demonstrations for each primitive of the input.
        seed: The seed of the method "random".
        allow_same_input: Show any examples with the same input last, also if it differs in case,
            punctuation or articles. By default they are withheld, as an evaluation needs.
        max_prompt_tokens: Drop the first demonstrations until the others and the input, laid out
            with `Input:` and `Output:` lines, have at most this many tokens.
        tokenizer: What counts them: a Hub name, a folder, or a function from a text to its tokens.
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
        primitives: str | PrimitiveRule = "auto",
        num_fewshot: int = 1,
        seed: int = DEFAULT_SEED,
        allow_same_input: bool = False,
        max_prompt_tokens: int | None = None,
        tokenizer: str | PathLike[str] | Callable[[str], Sized | int] = DEFAULT_TOKENIZER,
        **options: str | bool | int | PathLike[str] | None,
    ) -> None:
        parts = {"chunker": chunker, "matcher": matcher, "primitives": primitives}
        keywords = {**parts, "tokenizer": tokenizer, "max_prompt_tokens": max_prompt_tokens}
        named = {name: part for name, part in keywords.items() if not callable(part)}
        self._method, self._allows_same_input = method, allow_same_input
        self._keywords = dict(keywords, num_fewshot=num_fewshot, seed=seed, **options)
        name, plugins = Plugins.of(method, None, chunker, matcher)
        given = parse_options({**named, **options}, _OPTIONS)
        spec = spec_of(given, method=name, shots=num_fewshot, seed=seed)
        strategy = Strategy(spec.selection, plugins)
        strategy.check()
        if spec.selection.k and not strategy.method.takes_k:
            warn_once(f"{name} chooses for each primitive, and does not use k")
        self._rule = primitives if callable(primitives) else RULES[primitives]
        self._budget = strategy.budget
        self._most = MAX_PRIMITIVES_UNDER_K if self._budget.fixed else MAX_PRIMITIVES
        self._limit = PromptLimit(spec.prompt, tokenizer if callable(tokenizer) else None)
        self._engine = Engine(Pool([]), strategy, keep_models=True, withholds_twins=True)
        # Two locks, so that a change of the pool need not wait for a selection.
        self._selecting, self._changing = threading.Lock(), threading.Lock()
        self._examples: dict[tuple[str, str], list[Example]] = {}  # by input and target
        self._is_stale = False
        self.add(examples)

    def __getstate__(self) -> object:
        """Only the arguments. Indexes and models are made again when they are needed."""
        keywords = {**self._keywords, "allow_same_input": self._allows_same_input}
        with self._changing:
            return {"format": PICKLE_FORMAT, "arguments": (self._all(), self._method, keywords)}

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            require_format(state["format"], PICKLE_FORMAT)
        examples, method, keywords = state["arguments"] if isinstance(state, dict) else state
        is_old = not isinstance(state, dict) or state["format"] < 3
        Selector.__init__(
            self, examples, method, **(with_old_defaults(keywords) if is_old else keywords)
        )

    def add(self, examples: Iterable[Example]) -> None:
        """Add examples to the pool. The next selection indexes it again, once for all changes."""
        checked = _checked(examples)
        with self._changing:
            for example in checked:
                copies = self._examples.setdefault((example.input, example.target), [])
                if example not in copies:
                    copies.append(example)
                    self._is_stale = True

    def remove(self, examples: Iterable[Example]) -> None:
        """Remove examples. If the pool lacks one, it raises ValueError and removes none."""
        checked = _checked(examples)
        with self._changing:
            for example in checked:
                if example not in self._examples.get((example.input, example.target), ()):
                    raise UserError(
                        f"the pool has no example {excerpt(example.input)} with the target "
                        f"{excerpt(example.target)} and the same further fields."
                    )
            for example in checked:
                key, self._is_stale = (example.input, example.target), True
                left = [kept for kept in self._examples.pop(key, ()) if kept != example]
                if left:
                    self._examples[key] = left

    def select(self, input: str, *, where: Where | None = None) -> Selection:
        """Choose the demonstrations for one input: `.examples` in prompt order, and `.tree`.

        Args:
            input: The text to find demonstrations for.
            where: A function from an example to True if it may be shown, or else False. It comes
                before the choice, so the budget is filled from the examples that pass.
        """
        return self.select_many([input], where=where)[0]

    def select_many(self, inputs: Iterable[str], *, where: Where | None = None) -> list[Selection]:
        """Choose for many inputs as `select` does for one, but faster."""
        if isinstance(inputs, str):
            raise UserError("select_many takes several inputs. For one, use select.")
        if not (where is None or callable(where)):
            raise UserError("where must be a function from an example to whether it may be shown.")
        texts = list(map(collapse_whitespace, inputs))
        with self._selecting:
            self._take_in_changes()
            chosen = self._engine.select(texts, [where] * len(texts), self._most)
            return [self._finished(*pair, where) for pair in zip(texts, chosen, strict=True)]

    def _all(self) -> list[Example]:
        return [example for copies in self._examples.values() for example in copies]

    def _take_in_changes(self) -> None:
        with self._changing:
            if not self._is_stale:
                return
            examples, self._is_stale = self._all(), False
        try:
            self._engine.use(Pool(examples, self._rule))
        except BaseException:  # such as an interrupt, which must not lose the changes
            self._is_stale = True
            raise

    def _finished(self, text: str, selection: Selection, where: Where | None) -> Selection:
        """With any examples of the same input last, and cut to the budget and the token limit."""
        shown, pool = selection.examples, self._engine.pool
        if self._allows_same_input and not self._budget.is_zero_shot:
            alike = (
                pool.at(position, where)
                for position in (*pool.twins_of(text), *pool.with_input(text))
            )
            same = [example for example in alike if is_allowed(where, example)]
            room = self._budget.total(make_query(text, self._rule, most=self._most))
            shown = [*shown, *same][-max(room, 1) :]
        shown = shown[self._limit.excess(shown, Example(text, ""), PromptFormat("").text) :]
        return selection if shown == selection.examples else Selection(shown, selection.tree)


def _checked(examples: Iterable[Example]) -> list[Example]:
    """With the whitespace of their inputs collapsed."""
    if isinstance(examples, Example):
        raise UserError("give a list of examples, also for one: [example].")
    checked = []
    for example in examples:
        match example:
            case Example(input=str(), target=str()):
                checked.append(tidied(example))
            case _:
                raise UserError(f"{example!r} is not an Example whose input and target are text.")
    return checked
