"""Separates what a model meant to show from its thinking, and from what follows its turn."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

# Patterns for the marks that open and close thinking. `_may_have_mark` must let each through.
THINKING_MARKS = (
    ("<think>", "</think>"),  # DeepSeek, Qwen, GLM and many more
    ("<thinking>", "</thinking>"),
    ("<seed:think>", "</seed:think>"),
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"\[THINK\]", r"\[/THINK\]"),  # Magistral
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>(?:<\|START_RESPONSE\|>)?"),  # Command
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma
    # gpt-oss, and the same channels once a decoder has skipped their special tokens.
    (r"<\|channel\|>(?:analysis|commentary)", r"<\|channel\|>final<\|message\|>"),
    (r"\A\s?analysis(?=[A-Z])", r"assistantfinal|\A\s?final(?=[A-Z(])"),
)
TURN_ENDS = (
    *(r"<\|(?:im_end|eot_id|eom_id|eot|endoftext|end_of_text|return)\|>", "</s>", "<eos>"),
    *(r"<\|END_(?:OF_TURN_TOKEN|RESPONSE)\|>", "<end_of_turn>", r"<turn\|>"),
    "<\uff5cend\u2581of\u2581sentence\uff5c>",  # DeepSeek
    r"<\|end\|>(?!\s?<\|(?:start\|>assistant|channel))",  # in gpt-oss it may end only a channel
)
TEXT_ENDS = (
    "<|endoftext|>",
    "<|end_of_text|>",
    "</s>",
    "<eos>",
    "<\uff5cend\u2581of\u2581sentence\uff5c>",
)

_STRAY_SHARE = 0.05  # of replies, up to which a lone mark is taken for a slip
_MARK_CHARACTERS = 40  # no mark is longer
_OPENS, _CLOSES = (re.compile("|".join(marks)) for marks in zip(*THINKING_MARKS, strict=True))
_TURN_END = re.compile("|".join(TURN_ENDS))


@dataclass(frozen=True)
class Thinking:
    """What a reply's own text does not tell about its thinking."""

    is_open: bool = False  # the reply starts inside thinking, which the prompt opened
    end: str | None = None  # a closing mark besides those in the table


NOTHING_KNOWN = Thinking()


def visible_part(reply: str, thinking: Thinking = NOTHING_KNOWN) -> tuple[str, bool]:
    """Remove thinking from a reply. Also tells whether the reply ends inside thinking."""
    is_open = thinking.is_open
    if thinking.end and thinking.end in reply:
        reply, is_open = reply.rpartition(thinking.end)[2], False
    *thoughts, text = _CLOSES.split(_TURN_END.split(reply, maxsplit=1)[0])
    if is_open and not thoughts:
        return "", True
    text, *unclosed = _OPENS.split(text, maxsplit=1)
    return text, bool(unclosed)


def after_first_thought(reply: str) -> str:
    """Drop the thought that a reply starts with, if it starts with one that closes."""
    return _CLOSES.split(reply, maxsplit=1)[-1] if _OPENS.match(reply.lstrip()) else reply


def has_mark(text: str) -> bool:
    """Tell whether a text holds a mark of thinking, or of a turn's end."""
    return any(marks.search(text) for marks in (_OPENS, _CLOSES, _TURN_END))


def unopened_end(replies: Sequence[str]) -> str | None:
    """Find the mark with which replies close a thought that they never opened.

    Their prompt did that, out of our sight. So those of them without the mark were cut off.
    """
    ends = (_CLOSES.search(reply) for reply in replies)
    unopened = [e[0] for e in ends if e and e.start() and not _OPENS.search(e.string, 0, e.start())]
    return unopened[0] if len(unopened) > _STRAY_SHARE * len(replies) else None


def closing_mark(template: str) -> str | None:
    """Find the mark with which a chat template closes thinking."""
    mark = _CLOSES.search(template)
    return mark[0] if mark else None


def opens_thinking(prompt: str) -> bool:
    """Whether a prompt ends with a mark that opens thinking, as many chat templates' do."""
    return _ends_with(_OPENS, prompt.rstrip().removesuffix("<|message|>")[-_MARK_CHARACTERS:])


def will_think(prompt: str, template: str) -> bool:
    """Whether a model with this chat template may start its reply to `prompt` by thinking."""
    is_closed = _ends_with(_CLOSES, prompt.rstrip()[-_MARK_CHARACTERS:])
    return opens_thinking(prompt) or (bool(_OPENS.search(template)) and not is_closed)


def _ends_with(marks: re.Pattern[str], ending: str) -> bool:
    return _may_have_mark(ending) and any(
        mark.end() == len(ending) for mark in marks.finditer(ending)
    )


def has_thinking(reply: str) -> bool:
    """Whether a reply holds a thought. Some models write the marks round nothing."""
    if not _may_have_mark(reply):
        return False
    *thoughts, rest = _CLOSES.split(reply)
    return any(_OPENS.sub("", thought).strip() for thought in thoughts) or bool(_OPENS.search(rest))


def _may_have_mark(text: str) -> bool:
    """Tell quickly whether a text may hold a thinking mark, to spare most the slower patterns.

    Every mark contains one of the substrings that are looked for here.
    """
    return "<" in text or "◁" in text or "THINK]" in text or "analysis" in text or "final" in text


def is_end_of_turn(token: str) -> bool:
    """Whether a special token is one that ends a chat model's turn, and not a plain text."""
    return bool(_TURN_END.fullmatch(token)) and token not in TEXT_ENDS


def text_of(content: object) -> str:
    """Convert an API's content to text. Mistral's is a list of chunks, some of them thinking."""
    match content:
        case str():
            return content
        case [*chunks]:
            return "".join(map(text_of, chunks))
        case {"thinking": thought}:
            return f"[THINK]{text_of(thought)}[/THINK]"
        case {"text": text}:
            return text_of(text)
    return ""
