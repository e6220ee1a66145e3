"""Digests of content, equal on every machine."""

import functools
import hashlib
import json
from pathlib import Path

SLOW_DIGEST = "scrypt-"


def digest(*parts: object) -> str:
    """Compute the SHA-256 of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@functools.cache
def slow_digest(secret: str) -> str:
    """Name a secret in public, with a digest that makes each guess at it slow."""
    key = hashlib.scrypt(secret.encode(), salt=b"mc2-tasks", n=2**16, r=8, p=1, maxmem=2**27)
    return SLOW_DIGEST + key.hex()[:12]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_digest(folder: Path) -> str:
    """Digest the names and contents of a folder's files, except hidden ones."""
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    return digest([(name.as_posix(), file_digest(folder / name)) for name in visible])
