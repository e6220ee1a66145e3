"""Arguments that several commands take."""

import argparse
import inspect
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, TypeAlias

from mc2_tasks.cli.helping import CommandParser
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import OPTIONS, Options, parse_options
from mc2_tasks.core.spec import DEFAULT_SEED
from mc2_tasks.results.replay import prepared
from mc2_tasks.tasks.catalogue import Catalogue, load_plans
from mc2_tasks.tasks.plan import Plan

Commands: TypeAlias = "argparse._SubParsersAction[CommandParser]"


def add_command(
    commands: Commands,
    name: str,
    run: Callable[[argparse.Namespace], int | None],
    example: str,
    common: str = "",
    **parsing: Any,
) -> CommandParser:
    """Add a command whose help has the docstring of `run`, the `common` flags and an example."""
    about = inspect.getdoc(run) or ""
    parser = commands.add_parser(
        name,
        help=about.partition("\n")[0],
        description=about,
        example=example,
        common=common.split(),
        **parsing,
    )
    parser.set_defaults(run=run)
    return parser


def at_least(least: int) -> Callable[[str], int]:
    """Make a parser for an argument that is a whole number of at least `least`."""

    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return whole_number


def names(text: str) -> list[str]:
    """Parse an argument that lists names with commas between them."""
    return [name.strip() for name in text.split(",")]


def add_options(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    """Add a flag for each of these options, spelt with underscores or hyphens."""
    group = parser.add_argument_group(
        "task options (give them to lm_eval as --metadata mc2_NAME=VALUE)"
    )
    for name in names:
        option = OPTIONS[name]
        is_switch = isinstance(option.default, bool)
        bare: dict[str, Any] = {"nargs": "?", "const": "true"} if is_switch else {}
        default = "" if option.default is None else f" (default: {str(option.default).lower()})"
        group.add_argument(
            *dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"]),
            default=argparse.SUPPRESS,
            metavar=option.placeholder,
            help=option.about + default,
            **bare,
        )


def add_task_flags(parser: argparse.ArgumentParser, but: Container[str] = ("selections",)) -> None:
    """Add a flag for everything that can change a prompt, except the options in `but`."""
    parser.add_argument(
        "--num_fewshot", type=at_least(0), metavar="K", help="demonstrations per primitive"
    )
    parser.add_argument(
        "--seed", type=int, help=f"for the random baseline (default: {DEFAULT_SEED})"
    )
    parser.add_argument("--include_path", metavar="DIR", help="a folder of your own tasks")
    add_options(parser, (name for name in OPTIONS if name not in but))


def options_given(args: argparse.Namespace) -> Options:
    """Check and return the options among the parsed arguments."""
    return parse_options({k: v for k, v in vars(args).items() if k in OPTIONS}, prefix="--")


def plans_named(
    names: Sequence[str], args: argparse.Namespace, options: Options | None = None
) -> list[Plan]:
    """Load the plans of these tasks and groups. lm-eval is imported only for a user's YAML."""
    options = options or options_given(args)
    seed = DEFAULT_SEED if args.seed is None else args.seed
    if args.include_path:
        from mc2_tasks.harness.task.loader import YamlCatalogue

        return load_plans(YamlCatalogue(args.include_path, options), names, args.num_fewshot, seed)
    plans = load_plans(Catalogue(options), names, args.num_fewshot, seed)
    return [prepared(plan, options) for plan in plans]


def one_plan(args: argparse.Namespace, options: Options | None = None) -> Plan:
    """Load the plan of `args.task`, which must not be a group."""
    plans = plans_named([args.task], args, options)
    if len(plans) > 1:
        names = ", ".join(plan.name for plan in plans)
        raise UserError(f"{args.task} is a group. Name one of its tasks: {names}.")
    return plans[0]
