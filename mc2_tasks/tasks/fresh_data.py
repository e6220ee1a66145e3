"""The items of one level of fresh languages, as a task's data."""

import functools
from collections.abc import Iterator, Sequence

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.examples import Item
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.primitives import PrimitiveRule, find_primitives
from mc2_tasks.core.progress import progress_bar
from mc2_tasks.core.spec import ItemSpec
from mc2_tasks.data.benchmarks import fresh
from mc2_tasks.data.fresh.puzzles import Level, Puzzle


class FreshData:
    """The pool is empty. `test_size` may be any number, since there is no end of items."""

    benchmark, origin, is_users = fresh.FRESH, None, False

    def __init__(self, level: Level, test: ItemSpec) -> None:
        self._level, self._test = level, test
        self.rule: PrimitiveRule = find_primitives
        self.pool = Pool([])
        self.unseen_compounds: dict[str, list[str]] = {}

    @functools.cached_property
    def items(self) -> Sequence[Item]:
        size, puzzles = self._test.test_size, []
        count = size if isinstance(size, int) else fresh.ITEMS
        with progress_bar("Drawing languages", count, "item") as bar:
            for number in range(count):
                puzzles.append(self._puzzle(number))
                bar.update()
        return fresh.as_items(self._level, puzzles)

    def describe(self, budget: Budget) -> dict[str, str | None]:
        return {}

    def item_for(self, text: str) -> Item:
        """By its number from 0, as lm-eval's `doc_id`, or by its id or its input."""
        for number, item in enumerate(self.items):
            if text in (str(number), item.id, item.example.input):
                return item
        raise UserError(
            f"{excerpt(text)} is no item of this task. Each has its own language, so give an "
            f"item's number from 0 to {len(self.items) - 1}, its id or its input."
        )

    def explain(self, item: Item) -> Iterator[str]:
        yield from fresh.describe(self._puzzle(self.items.index(item)))
        yield f"That no other answer fits: {vars(item.example)['case']}"

    def _puzzle(self, number: int) -> Puzzle:
        return fresh.puzzle(self._level, self._test.fresh_seed, self._test.part, number)
