"""Sends single requests to an API as lm-eval would, and keeps what lm-eval throws away."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import requests

from mc2_tasks.core.errors import UserError
from mc2_tasks.results.secrets import without_keys


class RefusedError(UserError):
    """A request that failed. `status` is None if the server gave no answer."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Server:
    """The server behind one of lm-eval's API backends."""

    backend: Any

    def generate(self, prompt: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Send a prompt, and return the whole answer with its token counts and why it ended."""
        backend = self.backend
        if backend.tokenized_requests:
            prompt = backend.tok_encode(prompt, add_special_tokens=backend.add_bos_token)
        flags = {"gen_kwargs": dict(settings), "seed": backend._seed, "eos": backend.eos_string}
        return self._post(
            backend._create_payload(backend.create_message([prompt]), generate=True, **flags)
        )

    def why_no_likelihoods(self) -> str | None:
        """None if the server gives the log-probability of each token of a prompt."""
        tokens = [100, 101, 102, 103]
        try:
            answer = self._post(self.backend._create_payload([tokens], generate=False))
        except RefusedError as error:
            if error.status in (400, 404, 422, 501):
                return f"it refuses the request for them ({error})"
            raise
        match answer:
            case {"choices": [{"logprobs": {"token_logprobs": [*given]}}, *_]} if len(given) > len(
                tokens
            ):
                return None
        return "it ignores `echo`, and so gives none for the prompt"

    def _post(self, payload: Mapping[str, Any]) -> dict[str, Any]:
        backend = self.backend
        try:
            response = requests.post(
                backend.base_url,
                json=payload,
                headers=backend.header,
                verify=backend.verify_certificate,
                timeout=backend.timeout,
                allow_redirects=False,  # which would lead to an address that the user did not give
            )
            if response.status_code != 200:
                reason = self._without_keys(f"{response.status_code} {response.text}")
                raise RefusedError(reason, response.status_code)
            return dict(response.json())
        except (requests.RequestException, TypeError, ValueError) as error:
            if isinstance(error, RefusedError):
                raise
            raise RefusedError(f"no usable answer ({type(error).__name__})") from None

    def _without_keys(self, message: str) -> str:
        headers = (self.backend._header or {}).values()
        keys = (str(value).removeprefix("Bearer ") for value in headers)
        return without_keys(message, str(self.backend.base_url or ""), keys)
