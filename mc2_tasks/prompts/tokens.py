"""The length of a prompt in tokens."""

import functools
import os
import re
from datetime import datetime
from typing import Any

from mc2_tasks.core.errors import UserError, one_line
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.hub import PINNED_REVISIONS
from mc2_tasks.prompts.format import Messages, instruction_in_user_turn

FIXED_DAY = datetime(2025, 1, 1)  # for the chat templates that would insert today's date
TOKENS_ROUND_A_MESSAGE = 5  # ChatML's, for a tokenizer that has no chat template


def undated(template: str) -> str:
    """Write `FIXED_DAY` into a chat template wherever it asks for today's date."""
    call = r"""strftime_now\(\s*(["'])(.*?)\1\s*\)"""
    return re.sub(call, lambda found: repr(FIXED_DAY.strftime(found[2])), template)


class TokenCounter:
    """Counts with the tokenizer of a Hub name or folder, which is loaded once for all tasks."""

    def __init__(self, source: str) -> None:
        self._source = os.path.expanduser(source)
        self._tokenizer = _load(self._source)

    @functools.cached_property
    def identity(self) -> str:
        """The tokenizer's name and a digest of its content, which a model's checkpoints share."""
        content = digest(self._tokenizer.get_vocab(), self._tokenizer.chat_template)
        return f"{'folder' if os.path.isdir(self._source) else self._source}@{content[:12]}"

    def count(self, prompt: str | Messages) -> int:
        """Messages are counted under the tokenizer's chat template."""
        if isinstance(prompt, str):
            return len(self._tokenizer.encode(prompt, add_special_tokens=False, verbose=False))
        if self._tokenizer.chat_template:
            return self.count(self._templated(prompt))
        texts = (*(message["content"] for message in prompt), "")  # the last is the reply's opening
        return sum(self.count(text) + TOKENS_ROUND_A_MESSAGE for text in texts)

    def _templated(self, messages: Messages) -> str:
        from jinja2 import TemplateError

        apply = functools.partial(
            self._tokenizer.apply_chat_template,
            tokenize=False,
            add_generation_prompt=True,
            chat_template=undated(self._tokenizer.get_chat_template()),
        )
        try:
            return str(apply(messages))
        except TemplateError:  # it refuses a system message, and a run would then do the same
            return str(apply(instruction_in_user_turn(messages)))


@functools.cache
def _load(source: str) -> Any:
    from transformers import AutoTokenizer

    try:
        return AutoTokenizer.from_pretrained(source, revision=PINNED_REVISIONS.get(source))
    except (OSError, ValueError) as error:
        raise UserError(
            f"mc2_tokenizer={source} cannot be loaded: {one_line(error)}\n"
            "Give a model on the Hugging Face Hub or a folder that holds a tokenizer."
        ) from None
