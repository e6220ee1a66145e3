"""`mc2 list`."""

from argparse import Namespace

from mc2_tasks.cli.arguments import Commands, add_command
from mc2_tasks.cli.output import print_table
from mc2_tasks.core.folders import data_dir
from mc2_tasks.data.benchmarks import TIERS, all_splits
from mc2_tasks.data.benchmarks.benchmark import DRAWN_ITEMS, Parts
from mc2_tasks.selection import prebuilt
from mc2_tasks.selection.methods import METHODS
from mc2_tasks.tasks.catalogue import split_groups


def add_commands(commands: Commands) -> None:
    add_command(commands, "list", run, "mc2 list")


def run(_args: Namespace) -> None:
    """Show the splits, the methods and the groups, and which data is at hand."""
    splits = (
        (
            f"mc2_{name}",
            split.benchmark.title,
            _data(split.parts),
            "yes" if prebuilt.files(name) else "no",
            *map(str, split.parts.sizes or "--"),
        )
        for name, split in all_splits().items()
    )
    levels = (
        (f"mc2_{name}", tier.benchmark.title, "generated", "-", "-", str(DRAWN_ITEMS))
        for name, tier in TIERS.items()
    )
    own = ("mc2_custom", "your own", "your files", "no", "-", "-")
    header = ("task", "benchmark", "data", "prebuilt", "train", "test")
    print_table(header, [*splits, *levels, own], labels=4)
    print()
    methods = (
        (
            name,
            "none" if name == "mc2" else f"_{name}",
            "yes" if method.takes_k else "no",
            method.about,
        )
        for name, method in METHODS.items()
    )
    print_table(("method", "suffix", "takes k", "demonstrations"), methods, labels=4)
    print()
    groups = ((name, ", ".join(members)) for name, members in split_groups().items())
    print_table(("group", "averages"), groups, labels=2)
    print("\nA prebuilt split needs no helper model for MC2, _cm and _global under the defaults.")
    print(f"Data is downloaded on first use, to {data_dir()}")


def _data(parts: Parts) -> str:
    if not parts.files:
        return "generated"
    is_here = all((data_dir() / name).is_file() for name in parts.files)
    return "at hand" if is_here else "to download"
