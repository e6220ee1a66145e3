"""What a task can learn of the evaluated model, of which lm-eval tells it very little."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lm_eval.api.instance import Instance

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.options import DEFAULT_SEED, Options
from mc2_tasks.harness.chat import Template, sends_messages
from mc2_tasks.harness.server import RefusedError, Server
from mc2_tasks.prompting.tokens import TokenCounter
from mc2_tasks.scoring.likelihood import UNTEMPLATED_CHAT_MODEL
from mc2_tasks.scoring.thinking import Thinking, opens_thinking, will_think

API_CONTEXT = 2048  # what lm-eval assumes of a server unless it is given `max_length`
LIKELIHOOD_REMEDY = (
    "Use hf or vllm, or vLLM's server through local-completions with a tokenizer. Or else leave "
    "mc2_mode out: llama-server and Ollama only generate."
)
BOS_REMEDY = "lm-eval sends it only with add_bos_token=True in --model_args. Some models need it."
_CHAT_MODEL = re.compile(r"instruct|chat|-it\b", re.IGNORECASE)
_CHAT_APIS = ("chat/completions", "messages")
_ROUGH_TOKEN = re.compile(r"[a-z]{1,7}|[A-Z]{1,3}|[^ ]")


@dataclass(frozen=True)
class Backend:
    """What the `--model_args` say of the backend, and the model itself if it is within reach."""

    think_end_token: str | int | None
    context: int | None  # in tokens, if lm-eval will cut a longer prompt
    address: str  # the end of an API's path, such as `chat/completions`
    lacks_tokenizer: bool
    arguments: Mapping[str, Any] = field(repr=False)  # never to be logged or stored
    model: Any = None  # a task is handed a method of the model only under a chat template

    @classmethod
    def of(cls, arguments: Mapping[str, Any], chat_template: Any = None) -> "Backend":
        """`arguments` is a task's metadata, into which lm-eval merges the model's arguments."""
        model = getattr(chat_template, "__self__", None)
        url = str(arguments.get("base_url", ""))
        address = "".join(re.findall(r"/(chat/completions|completions|messages)\b", url)[-1:])
        lacks_tokenizer = str(arguments.get("tokenizer_backend", "auto")).lower() == "none"
        sends_text = (
            address in _CHAT_APIS or lacks_tokenizer or arguments.get("tokenized_requests") is False
        )
        context = arguments.get("max_model_len") or arguments.get("max_length")
        context = context or (API_CONTEXT if url else getattr(model, "max_length", None))
        end = getattr(model, "think_end_token", None) or arguments.get("think_end_token")
        return cls(end, None if sends_text else context, address, lacks_tokenizer, arguments, model)

    def check(self, options: Options, template: Template | None = None) -> None:
        """Refuse a backend that cannot serve these options, before any long work."""
        is_remote = template is not None and sends_messages(template)
        if is_remote and self.address == "completions":  # lm-eval would send messages as `prompt`
            raise UserError(
                "a completions API takes text, so the chat template must be applied here: add "
                "tokenizer_backend=huggingface,tokenizer=HUB_NAME to --model_args and leave "
                "tokenized_requests out. Or use local-chat-completions."
            )
        if options.mode == "likelihood":
            if is_remote or self.address in _CHAT_APIS or self.lacks_tokenizer:
                raise UserError(
                    "mc2_mode=likelihood needs the probabilities of a prompt's own tokens, which a "
                    f"chat API does not give. {LIKELIHOOD_REMEDY}"
                )
        elif options.thinking_end and self.think_end_token:  # lm-eval would remove the mark
            raise UserError("mc2_thinking_end takes the place of think_end_token: give only one.")

    def require_echo(self) -> None:
        """Ask a completions API for one likelihood: lm-eval scores a missing one as perfect."""
        if self.address != "completions":
            return
        try:
            reason = Server.of_completions(self.arguments).why_no_likelihoods()
        except RefusedError:  # a passing fault is for lm-eval to retry, and a lasting one to name
            return
        if reason:
            raise UserError(f"this server gives no likelihoods: {reason}. {LIKELIHOOD_REMEDY}")

    def lacks_bos(self) -> bool:
        """Whether lm-eval will tokenize plain prompts for an API without their start token."""
        if self.address != "completions" or not self.context or self.arguments.get("add_bos_token"):
            return False
        name = self.arguments.get("tokenizer")
        if not name and self.arguments.get("tokenizer_backend") == "huggingface":
            name = self.arguments.get("model")
        try:
            return bool(name) and TokenCounter(str(name)).adds_start_token
        except UserError:
            return False

    def seeds(self, repeats: int, settings: Mapping[str, Any]) -> list[int]:
        """A seed for each repeat, where lm-eval would send an API the same one every time."""
        is_anthropic = self.address == "messages" or hasattr(self.model, "anthropic_version")
        is_api = bool(self.address) or hasattr(self.model, "_create_payload")
        first = settings.get("seed", self.arguments.get("seed", DEFAULT_SEED))
        if repeats < 2 or not is_api or is_anthropic or first is None or int(first) < 0:
            return []
        return list(range(int(first), int(first) + repeats))

    def warn_of_pitfalls(self, options: Options, prompt: object, *, chat: bool) -> None:
        """Warn of what gives a wrong number without an error. `prompt` is any one of the run's."""
        template = str(getattr(getattr(self.model, "tokenizer", None), "chat_template", None) or "")
        if not chat and self.lacks_bos():
            warn_once(f"this tokenizer starts a text with a BOS token, but {BOS_REMEDY}")
        if "strftime_now" in template:
            warn_once("the chat template inserts today's date, so the prompts change every day")
        if options.mode != "likelihood":
            return
        if isinstance(prompt, str) and chat and will_think(prompt, template):
            warn_once(
                "this model can think before it answers, and the prompt does not switch that off. "
                "The gold is scored where the thinking belongs, so a likelihood says little. Add "
                "enable_thinking=False to --model_args, or leave mc2_mode out."
            )
        name = str(self.arguments.get("pretrained") or self.arguments.get("model"))
        if not chat and _CHAT_MODEL.search(name):
            warn_once(UNTEMPLATED_CHAT_MODEL)

    def thinking(self, reply: str, request: Instance, thinking_end: str | None) -> Thinking:
        """What the prompt and the backend say about the thinking in a reply."""
        prompt = request.args[0]
        is_open = bool(thinking_end) or (isinstance(prompt, str) and opens_thinking(prompt))
        if is_open and getattr(self.model, "think_end_token", None):
            # The backend has removed thinking that closed, mark and all. Only a reply that fills
            # its room can still be thinking. Tokenizing it anew may give somewhat fewer tokens.
            is_open = self._count(reply) >= 0.9 * _room(request)
        mark = self.think_end_token if isinstance(self.think_end_token, str) else None
        return Thinking(is_open, thinking_end or mark)

    def warn_of_cuts(self, task: str, requests: Sequence[Instance]) -> None:
        """Warn of prompts that lm-eval will shorten, which its API backends do silently."""
        if not self.context or not all(isinstance(one.args[0], str) for one in requests):
            return
        needed = [self._count(one.args[0]) + _room(one) for one in requests]
        if too_long := sum(tokens >= self.context for tokens in needed):
            warn_once(
                f"{task}: about {too_long} of {len(needed)} prompts do not fit the context of "
                f"{self.context} tokens beside their answer, and lm-eval will cut off their start. "
                f"The longest needs about {max(needed)}. Raise max_length in --model_args, or set "
                "mc2_max_prompt_tokens to drop whole demonstrations."
            )

    def _count(self, text: str) -> int:
        if getattr(self.model, "tokenizer", None) is None:
            return len(_ROUGH_TOKEN.findall(text))
        return len(self.model.tok_encode(text))


def _room(request: Instance) -> int:
    answer = request.args[1]  # a likelihood request's continuation, or else generation settings
    if isinstance(answer, str):
        return len(_ROUGH_TOKEN.findall(answer))
    return int(answer.get("max_gen_toks", 256))
