"""What a task knows of the evaluated model, and the runs that it refuses for that reason."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.model import LM, CachingLM

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.spec import DEFAULT_SEED, RunSpec
from mc2_tasks.harness.backends.chat import Template, sends_messages
from mc2_tasks.harness.backends.server import RefusedError, Server
from mc2_tasks.results.openai_batch import REASONING_MODEL

LIKELIHOOD_REMEDY = (
    "Use hf or vllm, or vLLM's server through local-completions with a tokenizer. Or else leave "
    "mc2_mode out: llama-server and Ollama only generate."
)
_CHAT_APIS = ("chat/completions", "messages")
_ROUGH_TOKEN = re.compile(r"[a-z]{1,7}|[A-Z]{1,3}|[^ ]")


def rough_count(text: str) -> int:
    """Estimate a text's tokens with no tokenizer."""
    return len(_ROUGH_TOKEN.findall(text))


def evaluated_model() -> Any:
    """Find the model that lm-eval is evaluating, or None if no evaluation is calling.

    lm-eval hands a task nothing of its model but a chat template. Yet only the model can tell
    whether it will cut a prompt, or answer from another model's cache. So this reads the argument
    `lm` of the calling `evaluate`.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") == "lm_eval.evaluator" and "lm" in frame.f_locals:
            return frame.f_locals["lm"]
    return None


@dataclass(frozen=True)
class Backend:
    """The `--model_args`, and the model itself once it is within reach."""

    arguments: Mapping[str, Any] = field(repr=False)  # never to be logged or stored
    model: Any = None

    @classmethod
    def of(cls, arguments: Mapping[str, Any], model: Any = None) -> "Backend":
        """Describe a model, which may be wrapped in a cache of replies."""
        while isinstance(inner := getattr(model, "lm", None), LM | CachingLM):
            model = inner
        return cls(arguments, model)

    @property
    def is_ours(self) -> bool:
        """Whether it is `--model api`, which needs none of the guards against lm-eval's APIs."""
        return hasattr(self.model, "endpoint")

    @property
    def address(self) -> str:
        """The end of an API's path, such as `chat/completions`. Empty for any other backend."""
        if self.is_ours:
            return ""
        url = str(getattr(self.model, "base_url", None) or self.arguments.get("base_url", ""))
        return "".join(re.findall(r"/(chat/completions|completions|messages)\b", url)[-1:])

    @property
    def is_api(self) -> bool:
        return bool(self.address) or hasattr(self.model, "_create_payload")

    @property
    def lacks_tokenizer(self) -> bool:
        return str(self.arguments.get("tokenizer_backend", "auto")).lower() == "none"

    @property
    def tokenizer(self) -> Any:
        """The model's tokenizer, unless asking for it would download one, as with `dummy`."""
        is_lazy = isinstance(getattr(type(self.model), "tokenizer", None), cached_property)
        return None if is_lazy else getattr(self.model, "tokenizer", None)

    @property
    def think_end_token(self) -> str | int | None:
        return getattr(self.model, "think_end_token", None) or self.arguments.get("think_end_token")

    def check(self, spec: RunSpec, template: Template | None = None) -> None:
        """Refuse a backend that cannot serve these options, before any long work."""
        is_remote = template is not None and sends_messages(template)
        if is_remote and self.address == "completions":  # lm-eval would send messages as `prompt`
            raise UserError(
                "a completions API takes text, so the chat template must be applied here: add "
                "tokenizer_backend=huggingface,tokenizer=HUB_NAME to --model_args and leave "
                "tokenized_requests out. Or use local-chat-completions."
            )
        if spec.test.mode == "likelihood":
            if is_remote or self.address in _CHAT_APIS or self.lacks_tokenizer:
                raise UserError(
                    "mc2_mode=likelihood needs the probabilities of a prompt's own tokens, which a "
                    f"chat API does not give. {LIKELIHOOD_REMEDY}"
                )
        elif spec.decoding.thinking_end and self.think_end_token:  # lm-eval would remove the mark
            raise UserError("mc2_thinking_end takes the place of think_end_token: give only one.")

    def require_echo(self) -> None:
        """Ask a completions API for one likelihood: lm-eval scores a missing one as perfect."""
        if self.address != "completions" or self.model is None:
            return
        try:
            reason = Server(self.model).why_no_likelihoods()
        except RefusedError:  # a passing fault is for lm-eval to retry, and a lasting one to name
            return
        if reason:
            raise UserError(f"this server gives no likelihoods: {reason}. {LIKELIHOOD_REMEDY}")

    def start_token_fault(self, prompt: object) -> str | None:
        """Say how to mend it if lm-eval will send an API this prompt with no BOS token, or two."""
        bos = getattr(self.tokenizer, "bos_token", None)
        if not (self.is_api and self.model.tokenized_requests and bos and isinstance(prompt, str)):
            return None
        if self.model.tokenizer_backend == "remote":
            is_wanted = self.tokenizer.tokenizer_info.get(
                "add_bos_token", bos != self.tokenizer.eos_token
            )
            remedy = "add tokenizer_backend=huggingface,add_bos_token=True to --model_args."
            return (
                f"lm-eval sends no BOS token through the server's tokenizer: {remedy}"
                if is_wanted
                else None
            )
        is_wanted = self.tokenizer.encode("a")[0] == self.tokenizer.bos_token_id
        sent = prompt.startswith(bos) + bool(is_wanted and self.model.add_bos_token)
        if sent > 1:
            return (
                "the chat template has its own BOS token: take add_bos_token out of --model_args."
            )
        if is_wanted and not sent and "add_bos_token" not in self.arguments:
            return (
                "this model's texts start with a BOS token, which lm-eval sends only with "
                "add_bos_token=True in --model_args."
            )
        return None

    def forced_temperature(self, settings: Mapping[str, Any]) -> str | None:
        """Give the temperature at which a reasoning model samples whatever it is asked for.

        Refuses any other model whose temperature lm-eval would change.
        """
        name = str(getattr(self.model, "model", "")).rpartition("/")[2]
        if hasattr(self.model, "_litellm"):  # which drops a temperature that the service refuses
            return "1" if REASONING_MODEL.match(name) else None
        if self.address != "chat/completions" or self.model is None:
            return None
        asked = settings.get("temperature", 0)
        sent = self.model._create_payload([], generate=True, gen_kwargs=dict(settings))
        if sent.get("temperature", asked) == asked:
            return None
        if REASONING_MODEL.match(name):
            return str(sent["temperature"])
        raise UserError(
            f"lm-eval takes {name} for one of OpenAI's reasoning models, and would sample at "
            f"temperature {sent['temperature']}. Use `mc2 run --model api` instead."
        )

    def greedy_settings(self) -> dict[str, float]:
        """Undo a repetition penalty in the model's own configuration, since answers repeat."""
        own = getattr(getattr(self.model, "model", None), "generation_config", None)
        return (
            {}
            if getattr(own, "repetition_penalty", None) in (None, 1)
            else {"repetition_penalty": 1.0}
        )

    def seeds(self, repeats: int, settings: Mapping[str, Any]) -> list[int]:
        """Give each repeat a seed, where lm-eval would send an API the same one every time."""
        is_anthropic = self.address == "messages" or hasattr(self.model, "anthropic_version")
        first = settings.get("seed", self.arguments.get("seed", DEFAULT_SEED))
        if repeats < 2 or not self.is_api or is_anthropic or first is None or int(first) < 0:
            return []
        return list(range(int(first), int(first) + repeats))

    def require_fit(self, task: str, requests: Sequence[Instance]) -> None:
        """Refuse prompts that lm-eval would cut on the left, which loses demonstrations."""
        is_cut_here = getattr(self.model, "tokenized_requests", True) or any(
            request.request_type != "generate_until" for request in requests
        )
        context = getattr(self.model, "max_length", None)
        if not (
            is_cut_here and context and self.tokenizer and isinstance(requests[0].args[0], str)
        ):
            return
        # An encoder-decoder model's answer has a context of its own.
        shares_context = getattr(self.model, "backend", None) != "seq2seq"
        needed = [self.count(r.args[0]) + shares_context * self._room(r) for r in requests]
        if too_long := sum(tokens > context for tokens in needed):
            raise UserError(
                f"{task}: {too_long} of {len(needed)} requests do not fit the context of {context} "
                f"tokens beside their answer, and would lose their start. The longest needs "
                f"{max(needed)}. If the model has that many, raise max_length in --model_args. Or "
                "else lower mc2_k, or set mc2_max_prompt_tokens to drop whole demonstrations."
            )

    def require_room(self, task: str, golds: Sequence[str], room: int) -> None:
        """Refuse a room to answer that this model's tokenizer cannot fit a gold into."""
        if self.tokenizer and getattr(self.model, "tokenized_requests", True):
            longest = max(self.count(gold) for gold in golds)
            if longest > room:
                raise UserError(
                    f"{task}: a gold has {longest} of this model's tokens, but a reply may have "
                    f"{room}. Give --gen_kwargs max_gen_toks={2 * longest}."
                )

    def count(self, text: str) -> int:
        """Count a text's tokens, or estimate them where the model's tokenizer is out of reach."""
        is_at_hand = self.tokenizer and hasattr(self.model, "tok_encode")
        tokens = self.model.tok_encode(text) if is_at_hand else text
        return rough_count(text) if isinstance(tokens, str) else len(tokens)

    def fills_room(self, reply: str, request: Instance) -> bool:
        """Tell whether a reply was probably cut off. Tokenizing it anew may give fewer tokens."""
        return self.count(reply) >= 0.9 * self._room(request)

    def _room(self, request: Instance) -> int:
        answer = request.args[1]  # a likelihood request's continuation, or else generation settings
        if isinstance(answer, str):
            return self.count(answer) + 1
        return int(answer.get("max_gen_toks", 256))
