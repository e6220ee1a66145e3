"""`mc2 run`."""

from argparse import Namespace

from mc2_tasks.cli.arguments import Commands, add_command
from mc2_tasks.cli.output import print_notes


def add_commands(commands: Commands) -> None:
    # With no prefix for flags of its own, it leaves every one, `--help` too, to lm-eval's parser.
    parser = add_command(commands, "run", run, prefix_chars="\0", add_help=False)
    parser.add_argument("flags", nargs="*")


def run(args: Namespace) -> None:
    """Run `lm_eval`, with these tasks and --model api at hand."""
    from mc2_tasks.harness.run import launch

    print_notes(filter(None, [launch.run(args.flags)]))
