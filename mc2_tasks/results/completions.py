"""All that a service says about a reply, and what a run's replies add up to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Usage:
    """Tokens and their price. None is unknown, and makes any sum unknown."""

    input_tokens: int | None = 0
    cached_tokens: int | None = 0  # of the input
    output_tokens: int | None = 0
    thinking_tokens: int | None = 0  # of the output
    price: float | None = 0  # in US dollars

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> "Usage":
        """Add usages up."""
        columns = zip(*(vars(usage).values() for usage in usages), strict=True)
        return cls(*(None if None in column else sum(column) for column in columns))


@dataclass(frozen=True)
class Completion:
    """A service's answer to one request."""

    text: str = ""
    ending: Literal["stop", "length", "tool_call", "refused"] = "stop"
    reason: str = ""  # for the ending, in the service's own words
    thinking: str = ""  # that came apart from the text
    tool_calls: Sequence[Mapping[str, Any]] = ()
    usage: Usage = Usage()
    sent: Mapping[str, Any] = field(default_factory=dict)  # the request's body, less its messages
    served_by: str | None = None  # the model's name in the answer, often with its date
    logprobs: Sequence[Mapping[str, Any]] = ()  # only if they were asked for

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Completion":
        """Read what `dataclasses.asdict` wrote."""
        return cls(**{**stored, "usage": Usage(**stored["usage"])})

    @property
    def is_greedy(self) -> bool:
        return self.sent.get("temperature") == 0

    @property
    def is_blank(self) -> bool:
        """Whether it has nothing at all, and no reason for that. A failing server gives such."""
        return self.ending == "stop" and not (self.text.strip() or self.thinking or self.tool_calls)


class Reply(str):
    """A reply's visible text, which carries its `completion` through lm-eval to the task."""

    completion: Completion

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def summary(completions: Sequence[Completion]) -> dict[str, Any]:
    """Sum up a task's replies for its results: usage, refusals, and what was really sent."""
    answered = [completion for completion in completions if completion.ending != "refused"]
    sent = {str(completion.sent): completion.sent for completion in answered}
    return {
        "usage": vars(Usage.total(completion.usage for completion in completions)),
        "refused": len(completions) - len(answered),
        "sent": list(sent.values()),
        "served_by": sorted({completion.served_by or "" for completion in answered} - {""}),
    }


def price_of(model: str, input_tokens: int, output_tokens: int, requests: int = 1) -> float | None:
    """Look up the list price of so many requests to `PROVIDER:NAME`, with these tokens in all."""
    import genai_prices

    provider, _, name = model.partition(":")
    # A long prompt can cost more for each token, so the mean request is priced.
    each = genai_prices.Usage(
        input_tokens=input_tokens // requests, output_tokens=output_tokens // requests
    )
    try:
        return requests * float(
            genai_prices.calc_price(each, name, provider_id=provider).total_price
        )
    except LookupError:
        return None


def forecast_of_price(model: str, requests: int, prompts: int, answers: int, room: int) -> str:
    """Say what requests will cost, from the tokens of their prompts, golds and room to answer."""
    low, high = (price_of(model, prompts, output, requests or 1) for output in (answers, room))
    if low is None or high is None:
        return f"The price of {model} is unknown."
    return (
        f"At list prices that is about ${low:,.2f} if each reply is just its answer, and "
        f"${high:,.2f} if each fills its room. Thinking costs more."
    )
