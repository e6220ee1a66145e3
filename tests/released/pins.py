"""Compares text with what is stored in `pinned/`. `MC2_PIN=1 pytest tests/released` stores it."""

import os
from pathlib import Path

# Files as the releases of task versions 1 to 3 wrote them. They are never rewritten.
V1, V2, V3 = (Path(__file__).parent / name for name in ("v1", "v2", "v3"))


def assert_pinned(name, text):
    path = Path(__file__).parent / "pinned" / f"{name}.txt"
    if os.environ.get("MC2_PIN"):
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8")
