"""`max_prompt_tokens`: a prompt is shortened by whole demonstrations, never cut."""

import bisect
import functools
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.examples import Example
from mc2_tasks.core.hub import DEFAULT_TOKENIZER
from mc2_tasks.core.spec import PromptSpec
from mc2_tasks.prompts.format import unpack
from mc2_tasks.prompts.tokens import TokenCounter

Render = Callable[[Sequence[Example], Example], Any]  # (demonstrations, query) -> prompt


@dataclass(frozen=True)
class PromptLimit:
    """The most tokens that a prompt may have, if there is a limit, and what counts them."""

    spec: PromptSpec
    encode: Callable[[Any], Sized | int] | None = None  # a user's own count, in a tokenizer's place

    @functools.cached_property
    def counter(self) -> TokenCounter:
        return TokenCounter(self.spec.tokenizer or DEFAULT_TOKENIZER)

    def describe(self) -> dict[str, str]:
        """Give the limit's fields in a signature."""
        if self.spec.max_prompt_tokens is None:
            return {}
        return {
            "max_prompt_tokens": str(self.spec.max_prompt_tokens),
            "tokenizer": self.counter.identity,
        }

    def excess(self, demonstrations: Sequence[Example], query: Example, render: Render) -> int:
        """How many demonstrations must go. The first ones do, being farthest from the query."""
        limit = self.spec.max_prompt_tokens
        if limit is None:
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
