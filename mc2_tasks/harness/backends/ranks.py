"""Keeps our own models and decisions in step where lm-eval shares a run among several ranks."""

from typing import Any, TypeVar

from lm_eval.api.model import LM

Value = TypeVar("Value")


def from_first_rank(model: Any, value: Value) -> Value:
    """Give every rank the first one's `value`. All must call this."""
    if model.world_size == 1:
        return value
    gathered = [model.gather_object(value, dst=rank) for rank in range(model.world_size)]
    first: Value = gathered[model.rank][0]
    return first


class Wrapper(LM):  # type: ignore[misc]
    """A model in front of another, `lm`, with the same place among the ranks."""

    def __init__(self, lm: Any) -> None:
        super().__init__()
        self.lm, self.apply_chat_template = lm, lm.apply_chat_template
        self._rank, self._world_size, self._device = lm.rank, lm.world_size, lm.device
        self.all_gather = lm.all_gather
        self.gather_object = lm.gather_object
        self.barrier = lm.barrier

    @property
    def tokenizer_name(self) -> str:
        return str(self.lm.tokenizer_name)
