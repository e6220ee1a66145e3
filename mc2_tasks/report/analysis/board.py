"""Arranges runs into rows and columns, and pairs those that can be paired."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.hub import DEFAULT_MODELS, DEFAULT_TOKENIZER
from mc2_tasks.core.options import OPTIONS
from mc2_tasks.core.roles import OF_THE_COLUMN, OF_THE_METHOD, Role, role_of
from mc2_tasks.core.signature import halves
from mc2_tasks.core.spec import DEFAULT_SEED, ZERO_SHOT
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.data.splitting.splits import CONTROL, FOLDERS
from mc2_tasks.report.analysis.caveats import caveats
from mc2_tasks.results.loading import Loaded
from mc2_tasks.results.runs import Run
from mc2_tasks.selection.methods import METHODS

Fields = tuple[tuple[str, str], ...]

_ONLY_IF_THEY_VARY = ("backend", "template", "code")  # otherwise left out of a row's name
_USUAL = {name: str(option.default).lower() for name, option in OPTIONS.items()}
_USUAL |= {name: model.lower() for name, model in DEFAULT_MODELS.items()}
_USUAL |= {**Budget().describe(), "seed": str(DEFAULT_SEED), "tokenizer": DEFAULT_TOKENIZER}


@dataclass(frozen=True)
class Row:
    """A model, a method and whatever else can make a difference."""

    model: str
    method: str
    details: Fields

    @classmethod
    def of(cls, run: Run) -> "Row":
        model, decoding = run.spec.model, run.spec.decoding
        fields = {**model.arguments, **decoding.settings, **run.spec.signed}
        fields |= {"backend": model.backend} if model.backend else {}
        method = fields.pop("method")
        return cls(run.model, method, tuple(sorted(fields.items()))).without(*OF_THE_COLUMN)

    def without(self, *roles: Role) -> "Row":
        """Copy the row without the details that have one of these roles."""
        return replace(self, details=tuple(f for f in self.details if role_of(f[0]) not in roles))


@dataclass(frozen=True)
class Column:
    """One column of the board: a test set with the training set its demonstrations came from."""

    tested: Fields
    pool: str
    split: str = field(compare=False)  # a folder that is renamed keeps its column

    @property
    def kind(self) -> str:
        """Of a folder from `mc2 split`, such as `compound`. Empty for any other split."""
        return self.split.rpartition("/")[2] if "/" in self.split else ""

    @property
    def plain(self) -> "Column":
        """The column of the same items without relabelling."""
        return replace(self, tested=tuple(f for f in self.tested if not f[0].startswith("relabel")))


@dataclass(frozen=True)
class Board:
    """The runs that count, by row and column."""

    cells: Mapping[tuple[Row, Column], Run]
    rows: Mapping[Row, str]  # in order, each with the name of its setting
    columns: Mapping[Column, str]
    notes: Sequence[str]

    def filled(self) -> Iterator[tuple[Row, Column, Run]]:
        """Each cell that has a run, row by row."""
        for (row, column), run in self.cells.items():
            yield row, column, run

    def setting(self, row: Row, *left_out: Role) -> str:
        """Name a row's setting, leaving out the details that have one of these roles."""
        method, *details = split_setting(self.rows[row])
        kept = (detail for detail in details if role_of(detail.partition("=")[0]) not in left_out)
        return " ".join([method, *kept])

    def name(self, row: Row, column: Column) -> str:
        """How messages refer to a cell."""
        return f"{row.model}, {self.rows[row]}, {self.columns[column]}"


def arrange(loaded: Loaded) -> Board:
    """Put each run in its cell. If the same run was made twice, the newest counts."""
    repeats = _by_cell(loaded.runs)
    places = sorted(repeats, key=lambda place: (_row_order(place[0]), _column_order(place[1])))
    cells = {place: repeats[place][-1] for place in places}
    columns = sorted({column for _, column in cells}, key=_column_order)
    notes = [*loaded.notes, *(f"Broken: {message}" for message in loaded.broken)]

    names: dict[Row, str] = {}
    for model, its_places in itertools.groupby(places, key=lambda place: place[0].model):
        runs = {place[0]: cells[place] for place in its_places}
        # The arguments that all of a model's rows share are given once.
        common = dict(
            set.intersection(*(set(run.spec.model.arguments.items()) for run in runs.values()))
        )
        names |= _name_rows(list(runs), common)
        backends = {run.spec.model.backend for run in runs.values()} - {""}
        if len(backends) == 1:
            common["backend"] = str(backends.pop())
        notes += [f"{model} was run with {spell(common)}."] if common else []
    board = Board(cells, names, _name_columns(columns), notes)
    for row, column, run in board.filled():
        count = len(repeats[row, column])
        if count > 1:
            newest = f"the newest counts ({run.source.name})"
            notes.append(f"{board.name(row, column)}: run {count} times; {newest}.")
    for column in columns:
        run = max((run for (_, its), run in cells.items() if its == column), key=lambda r: r.items)
        if run.log and run.log.clusters:
            notes.append(
                f"{board.columns[column]}: its {run.items} items form {len(run.log.clusters[0])} "
                "clusters. Intervals and tests take each cluster for one piece of evidence."
            )
        elif run.distinct_items < run.items:
            notes.append(
                f"{board.columns[column]}: its {run.items} rows are {run.distinct_items} distinct "
                "items. Scores count every row, but an item's copies are one piece of evidence."
            )
    notes += caveats([(board.name(row, column), run) for row, column, run in board.filled()])
    parts = {(column.split, dict(column.tested).get("part")) for column in columns}
    if len(parts) < len({column.plain for column in columns}):
        notes.append(
            "Runs with other items, another pool, mode, filter or task version have their own "
            "column, and no pairing."
        )
    return board


def _by_cell(runs: Sequence[Run]) -> dict[tuple[Row, Column], list[Run]]:
    """Group the runs that are repeats of each other, the one that counts last."""
    alike, column_of = defaultdict(list), _Columns(runs)
    for run in sorted(runs, key=lambda run: (not run.dropped, run.date, run.source.name)):
        alike[Row.of(run), column_of(run)].append(run)
    repeats = defaultdict(list)
    for (row, column), peers in alike.items():
        values = {pair for run in peers for pair in run.variant.items()}
        differing = [
            name for name, count in Counter(name for name, _ in values).items() if count > 1
        ]
        for run in peers:
            own = [(name, run.variant[name]) for name in differing if name in run.variant]
            repeats[replace(row, details=tuple(sorted((*row.details, *own)))), column].append(run)
    return repeats


class _Columns:
    """Finds a run's column. A zero-shot run has no training set, and an augmented one has its own.

    The first joins the other runs on its items if they all have the same. The second joins those
    on its training set, unless that has been grown in several ways.
    """

    def __init__(self, runs: Iterable[Run]) -> None:
        self._grown: dict[Fields, dict[str, set[str | None]]] = defaultdict(dict)
        # A compound split and its control have the same items, so a folder goes by its pool too.
        self._folders: dict[tuple[Fields, str | None], str] = {}
        for run in sorted(runs, key=lambda run: run.date):
            if run.data:
                self._folders[_tested(run), run.train] = run.data
            if run.train is not None:
                pools = self._grown[_tested(run)].setdefault(run.train, set())
                pools.update([run.pool] if run.spec.pool.augment != "none" else [])

    def __call__(self, run: Run) -> Column:
        tested, train = _tested(run), run.train
        trains = self._grown[tested]
        if train is None:
            names = {pool: self._folders.get((tested, pool), "") for pool in trains}
            alike = [p for p in trains if names[p].endswith(CONTROL) == run.split.endswith(CONTROL)]
            pool = train = alike[0] if len(alike) == 1 else None
        else:
            pool = run.pool if len(trains[train]) > 1 else train
        return Column(tested, pool or "none", self._folders.get((tested, train), run.split))


def _tested(run: Run) -> Fields:
    fields = {**halves(run.spec)[0], **({"filter": run.filter} if run.filter else {})}
    fields |= {"items": run.dropped.planned} if run.dropped else {}
    return tuple(sorted(fields.items()))


def find_rivals(board: Board, methods: Sequence[str]) -> dict[tuple[Row, Column], list[Row]]:
    """For each cell, the rows of `methods` that differ from it only in how they select."""
    alike = defaultdict(list)
    for row, column in board.cells:
        alike[row.model, row.without(*OF_THE_METHOD).details, column].append(row)
    rivals: dict[tuple[Row, Column], list[Row]] = {place: [] for place in board.cells}
    for (*_, column), rows in alike.items():
        for row, other in itertools.permutations(rows, 2):
            # Where each is a baseline of the other, the less usual is the one on trial.
            is_on_trial = row.method not in methods or _seniority(row) > _seniority(other)
            if other == row.without(Role.STEPS) or (other.method in methods and is_on_trial):
                rivals[row, column].append(other)
    return rivals


def _seniority(row: Row) -> tuple[int, str, int, Fields]:
    return _place_in([ZERO_SHOT, *METHODS], row.method), row.method, len(unusual(row)), row.details


def _row_order(row: Row) -> tuple[Any, ...]:
    *method, details = _seniority(row)
    by_value = [(name, in_natural_order(value)) for name, value in row.details]
    return in_natural_order(row.model), row.model, method, by_value, details


def in_natural_order(text: str) -> list[str | float]:
    """Make a sort key under which `k=4` comes before `k=16`, and `360M` before `1.7B`."""
    parts = re.split(r"(\d+(?:\.\d+)?(?:[MBmb](?![^\W_]))?)", text)
    return [number_in(part) if at % 2 else part for at, part in enumerate(parts)]


def number_in(text: str) -> float:
    """Read the number in `2000`, `360M` or `1.7B`."""
    return float(text.lower().replace("m", "e6").replace("b", "e9"))


def _column_order(column: Column) -> tuple[object, ...]:
    folder, _, kind = column.split.rpartition("/")
    place = _place_in(all_splits(), column.split), folder, _place_in(FOLDERS, kind), kind
    return *place, column.tested, column.pool


def _place_in(table: Iterable[str], name: str) -> int:
    """Users' own names come after the table's."""
    return [*table, name].index(name)


def unusual(row: Row) -> dict[str, str]:
    """Give the row's details that are not defaults."""
    usual = _USUAL | {"shots": "0"} if row.method == ZERO_SHOT else _USUAL
    return {k: v for k, v in row.details if v.partition("@")[0].lower() != usual.get(k)}


def spell(details: Mapping[str, str]) -> str:
    """Such as `dtype=float32 shots=2`."""
    return " ".join(f"{name}={value}" for name, value in sorted(details.items()))


def split_setting(name: str) -> list[str]:
    """Split the name of a setting into its method and each `option=value`."""
    return re.split(r" (?=\w+=)", name)


def _name_rows(rows: Sequence[Row], common: Mapping[str, str]) -> dict[Row, str]:
    """Name each row by its method, its unusual details, and any others that tell rows apart."""
    names, peers = {}, [dict(row.details) for row in rows]
    for row in rows:
        shown = {name: value for name, value in unusual(row).items() if name not in common}
        for name, value in row.details:
            values = {peer[name] for peer in peers if name in peer}
            versions = {
                dict(other.details).get(name) for other in rows if other.method == row.method
            }
            if len(versions if name == "code" else values) == 1 and name in _ONLY_IF_THEY_VARY:
                del shown[name]
            elif "@" in value and sum(v.split("@")[0] == value.split("@")[0] for v in values) > 1:
                shown[name] = value  # the default model, at another revision
        names[row] = f"{row.method} {spell(shown)}".rstrip()
    return names


def _name_columns(columns: Sequence[Column]) -> dict[Column, str]:
    names = {}
    for column in columns:
        fields = [{**dict(c.tested), "pool": c.pool} for c in columns if c.split == column.split]
        own = {**dict(column.tested), "pool": column.pool}
        # A development set has other items as a matter of course.
        alike = [each for each in fields if each.get("part") == own.get("part")]
        differing = [
            name
            for name in own
            if name in ("part", "relabel") or any(each.get(name) != own[name] for each in alike)
        ]
        names[column] = " ".join([column.split, *(f"{name}={own[name]}" for name in differing)])
    return names
