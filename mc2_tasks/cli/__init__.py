"""The `mc2` command: argument parsing and printing only."""

import importlib
import io
import sys
from collections.abc import Sequence
from importlib.metadata import version

from mc2_tasks.cli.helping import CommandParser
from mc2_tasks.cli.output import until_the_pipe_closes
from mc2_tasks.core.errors import UserError, printable

EXIT_USER_ERROR = 2
EXIT_CLOSED_PIPE = 141  # as a shell reports SIGPIPE
COMMAND_MODULES = (
    *("run", "register", "listing", "download", "check", "split", "explain", "select", "score"),
    *("compare", "report", "augment", "least_to_most", "seqzero"),
)


def make_parser() -> CommandParser:
    """Make the parser of every command."""
    parser = CommandParser(
        prog="mc2",
        description="Compositional generalisation tasks for lm-evaluation-harness.",
        example="mc2 compare --help",
    )
    parser.add_argument("--version", action="version", version=version("mc2-tasks"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND", prog="mc2")
    for name in COMMAND_MODULES:
        importlib.import_module(f"{__name__}.{name}").add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows, say, cannot take all text
        sys.stdout.reconfigure(errors="backslashreplace")
    args = make_parser().parse_args(arguments)
    try:
        with until_the_pipe_closes():
            return int(args.run(args) or 0)
    except (UserError, OSError) as error:
        print(f"mc2: {printable(str(error))}", file=sys.stderr)
        return EXIT_USER_ERROR
    except KeyboardInterrupt:
        return 130
    return EXIT_CLOSED_PIPE
