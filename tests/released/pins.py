"""Compares text with what is stored in `pinned/`. `MC2_PIN=1 pytest tests/released` stores it."""

import os
from pathlib import Path

V1 = Path(__file__).parent / "v1"  # files as the first release wrote them; never rewritten


def assert_pinned(name, text):
    path = Path(__file__).parent / "pinned" / f"{name}.txt"
    if os.environ.get("MC2_PIN"):
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8")
