"""Keeps keys and passwords out of a report, without making two different runs look the same."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from mc2_tasks.core.errors import one_line
from mc2_tasks.core.hashing import slow_digest

_SECRET_NAME = re.compile(
    r"secret|passw|credential|authoriz"
    r"|(?:key|key_id|pass|pwd|cookie|auth|bearer|signature|\bsig)s?$"
    r"|(?<!bos_)(?<!eos_)(?<!pad_)(?<!end_)(?<!start_)token$",
    re.IGNORECASE,
)
_MAY_HOLD_SECRETS = re.compile(r"headers?$", re.IGNORECASE)
_LIKE_A_KEY = re.compile(r"sk-[^/]{12,}$|Bearer |hf_[A-Za-z0-9]{20}|eyJ")
_ADDRESS = re.compile(r"(\w+://)(?:[^/]*@)?([^/?#]*)([^?#]*)\??([^#]*).*", re.DOTALL)
_KEY_IN_PATH = re.compile(r"(?<=/)(?:sk-[^/]*|[^/]*[A-Za-z0-9]{20}[^/]*)")


class Redactor:
    """Drops what is named as a secret, since no reply depends on it.

    A value that only looks like one may also be a model's or a deployment's name. It is shown as
    `[hidden]`, the next such value as `[hidden 2]`, and so on. Nothing is derived from its text.
    Numbers would not tell two files' values apart, so `for_files` uses slow digests.
    """

    def __init__(self, *, for_files: bool = False) -> None:
        self._is_for_files = for_files
        self._numbers: dict[str, int] = {}

    def __call__(self, value: Any, hide: bool = False) -> Any:
        """Copy a value without its secrets, at any depth."""
        if isinstance(value, Mapping):
            return {
                name: self(inner, hide or bool(_MAY_HOLD_SECRETS.search(str(name))))
                for name, inner in sorted(value.items(), key=lambda pair: str(pair[0]))
                if not _SECRET_NAME.search(str(name))
            }
        if isinstance(value, list | tuple):
            return [self(inner, hide) for inner in value]
        if hide or _LIKE_A_KEY.match(str(value)):
            return self._hidden(str(value))
        if isinstance(value, str) and (address := _ADDRESS.fullmatch(value)):
            return self._address(*address.groups())
        return value

    def _address(self, scheme: str, host: str, path: str, query: str) -> str:
        if scheme.lower().startswith("http"):  # a path in a bucket or on a disk holds no key
            path = _KEY_IN_PATH.sub(lambda found: self._hidden(found[0]), path)
        fields = parse_qsl(query, keep_blank_values=True)
        kept = [field for field in fields if not _SECRET_NAME.search(field[0])]
        return scheme + host + path + (f"?{self._hidden(str(kept))}" if kept else "")

    def _hidden(self, text: str) -> str:
        if self._is_for_files:
            return f"[hidden {slow_digest(text)}]"
        number = self._numbers.setdefault(text, len(self._numbers) + 1)
        return "[hidden]" if number == 1 else f"[hidden {number}]"


def without_keys(message: str, url: str | None, keys: Iterable[str | None] = ()) -> str:
    """Shorten a server's message and remove API keys: some servers quote the key they refuse."""
    address = urlsplit(url or "")
    secrets = [
        *(value for name, value in os.environ.items() if name.endswith(("API_KEY", "_TOKEN"))),
        *(value for _, value in parse_qsl(address.query)),
        *re.findall(r"[^/]{20,}", address.path),
        *filter(None, (address.password, *keys)),
    ]
    for secret in sorted(secrets, key=len, reverse=True):
        message = message.replace(secret, "[hidden]") if len(secret) > 3 else message
    return one_line(ValueError(re.sub(r"\bsk-[\w*-]{8,}", "[hidden]", message)))


def holds_a_key(url: str) -> bool:
    """Tell whether an address has a password, or a key in its path or query."""
    address = urlsplit(url)
    is_named = any(_SECRET_NAME.search(name) for name, _ in parse_qsl(address.query))
    return is_named or "@" in address.netloc or "/sk-" in address.path
