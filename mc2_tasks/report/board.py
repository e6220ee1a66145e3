"""Arranges runs into rows and columns, and pairs those that can be paired."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from mc2_tasks.benchmarks import all_splits
from mc2_tasks.core.budget import Budget
from mc2_tasks.core.options import DEFAULT_SEED, OPTIONS, Role, options_with_role
from mc2_tasks.report.runs import MODEL_ARGUMENTS, Loaded, Run
from mc2_tasks.report.statistics import Paired
from mc2_tasks.selection.methods import METHODS

Fields = tuple[tuple[str, str], ...]

TRAINED_FIELDS = ("gamma", "weights")  # what training gave a SeqZero model
# What defines a method's variant. Runs are compared across these, but never across the others.
_SELECTION_FIELDS = {*options_with_role(Role.SELECTION), "seed", *TRAINED_FIELDS}
_USUAL = {name: str(option.values.default).lower() for name, option in OPTIONS.items()}
_USUAL |= {**Budget().describe(), "seed": str(DEFAULT_SEED)}


@dataclass(frozen=True)
class Row:
    """A model, a method and whatever else can make a difference."""

    model: str
    method: str
    details: Fields

    @classmethod
    def of(cls, run: Run) -> "Row":
        how = {k: v for k, v in run.signature.how.items() if k not in ("method", "pool", "train")}
        return cls(run.model, run.method, tuple(sorted({**run.settings, **how}.items())))


@dataclass(frozen=True)
class Column:
    """One column of the board: a test set with the training set its demonstrations came from."""

    tested: Fields
    pool: str

    @property
    def split(self) -> str:
        return dict(self.tested)["split"]


@dataclass(frozen=True)
class Comparison:
    """One row against a baseline row, on one column's items."""

    row: Row
    against: Row
    column: Column
    paired: Paired


@dataclass(frozen=True)
class Board:
    """The runs that count, by row and column."""

    cells: Mapping[tuple[Row, Column], Run]
    rows: Mapping[Row, str]  # in order, each with the name of its setting
    columns: Mapping[Column, str]
    notes: Sequence[str]

    def filled(self) -> Iterator[tuple[Row, Column, Run]]:
        """Each cell that has a run, row by row."""
        for row in self.rows:
            for column in self.columns:
                if (row, column) in self.cells:
                    yield row, column, self.cells[row, column]

    def name(self, row: Row, column: Column) -> str:
        """How messages refer to a cell."""
        return f"{row.model}, {self.rows[row]}, {self.columns[column]}"


def arrange(loaded: Loaded) -> Board:
    """Put each run in its cell. Of true repeats the newest counts."""
    repeats = defaultdict(list)
    for run in sorted(loaded.runs, key=lambda run: run.date):
        repeats[Row.of(run), _column_of(run, loaded.runs)].append(run)
    cells = {place: runs[-1] for place, runs in repeats.items()}
    rows = sorted({row for row, _ in cells}, key=_row_order)
    columns = sorted({column for _, column in cells}, key=_column_order)
    notes = [*loaded.notes, *(f"Broken: {message}" for message in loaded.broken)]
    board = Board(cells, _name_rows(rows), _name_columns(columns), notes)

    for model in dict.fromkeys(row.model for row in rows):
        if common := _common_arguments(rows, model):
            notes.append(f"{model} was run with {_spell(common)}.")
    for row, column, run in board.filled():
        if (count := len(repeats[row, column])) > 1:
            newest = f"the newest counts ({run.source.name})"
            notes.append(f"{board.name(row, column)}: run {count} times; {newest}.")
    if unlogged := sum(run.samples is None for run in cells.values()):
        notes.append(
            f"{unlogged} of {len(cells)} cells have no sample log, and so no paired test, shots, "
            "prompt length, COGS breakdown or wrong answers. Pass --log_samples to lm_eval."
        )
    if len({column.split for column in columns}) < len(columns):
        notes.append("Runs on other items or another pool have their own column, and no pairing.")
    return board


def _column_of(run: Run, runs: Iterable[Run]) -> Column:
    """A zero-shot run has no training set, and an augmented one has grown its own.

    The first joins the other runs on its items if they all have the same. The second joins those
    on its training set, unless that has been grown in several ways.
    """
    alike = [other for other in runs if other.signature.tested == run.signature.tested]
    if run.train is None:
        trains = {other.train for other in alike} - {None}
        pool = trains.pop() if len(trains) == 1 else None
    else:
        augmented = [other for other in alike if "augment" in other.signature.how]
        grown = {other.pool for other in augmented if other.train == run.train}
        pool = run.pool if len(grown) > 1 else run.train
    return Column(tuple(sorted(run.signature.tested.items())), pool or "none")


def compare(board: Board, methods: Sequence[str]) -> list[Comparison]:
    """Each row against the rows of `methods` that differ from it only in how they select."""
    found = []
    for (row, column, run), (other, its_column, rival) in itertools.permutations(board.filled(), 2):
        if its_column == column and other.method in methods and _are_rivals(row, other):
            # Where each is a baseline of the other, the later in the table is the one on trial.
            is_on_trial = row.method not in methods or _row_order(row) > _row_order(other)
            if is_on_trial and (paired := pair(run, rival)):
                found.append(Comparison(row, other, column, paired))
    return found


def pair(ours: Run, theirs: Run) -> Paired | None:
    """None unless both runs logged their samples."""
    if ours.samples is None or theirs.samples is None:
        return None
    return Paired.of(
        *([sample.correct for sample in each] for each in (ours.samples, theirs.samples))
    )


def _are_rivals(one: Row, other: Row) -> bool:
    def conditions(row: Row) -> list[tuple[str, str]]:
        return [(name, value) for name, value in row.details if name not in _SELECTION_FIELDS]

    return one.model == other.model and conditions(one) == conditions(other)


def _row_order(row: Row) -> tuple[str, int, str, int, Fields]:
    return row.model, _place_in(METHODS, row.method), row.method, len(_unusual(row)), row.details


def _column_order(column: Column) -> tuple[int, Fields, str]:
    return _place_in(all_splits(), column.split), column.tested, column.pool


def _place_in(table: Mapping[str, object], name: str) -> int:
    """Users' own names come after the table's."""
    return [*table, name].index(name)


def _unusual(row: Row) -> dict[str, str]:
    return {k: v for k, v in row.details if v.partition("@")[0].lower() != _USUAL.get(k)}


def _common_arguments(rows: Sequence[Row], model: str) -> dict[str, str]:
    """The model's arguments that all its rows share. A note gives them once."""
    shared = set.intersection(*(set(row.details) for row in rows if row.model == model))
    return {name: value for name, value in shared if name in MODEL_ARGUMENTS}


def _spell(details: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in sorted(details.items()))


def _name_rows(rows: Sequence[Row]) -> dict[Row, str]:
    """The method and its unusual details, with as many others as it takes to tell rows apart."""
    names = {}
    for row in rows:
        peers = [dict(other.details) for other in rows if other.model == row.model]
        common = _common_arguments(rows, row.model)
        shown = {name: value for name, value in _unusual(row).items() if name not in common}
        for name, value in row.details:
            values = {peer[name] for peer in peers if name in peer}
            if name in ("backend", "template") and len(values) == 1:
                del shown[name]
            elif "@" in value and sum(v.split("@")[0] == value.split("@")[0] for v in values) > 1:
                shown[name] = value  # the default model, at another revision
        names[row] = f"{row.method} {_spell(shown)}".rstrip()
    return names


def _name_columns(columns: Sequence[Column]) -> dict[Column, str]:
    names = {}
    for column in columns:
        fields = [{**dict(c.tested), "pool": c.pool} for c in columns if c.split == column.split]
        own = {**dict(column.tested), "pool": column.pool}
        differing = [name for name in own if any(each.get(name) != own[name] for each in fields)]
        names[column] = " ".join([column.split, *(f"{name}={own[name]}" for name in differing)])
    return names
