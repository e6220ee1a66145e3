"""How many demonstrations a query gets."""

from dataclasses import dataclass

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.query import Query


@dataclass(frozen=True)
class Budget:
    """With `per_primitive=2`, a query of five primitives gets ten demonstrations."""

    per_primitive: int = 1  # lm-eval's num_fewshot

    def __post_init__(self) -> None:
        if not isinstance(self.per_primitive, int) or self.per_primitive < 0:
            raise UserError(
                f"num_fewshot={self.per_primitive!r} is not valid: use 0, 1, 2 and so on."
            )

    @property
    def is_zero_shot(self) -> bool:
        return not self.per_primitive

    def total(self, query: Query) -> int:
        """The number of demonstrations for this query."""
        return self.per_primitive * len(query.primitives)

    def turns(self) -> range:
        """One turn for each demonstration that a single primitive gets."""
        return range(self.per_primitive)

    def describe(self) -> dict[str, str]:
        """The budget's fields in a signature."""
        return {"shots": str(self.per_primitive)}
