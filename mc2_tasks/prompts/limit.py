"""`max_prompt_tokens`: a prompt is shortened by whole demonstrations, never cut."""

import bisect
import functools
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.examples import Example
from mc2_tasks.prompts.format import unpack
from mc2_tasks.prompts.tokens import TokenCounter

Render = Callable[[Sequence[Example], Example], Any]  # (demonstrations, query) -> prompt


@dataclass(frozen=True)
class PromptLimit:
    """The most tokens that a prompt may have, if there is a limit, and what counts them."""

    tokens: int | None
    tokenizer: str
    encode: Callable[[Any], Sized | int] | None = (
        None  # in its place: a text's tokens or their count
    )

    @functools.cached_property
    def counter(self) -> TokenCounter:
        return TokenCounter(self.tokenizer)

    def describe(self) -> dict[str, str]:
        """The limit's fields in a signature."""
        if self.tokens is None:
            return {}
        return {"max_prompt_tokens": str(self.tokens), "tokenizer": self.counter.identity}

    def excess(self, demonstrations: Sequence[Example], query: Example, render: Render) -> int:
        """How many demonstrations must go. The first ones do, being farthest from the query."""
        if (limit := self.tokens) is None:
            return 0

        def length(dropped: int) -> int:
            prompt = unpack(render(demonstrations[dropped:], query))
            found = (self.encode or self.counter.count)(prompt)
            if isinstance(found, Mapping):  # what a tokenizer of transformers returns
                found = found["input_ids"]
            return found if isinstance(found, int) else len(found)

        if length(0) <= limit:
            return 0
        choices = range(len(demonstrations) + 1)
        dropped = bisect.bisect_left(choices, True, key=lambda count: length(count) <= limit)
        if dropped not in choices:
            raise UserError(
                f"max_prompt_tokens={limit} is too low: with no demonstration at all, the "
                f"prompt for {excerpt(query.input)} has {length(len(demonstrations))} tokens."
            )
        return dropped
