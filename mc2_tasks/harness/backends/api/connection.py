"""Finds a model's provider, and opens a connection to it that notes what each request holds."""

import contextlib
import inspect
import json
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import httpx2
from pydantic_ai.exceptions import UserError as SetupError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import infer_provider_class

from mc2_tasks.core.errors import UserError, one_line

LAST_SENT: ContextVar[dict[str, Any]] = ContextVar("LAST_SENT")  # by the task that is running

_COMPATIBLE = "openai-chat"  # pydantic-ai's name for the chat completions protocol
_PROMPT_FIELDS = {
    "model",
    "messages",
    "system",
    "input",
    "instructions",
    "tools",
    "contents",
    "systemInstruction",
}
# pydantic-ai drops a <think> that never closes, so that a draft would pass for an answer.
_RAW_TEXT: Any = {"thinking_tags": ("\0<", "\0>")}
_ANY_SERVER: Any = {
    **_RAW_TEXT,
    "supports_thinking": True,
    "openai_chat_supports_max_completion_tokens": False,  # which Ollama ignores
}


@dataclass(frozen=True)
class Endpoint:
    """Where a model is served. With no provider, that is any OpenAI-compatible server."""

    provider: str | None
    name: str
    base_url: str | None
    api_key: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, model: str, base_url: str | None, api_key: str | None) -> "Endpoint":
        """Parse `PROVIDER:NAME`. A server's own name for a model may have a colon too."""
        base_url = base_url and base_url.rstrip("/").removesuffix("/chat/completions")
        if base_url and not base_url.startswith(("http://", "https://")):
            raise UserError("base_url must start with http:// or https://.")
        provider, _, name = model.partition(":")
        if name and _is_provider(provider):
            return cls(provider, name, base_url, api_key)
        if not base_url:
            raise UserError(
                f"model={model} names no provider. Write model=PROVIDER:NAME, with openai, "
                "anthropic, google, mistral or another of pydantic-ai's, or give base_url."
            )
        return cls(None, model, base_url, api_key)

    @property
    def is_own_server(self) -> bool:
        """Whether the server may be self-hosted, and so must be probed before a run."""
        return bool(self.base_url) or self.provider in ("ollama", "vllm")

    @contextlib.asynccontextmanager
    async def connect(self, timeout: float) -> AsyncIterator[Model]:
        """Open the model. Sends nothing, and refuses a provider whose key is not set."""
        async with httpx2.AsyncClient(
            timeout=httpx2.Timeout(timeout, connect=10),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            event_hooks={"request": [_note_request], "response": [_unmask_error]},
        ) as client:
            yield self._model(client)

    def _model(self, client: httpx2.AsyncClient) -> Model:
        kind = self.provider or _COMPATIBLE
        provider_class: Any = infer_provider_class(kind)
        takes = inspect.signature(provider_class).parameters
        given = {
            name: getattr(self, name) for name in ("base_url", "api_key") if getattr(self, name)
        }
        for name in given.keys() - takes.keys():
            raise UserError(f"the provider {kind} takes no {name}.")
        try:
            provider = provider_class(
                **given, **({"http_client": client} if "http_client" in takes else {})
            )
            model_class: Any = type(infer_model(f"{kind}:{self.name}", lambda _: provider))
        except SetupError as error:
            reason = one_line(error).partition(" or pass it via")[0]
            other = f" If {kind}:{self.name} is Ollama's name for it, put ollama: first."
            raise UserError(f"{kind}: {reason}.{other if self.base_url else ''}") from None
        # A server's name for a model says nothing of what it accepts.
        profile = _RAW_TEXT if self.provider else lambda _by_name: _ANY_SERVER
        model: Model = model_class(self.name, provider=provider, profile=profile)
        return model


def _is_provider(name: str) -> bool:
    try:
        infer_provider_class(name)
    except ValueError:
        return False
    except ImportError:
        extra = (
            f"mc2-tasks[{name}]" if name in ("google", "mistral") else f"pydantic-ai-slim[{name}]"
        )
        raise UserError(f"the provider {name} needs an extra. Run: pip install '{extra}'") from None
    return True


async def _note_request(request: httpx2.Request) -> None:
    with contextlib.suppress(ValueError):  # a request for a token, say, is not JSON
        body = json.loads(await request.aread())
        body |= body.pop("generationConfig", {})  # Google's
        LAST_SENT.set({name: value for name, value in body.items() if name not in _PROMPT_FIELDS})


async def _unmask_error(response: httpx2.Response) -> None:
    """Give an error inside an HTTP 200 its own status. Not every client looks for one."""
    if response.status_code == 200 and "json" in response.headers.get("content-type", ""):
        with contextlib.suppress(ValueError):
            match json.loads(await response.aread()):
                case {"error": {"code": int(status)}} if 400 <= status < 600:
                    response.status_code = status
                case {"error": error} if error:
                    response.status_code = 502
