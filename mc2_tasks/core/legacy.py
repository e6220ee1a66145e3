"""Only for what earlier releases stored."""

from collections.abc import Mapping
from typing import Any

from mc2_tasks.core.options import Options
from mc2_tasks.core.signature import Signature


def brought_up_to_date(signature: Signature, version: str) -> Signature:
    """Give a signature today's task version, under which the same fields mean the same prompts."""
    stored = signature.tested["version"]
    if not (stored.isdigit() and version.isdigit() and int(stored) < int(version)):
        return signature
    return Signature({**signature.tested, "version": version}, signature.how)


def with_old_defaults(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Spell out what a stored selector used unasked: whole words, and the English helper models."""
    models = ("ppl_model", "parser_model", "embedding_model", "token_model")
    return {"primitives": "words", **{name: getattr(Options, name) for name in models}, **keywords}
