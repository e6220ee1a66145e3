"""The items of one level of fresh languages or chains, as a task's data."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.examples import Item, make_items
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.primitives import PrimitiveRule, find_primitives
from mc2_tasks.core.progress import progress_bar
from mc2_tasks.core.spec import ItemSpec
from mc2_tasks.data.benchmarks.benchmark import DRAWN_ITEMS, Drawn, Tier


class DrawnItems(Sequence[Item]):
    """A level's items, which are drawn only as far as they are read."""

    def __init__(self, tier: Tier, test: ItemSpec) -> None:
        self._tier, self._test = tier, test
        self._drawn: list[Item] = []
        self._seen = Counter[str]()

    def __len__(self) -> int:
        return self._test.test_size if isinstance(self._test.test_size, int) else DRAWN_ITEMS

    def __getitem__(self, index: Any) -> Any:
        numbers = range(len(self))[index]
        needed = numbers + 1 if isinstance(numbers, int) else max(numbers, default=-1) + 1
        with progress_bar("Drawing items", needed - len(self._drawn), "item") as bar:
            while len(self._drawn) < needed:
                drawn = self.draw(len(self._drawn))
                (item,) = make_items([drawn.query], self._seen)
                self._drawn.append(replace(item, demonstrations=drawn.shown))
                bar.update()
        return (
            self._drawn[numbers] if isinstance(numbers, int) else [self._drawn[n] for n in numbers]
        )

    def draw(self, number: int) -> Drawn:
        """Draw the item with this number."""
        return self._tier.draw(self._test.fresh_seed, self._test.part, number)


class FreshData:
    """The pool is empty. `test_size` may be any number, since there is no end of items."""

    origin, is_users = None, False

    def __init__(self, tier: Tier, test: ItemSpec) -> None:
        self.benchmark, self.items = tier.benchmark, DrawnItems(tier, test)
        self.rule: PrimitiveRule = find_primitives
        self.pool = Pool([])
        self.unseen_compounds: dict[str, list[str]] = {}

    def describe(self, budget: Budget) -> dict[str, str | None]:
        return {}

    def item_for(self, text: str) -> Item:
        """Find an item by its number from 0, as lm-eval's `doc_id`, or by its id or its input."""
        for number, item in enumerate(self.items):
            if text in (str(number), item.id, item.example.input):
                return item
        raise UserError(
            f"{excerpt(text)} is no item of this task. Each has its own language, so give an "
            f"item's number from 0 to {len(self.items) - 1}, its id or its input."
        )

    def explain(self, item: Item) -> Iterator[str]:
        """Say how an item's answer follows from its language, and how it was checked."""
        yield from self.items.draw(self.items.index(item)).explanation()
        yield f"That no other answer fits: {vars(item.example)['case']}"
