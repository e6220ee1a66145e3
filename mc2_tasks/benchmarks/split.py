"""What a benchmark tells the harness about one of its splits."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from mc2_tasks.core.pool import Example, Pool, in_standard_order
from mc2_tasks.core.primitives import PrimitiveRule, find_primitives
from mc2_tasks.storage.folders import data_dir


@dataclass(frozen=True)
class Row(Example):
    context: str = ""  # shown in the prompt, but not used to select
    case: str = ""  # the kind of generalisation that a test item calls for


@dataclass(frozen=True)
class InMemory:
    """Equal rows make equal splits, so siblings share a pool and an edited file is seen."""

    rows: tuple[Example, ...]

    def __call__(self) -> tuple[Example, ...]:
        return self.rows


@dataclass(frozen=True)
class Split:
    name: str
    train: Callable[[], Iterable[Example]]
    test: Callable[[], Iterable[Example]]
    scorer: str
    max_gen_toks: int  # room for the longest gold
    primitives: PrimitiveRule = find_primitives

    def pool(self) -> Pool:
        """Loaded once for all sibling tasks."""
        return _load_pool(self, data_dir())

    def items(self) -> list[Example]:
        """Every test row, so ordered that the first k are an unbiased sample."""
        return list(_load_items(self, data_dir()))


@functools.lru_cache(maxsize=16)
def _load_pool(split: Split, _source: Path) -> Pool:
    return Pool(split.train(), split.primitives)


@functools.lru_cache(maxsize=16)
def _load_items(split: Split, _source: Path) -> list[Example]:
    return in_standard_order(split.test())
