"""The data sets of a comparison, from the names and files that a user gives."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import Options, spec_of
from mc2_tasks.data.benchmarks import TIERS, all_splits, custom
from mc2_tasks.data.files.examples import paths_of
from mc2_tasks.data.splitting.file import Written, split_file
from mc2_tasks.data.splitting.folder import PARTS, kinds_in
from mc2_tasks.data.splitting.splits import CONTROL, Recipe
from mc2_tasks.tasks.catalogue import split_groups, split_of

ONLY_RANDOM = "So no useful compound split can be made, and only the random one is used."


@dataclass(frozen=True)
class Dataset:
    """A built-in split, or `custom` with the options that name its files."""

    split: str
    options: Options = field(default_factory=dict)

    @property
    def key(self) -> tuple[str, str]:
        return self.split, self.options.get("data", "")

    @property
    def name(self) -> str:
        """The data set's name: its folder's if `mc2 split` wrote it, and otherwise its split's."""
        return Path(self.options.get("data", "")).name or self.split

    @property
    def is_control(self) -> bool:
        return self.name == CONTROL

    def own(self, given: Options) -> dict[str, Any]:
        """Keep, of the options for the whole comparison, those that apply here."""
        unused = [] if self.split == custom.NAME else custom.OPTIONS
        unused = [*unused, *custom.USED_UP, *PARTS] if self.options else unused
        return {name: given[name] for name in given if name not in unused} | dict(self.options)


def find_datasets(
    names: Sequence[str], output: Path, options: Options, on_split: Callable[[Written], None]
) -> Iterator[Dataset]:
    """Look up splits, groups and folders. A lone file is first split into `output`."""
    files: dict[str, str] = {}
    for name in dict.fromkeys(names):
        path, first = Path(name).expanduser(), paths_of(name)[0]
        if split_of(name) in (*all_splits(), *TIERS, custom.NAME):
            yield Dataset(split_of(name))
        elif name in split_groups():
            yield from map(Dataset, split_groups()[name])
        elif path.is_dir():
            for split in kinds_in(path) or [path]:
                yield Dataset(custom.NAME, {"data": str(split)})
        elif first.is_file():
            stem = re.split(r"(?<=.)\.", first.name)[0]
            if files.setdefault(stem, name) != name:
                raise UserError(
                    f"{files[stem]} and {name} would both be called {stem}. Rename one."
                )
            yield from _split(name, output / "splits" / stem, options, on_split)
        else:
            raise UserError(f"{name} is no file, folder or split. `mc2 list` shows the splits.")


def _split(
    file: str, folder: Path, options: Options, on_split: Callable[[Written], None]
) -> list[Dataset]:
    """Split a file at random and by compounds, or at random alone if that is all that it allows."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / ".lock"):  # a launcher's processes all come this way
        written = split_file(file, folder, ("random", "compound"), Recipe(), spec_of(options))
    if not written.has_fair_compound_split:
        splits, notes = {"random": written.splits["random"]}, [*written.notes, ONLY_RANDOM]
        written = replace(written, splits=splits, notes=notes, doubts=[])
    on_split(written)
    renamed = dict.fromkeys(["context_column", "cluster_column"])  # the folder has their names
    return [Dataset(custom.NAME, {"data": str(folder / k), **renamed}) for k in written.splits]
