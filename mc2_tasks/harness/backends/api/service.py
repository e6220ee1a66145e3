"""Asks a service for one reply, and tells an answer from a refusal and from a failure."""

import contextlib
import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import httpx2
from lm_eval.models.utils import normalize_gen_kwargs
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as parts
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from mc2_tasks.core.errors import UserError
from mc2_tasks.harness.backends.api.connection import LAST_SENT, Endpoint
from mc2_tasks.harness.backends.api.pacing import PassingError
from mc2_tasks.harness.backends.server import RefusedError
from mc2_tasks.prompts.format import Messages
from mc2_tasks.prompts.tools import TOOLS, with_call_turns
from mc2_tasks.results.completions import Completion, Usage
from mc2_tasks.results.secrets import without_keys
from mc2_tasks.scoring.thinking import has_thinking

_SHARED_SETTINGS = {
    *("temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty"),
    *("logit_bias", "thinking", "service_tier"),
}
_RENAMED = {
    "reasoning_effort": "thinking",
    "logprobs": "openai_logprobs",
    "top_logprobs": "openai_top_logprobs",
}
_FILTERED = re.compile(
    r"content[_ ](filter|policy|management)|invalid_prompt|usage polic|flagged|moderation|safety",
    re.IGNORECASE,
)


@dataclass
class Service:
    """A model at an endpoint, and what its errors have taught about the requests that it takes."""

    endpoint: Endpoint
    takes_temperature: bool = True
    takes_max_tokens: bool = True  # and not only OpenAI's newer name for it
    has_answered: bool = False

    async def complete(
        self, model: Model, messages: Messages, given: Mapping[str, Any]
    ) -> Completion:
        """Send one request. `given` are lm-eval's generation settings.

        Raises PassingError if it is worth sending again, and RefusedError if the run must stop.
        """
        settings, tools = self._settings(model, given), _offered(given.get(TOOLS, "[]"))
        history = _as_history(list(with_call_turns(messages)) if tools else messages)
        offer = ModelRequestParameters(function_tools=tools)
        LAST_SENT.set(settings)  # for the few providers that do not speak HTTP through our client
        try:
            response = await model_request(
                model, history, model_settings=settings, model_request_parameters=offer
            )
        except errors.ContentFilterError as error:
            return self._refusal(error)
        except errors.UnsupportedSettingWarning as error:
            raise UserError(f"--gen_kwargs has a setting that this model lacks: {error}") from None
        except (errors.ModelAPIError, errors.UnexpectedModelBehavior) as error:
            if getattr(error, "status_code", None) in (400, 403, 422) and _FILTERED.search(
                str(error)
            ):
                return self._refusal(error)
            if self._learn_from(error, settings):
                return await self.complete(model, messages, given)
            raise self._failure(error) from None
        self.has_answered = True
        reason = str((response.provider_details or {}).get("finish_reason") or "")
        if "error" in (response.finish_reason, reason):
            raise PassingError(self._safe(f"its reply ends in an error: {response.text or ''}"))
        return self._completion(response, reason)

    def _settings(self, model: Model, given: Mapping[str, Any]) -> Any:
        """Translate lm-eval's settings. Any that pydantic-ai lacks go straight into the body."""
        own: dict[str, Any] = dict(normalize_gen_kwargs(dict(given)))
        room = own.pop("max_gen_toks")
        own.pop(TOOLS, None)
        del own["do_sample"]  # a service goes by the temperature alone
        del own["until"]  # a stop would fire inside thinking, and some models refuse any
        if own.get("temperature") == 0 and not self.takes_temperature:
            del own["temperature"]
        own = {_RENAMED.get(name, name): value for name, value in own.items()}
        if own.get("thinking") == "none":
            own["thinking"] = False
        if own.get("thinking") and not model.profile.get("supports_thinking"):
            raise UserError(f"{model.model_name} is not known to think: leave that setting out.")
        prefixes = ("openai_", f"{model.system}_")
        settings = {
            n: own.pop(n) for n in list(own) if n in _SHARED_SETTINGS or n.startswith(prefixes)
        }
        if self.takes_max_tokens:
            settings["max_tokens"] = room
        else:
            own["max_completion_tokens"] = room
        if self.endpoint.provider == "openai":
            settings["openai_store"] = False  # or else OpenAI would keep the test items
        return settings | {"max_retries": 0} | ({"extra_body": own} if own else {})

    def _learn_from(self, error: Exception, settings: Mapping[str, Any]) -> bool:
        """Stop sending a default of ours that a model, too new for any table, has refused."""
        if getattr(error, "status_code", None) not in (400, 422):
            return False
        if settings.get("temperature") == 0 and "temperature" in str(error):
            self.takes_temperature = False
            return True
        is_renamed = re.search(
            "max_tokens.*(unsupported|not supported)|unsupported.*max_tokens", str(error), re.I
        )
        if "max_tokens" in settings and is_renamed and not self.endpoint.provider:
            self.takes_max_tokens = False
            return True
        return False

    def _failure(self, error: Exception) -> Exception:
        status, reason = getattr(error, "status_code", None), self._safe(_reason_for(error))
        if _is_caused_by(error, httpx2.ConnectError) and not self.has_answered:
            return RefusedError("the server cannot be reached. Check base_url, and that it runs.")
        self.has_answered |= status is not None
        is_rejected = status is not None and status < 500 and status not in (408, 409, 429)
        if is_rejected or isinstance(
            error, errors.ModelRequestRejectedError | errors.ModelQuotaExceededError
        ):
            return RefusedError(f"the service refuses the request: {reason}", status)
        return PassingError(reason, getattr(error, "retry_after", None))

    def _refusal(self, error: Exception) -> Completion:
        usage = Usage(price=0 if self.endpoint.provider else None)
        return Completion(ending="refused", reason=self._safe(_reason_for(error)), usage=usage)

    def _completion(self, response: parts.ModelResponse, reason: str) -> Completion:
        details = response.provider_details or {}
        endings: Any = {"length": "length", "tool_call": "tool_call", "content_filter": "refused"}
        ending = endings.get(response.finish_reason, "stop")
        return Completion(
            text="".join(
                part.content for part in response.parts if isinstance(part, parts.TextPart)
            ),
            ending=ending,
            reason=str(details.get("refusal") or reason),
            thinking=response.thinking or "",
            tool_calls=[
                {"name": call.tool_name, "arguments": call.args} for call in response.tool_calls
            ],
            usage=self._usage(response),
            sent=LAST_SENT.get(),
            served_by=response.model_name,
            logprobs=details.get("logprobs") or (),
        )

    def _usage(self, response: parts.ModelResponse) -> Usage:
        usage, price = response.usage, None
        if not usage.input_tokens:  # the server did not count
            return Usage(None, None, None, None, None)
        if self.endpoint.provider:
            with contextlib.suppress(LookupError, ValueError):
                price = float(response.cost().total_price)
        # Some services count thinking as output and give no figure for it.
        thinking = usage.output_reasoning_tokens or usage.details.get("reasoning_tokens")
        is_uncounted = not thinking and (
            response.thinking is not None or has_thinking(response.text or "")
        )
        counts = usage.input_tokens, usage.cache_read_tokens, usage.output_tokens
        return Usage(*counts, None if is_uncounted else thinking or 0, price)

    def _safe(self, message: str) -> str:
        return without_keys(message, self.endpoint.base_url, [self.endpoint.api_key])


@contextlib.contextmanager
def strict_settings() -> Iterator[None]:
    """Make it an error that a setting is ignored, except sampling: the results record that."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*(temperature|[Ss]ampling)")
        warnings.filterwarnings("error", ".*extra_body", errors.UnsupportedSettingWarning)
        yield


def _offered(tools: str) -> list[ToolDefinition]:
    return [
        ToolDefinition(
            name=tool["name"],
            description=tool.get("description"),
            parameters_json_schema=tool.get("parameters") or {"type": "object", "properties": {}},
            strict=bool(
                tool.get("strict")
            ),  # or else pydantic-ai would decide, and edit the schema
        )
        for tool in json.loads(tools)
    ]


def _as_history(messages: Sequence[Mapping[str, Any]]) -> list[parts.ModelMessage]:
    if messages[-1]["role"] != "user":
        raise UserError("--model api cannot go on from the start of an answer: remove gen_prefix.")
    history: list[parts.ModelMessage] = []
    waiting: list[parts.ModelRequestPart] = []
    called: dict[str, parts.ToolCallPart] = {}
    for message in messages:
        if message["role"] == "assistant":
            called = {
                call["id"]: parts.ToolCallPart(
                    call["function"]["name"], call["function"]["arguments"], tool_call_id=call["id"]
                )
                for call in message.get("tool_calls", ())
            }
            said: list[Any] = [*called.values()] or [parts.TextPart(message["content"])]
            history += (parts.ModelRequest(waiting), parts.ModelResponse(said))
            waiting = []
        elif message["role"] == "tool":
            call = called[message["tool_call_id"]]
            waiting.append(
                parts.ToolReturnPart(call.tool_name, message["content"], call.tool_call_id)
            )
        elif message["role"] == "system":
            waiting.append(parts.SystemPromptPart(message["content"]))
        else:
            waiting.append(parts.UserPromptPart(message["content"]))
    return [*history, parts.ModelRequest(waiting)]


def _reason_for(error: Exception) -> str:
    """Give the server's own words, if it had any."""
    body = getattr(error, "body", None)
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    status = getattr(error, "status_code", None)
    if status:
        return f"{status} {body or ''}".strip()
    return body if isinstance(body, str) else str(error)


def _is_caused_by(error: BaseException | None, kind: type[Exception]) -> bool:
    return error is not None and (isinstance(error, kind) or _is_caused_by(error.__cause__, kind))
