"""The Python interface to selection."""

import itertools
import threading
from collections.abc import Callable, Iterable, Sized
from os import PathLike
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError, excerpt, require_format, warn_once
from mc2_tasks.core.examples import Example, setting_of, tidied
from mc2_tasks.core.hub import DEFAULT_TOKENIZER
from mc2_tasks.core.options import options_of, parse_options, spec_of
from mc2_tasks.core.pool import Pool, Where, has_setting, is_allowed
from mc2_tasks.core.primitives import RULES, PrimitiveRule, collapse_whitespace
from mc2_tasks.core.query import MAX_PRIMITIVES, make_query
from mc2_tasks.core.spec import DEFAULT_SEED
from mc2_tasks.prompts.format import PromptFormat
from mc2_tasks.prompts.limit import PromptLimit, Render
from mc2_tasks.prompts.tools import definitions_of, with_call_turns
from mc2_tasks.selection.engine import Engine, Selection
from mc2_tasks.selection.legacy import with_old_defaults
from mc2_tasks.selection.methods.plugins import OwnChunker, OwnMatcher, OwnMethod
from mc2_tasks.selection.saved import Prompting, SavedSetting
from mc2_tasks.selection.strategy import Plugins, Strategy

PICKLE_FORMAT = 3  # format 1 is a tuple of the arguments, with no number
MAX_PRIMITIVES_UNDER_K = 2000  # with a fixed k, the time grows only in step with the input
SELECTOR_OPTIONS = [
    name for name in options_of("selection") if name not in ("prebuilt", "selections")
]
SELECTOR_OPTIONS += ["primitives", "max_prompt_tokens", "tokenizer"]

_Copies = dict[object, list[Example]]  # by `_label`, so that adding one of many is quick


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
        given = parse_options({**named, **options}, SELECTOR_OPTIONS)
        spec = spec_of(given, method=name, shots=num_fewshot, seed=seed)
        strategy = Strategy(spec.selection, plugins)
        strategy.check()
        if spec.selection.k and not strategy.method.takes_k:
            warn_once(f"{name} chooses for each primitive, and does not use k")
        self._rule = primitives if callable(primitives) else RULES[primitives]
        self._budget = strategy.budget
        self._most = MAX_PRIMITIVES_UNDER_K if self._budget.fixed else MAX_PRIMITIVES
        self._limit = PromptLimit(spec.prompt, tokenizer if callable(tokenizer) else None)
        self._engine = Engine(
            Pool([], self._rule), strategy, keep_models=True, withholds_twins=True
        )
        # Two locks, so that a change of the pool need not wait for a selection.
        self._selecting, self._changing = threading.Lock(), threading.Lock()
        self._examples: dict[tuple[str, str], _Copies] = {}  # by input and target
        self._changed: set[tuple[str, str]] = set()  # since the last selection
        self._prompting = Prompting()
        self.add(examples)

    @classmethod
    def load(cls, path: str | PathLike[str], **keywords: Any) -> "Selector":
        """Open the `best.json` that `mc2 compare` wrote. Any keywords replace the file's.

        No code is ever read from the file, so a method of your own must be given as `method=`.
        """
        saved = SavedSetting.read(Path(path).expanduser())
        if saved.code and not callable(keywords.get("method")):
            raise UserError(f"{path} is for your own function {saved.method}: give it as method=.")
        given = {"method": saved.method, **saved.options, "primitives": saved.rule, **keywords}
        selector = cls(saved.examples, **given)
        selector._prompt_as(saved.prompting)
        return selector

    def __getstate__(self) -> object:
        """Only the arguments. Indexes and models are made again when they are needed."""
        keywords = {**self._keywords, "allow_same_input": self._allows_same_input}
        with self._changing:
            return {
                "format": PICKLE_FORMAT,
                "arguments": (self._all(), self._method, keywords),
                "prompting": self._prompting,
            }

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            require_format(state["format"], PICKLE_FORMAT)
        examples, method, keywords = state["arguments"] if isinstance(state, dict) else state
        is_old = not isinstance(state, dict) or state["format"] < 3
        Selector.__init__(
            self, examples, method, **(with_old_defaults(keywords) if is_old else keywords)
        )
        if not is_old:
            self._prompt_as(state["prompting"])

    def add(self, examples: Iterable[Example]) -> None:
        """Add examples to the pool. The next selection indexes them, and not the others again."""
        checked = _checked(examples)
        with self._changing:
            for example in checked:
                key = example.input, example.target
                alike = self._examples.setdefault(key, {}).setdefault(_label(example), [])
                if example not in alike:
                    alike.append(example)
                    self._changed.add(key)

    def remove(self, examples: Iterable[Example]) -> None:
        """Remove examples. If the pool lacks one, it raises ValueError and removes none."""
        checked = _checked(examples)
        with self._changing:
            for example in checked:
                copies = self._examples.get((example.input, example.target), {})
                if example not in copies.get(_label(example), ()):
                    raise UserError(
                        f"the pool has no example {excerpt(example.input)} with the target "
                        f"{excerpt(example.target)} and the same further fields."
                    )
            for example in checked:
                key, label = (example.input, example.target), _label(example)
                copies = self._examples.pop(key, {})
                if left := [kept for kept in copies.pop(label, ()) if kept != example]:
                    copies[label] = left
                self._examples |= {key: copies} if copies else {}
                self._changed.add(key)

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
        queries = [Example(collapse_whitespace(text), "") for text in inputs]
        return self._select(queries, where, PromptFormat("").text)

    def messages(
        self,
        input: str,
        *,
        where: Where | None = None,
        context: str = "",
        database: str | None = None,
        system: str | None = None,
        tools: list[Any] | None = None,
    ) -> list[dict[str, Any]]:
        """Make an input's chat messages, exactly as `mc2 compare` sent them if this was loaded.

        Args:
            input: The text to ask about.
            where: As for `select`.
            context: What an item had in its `context_column`.
            database: The name of the input's database. Like the next two, it is needed only if the
                items did not all have the same.
            system: The input's system message.
            tools: The tools on offer, in OpenAI's form. Send them to the API too.
        """
        offered = None if tools is None else definitions_of(tools)
        query = self._prompting.query(
            input, context, database=database, system=system, tools=offered
        )
        messages = self._prompting.messages(*self._shown(query, where))
        is_native = self._prompting.form.sends_tools and query.tools
        return list(with_call_turns(messages)) if is_native else list(map(dict, messages))

    def prompt(
        self, input: str, *, where: Where | None = None, context: str = "", **further: Any
    ) -> str:
        """Make an input's prompt for a model without a chat template. See `messages`."""
        further["tools"] = definitions_of(further["tools"]) if "tools" in further else None
        query = self._prompting.query(input, context, **further)
        return self._prompting.text(*self._shown(query, where))

    def _prompt_as(self, prompting: Prompting) -> None:
        self._prompting, self._engine.withholds_twins = prompting, prompting.withholds_twins

    def _shown(self, query: Example, where: Where | None) -> tuple[list[Example], Example]:
        prompting, query, test = self._prompting, tidied(query), where
        if prompting.same_context:
            is_alike = has_setting(setting_of(query))
            test = lambda example: is_alike(example) and is_allowed(where, example)  # noqa: E731
        render: Render = prompting.messages if prompting.is_chat else prompting.text
        return self._select([query], test, render)[0].examples, query

    def _select(
        self, queries: list[Example], where: Where | None, render: Render
    ) -> list[Selection]:
        texts = [query.input for query in queries]
        with self._selecting:
            self._take_in_changes()
            chosen = self._engine.select(texts, [where] * len(texts), self._most)
            return [
                self._finished(*pair, where, render) for pair in zip(queries, chosen, strict=True)
            ]

    def _copies_of(self, key: tuple[str, str]) -> list[Example]:
        return list(itertools.chain(*self._examples.get(key, {}).values()))

    def _all(self) -> list[Example]:
        return [example for key in self._examples for example in self._copies_of(key)]

    def _take_in_changes(self) -> None:
        with self._changing:
            rows, self._changed = {key: self._copies_of(key) for key in self._changed}, set()
        try:
            if rows:
                self._engine.use(self._engine.pool.changed(rows))
        except BaseException:  # such as an interrupt, which must not lose the changes
            with self._changing:
                self._changed.update(rows)
            raise

    def _finished(
        self, query: Example, selection: Selection, where: Where | None, render: Render
    ) -> Selection:
        """Put any examples of the same input last, and cut to the budget and the token limit."""
        shown, pool, text = selection.examples, self._engine.pool, query.input
        if self._allows_same_input and not self._budget.is_zero_shot:
            alike = (
                pool.at(position, where)
                for position in (*pool.twins_of(text), *pool.with_input(text))
            )
            same = [example for example in alike if is_allowed(where, example)]
            room = self._budget.total(make_query(text, self._rule, most=self._most))
            shown = [*shown, *same][-max(room, 1) :]
        shown = shown[self._limit.excess(shown, query, render) :]
        return selection if shown == selection.examples else Selection(shown, selection.tree)


def _label(example: Example) -> tuple[str | int, ...]:
    """Give a key that equal examples share. A subclass's fields need not be hashable."""
    return tuple(value for value in vars(example).values() if isinstance(value, str | int))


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
