"""Only for the selectors that earlier releases stored."""

from collections.abc import Mapping
from typing import Any

from mc2_tasks.core.hub import DEFAULT_MODELS


def with_old_defaults(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Spell out what a stored selector used unasked: whole words, and the English helper models."""
    return {"primitives": "words", **DEFAULT_MODELS, **keywords}
