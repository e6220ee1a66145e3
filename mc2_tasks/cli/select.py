"""`mc2 select`."""

from argparse import Namespace
from pathlib import Path

from mc2_tasks.cli.arguments import (
    Commands,
    add_command,
    add_selection_arguments,
    at_least,
    plans_named,
)
from mc2_tasks.cli.output import print_table
from mc2_tasks.pipeline.coverage import measure
from mc2_tasks.pipeline.selection_file import write_selections

HEADER = ("task", "items", "shots", "prompt chars", "primitives", "gold tokens", "gold pairs")


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "select", run)
    parser.add_argument("tasks", nargs="+", metavar="TASK", help="tasks or groups")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--limit", type=at_least(1), metavar="N", help="the first N items only")
    add_selection_arguments(parser)


def run(args: Namespace) -> None:
    """Write each task's prompts to DIR/<task>.jsonl, and print what they cover."""
    plans = plans_named(args.tasks, args)
    args.output.mkdir(parents=True, exist_ok=True)  # fail before the long part
    rows = []
    for plan in plans:
        items = plan.source.items[: args.limit]
        prompted = plan.prompts(items)
        write_selections(args.output / f"{plan.name}.jsonl", prompted, plan.signature(items))
        achieved = measure(prompted, plan.source.rule)
        shares = (achieved.primitives, achieved.gold_tokens, achieved.gold_pairs)
        sizes = (str(len(items)), f"{achieved.shots:.1f}", f"{achieved.prompt_characters:.0f}")
        rows.append((plan.name, *sizes, *(f"{share:.3f}" for share in shares)))
    print_table(HEADER, rows)
