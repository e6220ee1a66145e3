"""From a user's file to a folder of splits, and what they should be told about it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import excerpt
from mc2_tasks.core.examples import Example
from mc2_tasks.core.spec import RunSpec
from mc2_tasks.data.benchmarks.custom import databases_of, testability
from mc2_tasks.data.files.examples import layout_of, paths_of, read_rows
from mc2_tasks.data.scorers import choose_scorer
from mc2_tasks.data.splitting.folder import COUNT, merge_rows, require_free, write_folder
from mc2_tasks.data.splitting.splits import (
    CONTROL,
    MAX_ROWS,
    CannotSplitError,
    DataSplit,
    Recipe,
    Splitter,
)
from mc2_tasks.data.targets.structure import AUTO, Analysis

HARDLY_HARDER = 0.1  # a rise in the share of items with an unseen compound
UNLIKE_RARITY, UNLIKE_LENGTH = 0.03, 0.1  # a gap in the share of items, and a relative one
TOO_FEW = 0.8  # of the test rows that were asked for


@dataclass(frozen=True)
class Written:
    """The splits that could be made, by kind."""

    splits: dict[str, DataSplit[Example]]
    reading: str
    notes: list[str]
    doubts: list[str]  # about how the compound split may be read

    @property
    def has_fair_compound_split(self) -> bool:
        """Whether there is a compound split with about as many test items as the random one."""
        compound, at_random = self.splits.get("compound"), self.splits["random"]
        return compound is not None and len(compound.test) >= TOO_FEW * len(at_random.test)


def split_file(
    file: str,
    folder: Path,
    kinds: Sequence[str],
    recipe: Recipe,
    spec: RunSpec,
    reading: str | Callable[[str], Any] = AUTO,
) -> Written:
    """Write a folder with each kind of split that the rows allow. Others get a note."""
    require_free(folder, paths_of(file))
    layout = replace(layout_of(spec.files, spec.test.scorer), keeps_all=True, max_rows=MAX_ROWS)
    check = functools.partial(testability, spec)
    rows = read_rows(file, layout, check)
    lines, notes = merge_rows(rows, layout.columns), []
    if repeats := len(rows) - len(lines):
        fate = "They stay with it" if rows[0].is_chat else f"{COUNT} counts them"
        notes.append(f"Of {len(rows)} rows, {repeats} repeat another. {fate}.")
    del rows  # they take more memory than all the rest
    splitter, splits, faults = Splitter(lines, reading), {}, {}
    for kind in dict.fromkeys([*kinds, *[CONTROL] * ("compound" in kinds)]):
        try:
            splits[kind] = splitter.split(kind, recipe)
        except CannotSplitError as error:
            faults[str(error)] = error
    if not splits:
        raise next(iter(faults.values()))
    scorer, _ = choose_scorer(spec.test.scorer, list(lines), databases_of(spec.files))
    notes.append(f"Replies will be compared with the targets by scorer={scorer}.")
    kept = write_folder(folder, splits, lines, splitter, recipe, spec.with_values(scorer=scorer))
    if kept:
        notes.append(f"The split that was in {folder} is now in {kept}.")
    notes += [fault[0].upper() + fault[1:] for fault in faults]
    notes += [*unread_note(splitter.analysis), *_shortfalls(splitter, splits, recipe)]
    doubts = list(_doubts(splitter, splits, recipe)) if "compound" in splits else []
    return Written(splits, splitter.analysis.reading, notes, doubts)


def unread_note(analysis: Analysis) -> Iterator[str]:
    if unread := analysis.unread:
        yield (
            f"Distinct targets that are not {analysis.reading}, and were read as tokens: "
            f"{len(unread)}, such as {excerpt(unread[0])}."
        )


def _shortfalls(
    splitter: Splitter[Example], splits: dict[str, DataSplit[Example]], recipe: Recipe
) -> Iterator[str]:
    asked = round(recipe.test_share * len(splitter.examples))
    for kind, split in splits.items():
        if len(split.test) < TOO_FEW * asked and kind != CONTROL:
            yield (
                f"The {kind} split has {len(split.test)} test rows, not {asked}: no more can be "
                "held out while training keeps every atom."
            )


def _doubts(
    splitter: Splitter[Example], splits: dict[str, DataSplit[Example]], recipe: Recipe
) -> Iterator[str]:
    at_random = splits["random"] if "random" in splits else splitter.split("random", recipe)
    hard, easy = splits["compound"].measures, at_random.measures
    if hard.with_unseen_compound < easy.with_unseen_compound + HARDLY_HARDER:
        yield (
            "The compound split is hardly harder than a random one: "
            f"{hard.with_unseen_compound:.0%} of its test items have an unseen compound, against "
            f"{easy.with_unseen_compound:.0%}."
        )
    is_as_long = abs(hard.test_length / easy.test_length - 1) <= UNLIKE_LENGTH
    if abs(hard.with_rare_atom - easy.with_rare_atom) > UNLIKE_RARITY or not is_as_long:
        yield (
            "These rows are too few to match the compound split to a random one in length and in "
            f"rare atoms. So compare it only with {CONTROL}."
        )
    if recipe.divergence and abs(hard.compound_divergence - recipe.divergence) > 0.05:
        yield (
            f"A divergence of {recipe.divergence} cannot be had: these rows give "
            f"{easy.compound_divergence:.2f} at random, and the search ended at "
            f"{hard.compound_divergence:.2f}."
        )
