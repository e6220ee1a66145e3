"""How many demonstrations a query gets."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.query import Query


@dataclass(frozen=True)
class Budget:
    """With `per_primitive=2`, a query of five primitives gets ten demonstrations."""

    per_primitive: int = 1  # lm-eval's num_fewshot
    fixed: int | None = None  # the option `k`: one number for every query

    def __post_init__(self) -> None:
        if not isinstance(self.per_primitive, int) or self.per_primitive < 0:
            raise UserError(
                f"num_fewshot={self.per_primitive!r} is not valid: use 0, 1, 2 and so on."
            )

    @property
    def is_zero_shot(self) -> bool:
        return not self.per_primitive

    def total(self, query: Query) -> int:
        """Count the number of demonstrations for this query."""
        return self.fixed or self.per_primitive * len(query.primitives)

    def places(self, query: Query) -> Iterable[int | None]:
        """For each demonstration, the number of the primitive that it is for, if it is for one."""
        if self.fixed:
            return itertools.repeat(None, self.fixed)
        return sorted([*range(len(query.primitives))] * self.per_primitive)

    def describe(self) -> dict[str, str]:
        """Give the budget's fields in a signature."""
        return {"shots": str(self.per_primitive), **({"k": str(self.fixed)} if self.fixed else {})}
