"""The tables of docs/results.md, each with the runs that fill it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from studies.runs import Run

SIZES = {"135M": 135e6, "360M": 360e6, "1.7B": 1.7e9}
SPLITS = {"SCAN MCD1": "scan_mcd1", "COGS": "cogs"}
SETTINGS = {"random": "_random", "global": "_global", "C+M": "_cm", "MC²": "", "cover": "_cover"}
BITS = "gold_bits_per_byte"

_LIKELIHOOD = ("mode=likelihood",)
_ARENA_SPLITS = {
    "GeoQuery TMCD2": "geoquery_tmcd2",
    "SCAN MCD2": "scan_mcd2",
    "COGS": "cogs",
    "SLOG": "slog",
}
_ARENA_OPTIONS = (*_LIKELIHOOD, "k=8", "token_model=FacebookAI/roberta-base")
_ARENA_METHODS = ("random", "topk", "mmr", "setbsr", "cover", "forecast")


@dataclass(frozen=True)
class Study:
    """A table whose cells are runs. Each is tested against its row's `reference` cell."""

    metric: str
    reference: str
    rows: Mapping[str, Mapping[str, Run]]

    @property
    def runs(self) -> list[Run]:
        return [run for row in self.rows.values() for run in row.values()]


def settings(size: str, split: str) -> dict[str, Run]:
    """List the paper's four settings and `cover`, in likelihood mode."""
    return {
        name: Run(size, f"mc2_{split}{suffix}", _LIKELIHOOD) for name, suffix in SETTINGS.items()
    }


def _arena(split: str) -> dict[str, Run]:
    return {name: Run("360M", f"mc2_{split}_{name}", _ARENA_OPTIONS) for name in _ARENA_METHODS}


def _generated(size: str, split: str, names: Iterable[str], *, chat: bool) -> dict[str, Run]:
    return {name: Run(size, f"mc2_{split}{SETTINGS[name]}", chat=chat) for name in names}


def _chunkers(size: str) -> dict[str, Run]:
    task = "mc2_scan_mcd1"
    return {
        "GPT-2": Run(size, task, _LIKELIHOOD),
        "gpt2-large": Run(size, task, (*_LIKELIHOOD, "ppl_model=openai-community/gpt2-large")),
        "true trees": Run(size, f"{task}_true_trees", _LIKELIHOOD, include_path="studies/tasks"),
    }


def _relabellings(size: str, split: str) -> dict[str, Run]:
    options = {"plain": (), "outputs": ("relabel=outputs",), "both": ("relabel=both",)}
    return {name: Run(size, f"mc2_{split}", _LIKELIHOOD + more) for name, more in options.items()}


STUDIES = {
    "sizes": Study(
        BITS,
        "MC²",
        {f"{name}, {size}": settings(size, SPLITS[name]) for name in SPLITS for size in SIZES},
    ),
    "arena": Study(
        BITS, "setbsr", {f"{name}, 360M": _arena(split) for name, split in _ARENA_SPLITS.items()}
    ),
    "exact": Study(
        "exact_match",
        "MC²",
        {
            "COGS, 360M": _generated("360M", "cogs", SETTINGS, chat=False),
            "SCAN MCD1, 1.7B, chat": _generated("1.7B", "scan_mcd1", ("random", "MC²"), chat=True),
        },
    ),
    "trees": Study(BITS, "GPT-2", {"SCAN MCD1, 360M": _chunkers("360M")}),
    # Renaming changes the gold's length, so its bits a byte cannot be compared.
    "relabelling": Study(
        "greedy_match",
        "plain",
        {f"{name}, 360M": _relabellings("360M", split) for name, split in SPLITS.items()},
    ),
}
