"""Progress bars that appear only once a step has proved long."""

from typing import NoReturn

from tqdm import tqdm


def progress_bar(description: str, total: int, unit: str) -> "tqdm[NoReturn]":
    """Its estimate comes from the mean rate so far, since steps differ widely in length."""
    return tqdm(desc=description, total=total, unit=unit, disable=total < 2, delay=2, smoothing=0)
