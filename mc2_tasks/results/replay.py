"""Selections read from a file in place of being made, so that no helper model is needed."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.examples import Example, Item
from mc2_tasks.core.options import Options
from mc2_tasks.core.pool import Pool, Where
from mc2_tasks.prompts.limit import PromptLimit
from mc2_tasks.results.selection_file import read_selections
from mc2_tasks.selection.engine import Selection


class Replay:
    """One task's file in a folder from `mc2 select`."""

    def __init__(self, folder: str, task: str) -> None:
        self._path = Path(folder).expanduser() / f"{task}.jsonl"
        self._remedy = f"Make it with: mc2 select {task} -o {folder}"
        if not self._path.is_file():
            raise UserError(f"{self._path} does not exist. {self._remedy}")
        lines, self.signature = read_selections(self._path)
        self._by_id = {one.item.id: one.selection for one in lines}
        self._by_text = {one.item.example: one.selection for one in lines}

    def limit(self, options: Options) -> PromptLimit:
        """The run's own limit on prompts if it gives one, and otherwise the file's."""
        how = self.signature.how
        if "max_prompt_tokens" in options.given or "max_prompt_tokens" not in how:
            return PromptLimit(options.max_prompt_tokens, options.tokenizer)
        tokenizer = options.given.get("tokenizer", how["tokenizer"].rpartition("@")[0])
        if tokenizer == "folder":
            raise UserError(
                f"{self._path} was made with a tokenizer in a folder: give mc2_tokenizer."
            )
        return PromptLimit(int(how["max_prompt_tokens"]), tokenizer)

    def require(self, expected: Mapping[str, str | None]) -> None:
        """Refuse a file whose signature has other values for these fields."""
        stored = {**self.signature.tested, **self.signature.how}
        for name, value in expected.items():
            if stored.get(name) != value:
                raise self._refusal(
                    f"was made with {name}={stored.get(name, 'default')}, "
                    f"but this run has {name}={value or 'default'}"
                )

    def require_items(self, items: Sequence[Item]) -> None:
        """Refuse a file that lacks one of these test items."""
        if lacking := [item for item in items if self._find(item) is None]:
            raise self._refusal(
                f"lacks {len(lacking)} of this run's {len(items)} items, such as "
                f"{excerpt(lacking[0].example.input)}: it was made from other data or with a "
                "lower limit"
            )

    def select(
        self, items: Sequence[Item], pool: Pool, wheres: Sequence[Where | None]
    ) -> list[Selection]:
        """The stored demonstrations of each item, as the pool has them."""
        self.require_items(items)
        places = {(one.input, one.target): place for place, one in enumerate(pool.examples)}
        try:
            return [
                Selection(
                    [pool.at(places[e.input, e.target], where) for e in one.examples], one.tree
                )
                for one, where in zip(filter(None, map(self._find, items)), wheres, strict=True)
            ]
        except KeyError as error:
            raise self._refusal(f"and this run's data differ in {excerpt(str(error))}") from None

    def _find(self, item: Item) -> Selection | None:
        """By id, or else by text: the ids of a user's task change with its prompt's wording."""
        text = Example(item.example.input, item.example.target)
        return self._by_id.get(item.id) or self._by_text.get(text)

    def _refusal(self, reason: str) -> UserError:
        return UserError(f"{self._path} {reason}. {self._remedy}")
