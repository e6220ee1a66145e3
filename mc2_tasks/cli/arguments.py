"""Arguments that several commands take."""

import argparse
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, TypeAlias

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import DEFAULT_SEED, OPTIONS, Options, parse_options
from mc2_tasks.tasks.catalogue import Catalogue, load_plans
from mc2_tasks.tasks.plan import Plan

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """A command whose help is the docstring of `run`."""
    about = run.__doc__ or ""
    parser = commands.add_parser(name, help=about.partition("\n")[0], description=about)
    parser.set_defaults(run=run)
    return parser


def at_least(least: int) -> Callable[[str], int]:
    """An argument type: a whole number that is not below `least`."""

    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return whole_number


def names(text: str) -> list[str]:
    """An argument type: names with commas between them."""
    return [name.strip() for name in text.split(",")]


def add_options(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    """A flag for each of these options, spelt with underscores or hyphens."""
    group = parser.add_argument_group(
        "task options (give them to lm_eval as --metadata mc2_NAME=VALUE)"
    )
    for name in names:
        about, values = OPTIONS[name].about, OPTIONS[name].values
        bare: dict[str, Any] = (
            {"nargs": "?", "const": "true"} if isinstance(values.default, bool) else {}
        )
        group.add_argument(
            *dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"]),
            default=argparse.SUPPRESS,
            metavar="X",
            help=about if values.is_text else f"{about}: {values.described}",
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
    """The options among the parsed arguments, checked."""
    return parse_options({k: v for k, v in vars(args).items() if k in OPTIONS}, prefix="--")


def plans_named(
    names: Sequence[str], args: argparse.Namespace, options: Options | None = None
) -> list[Plan]:
    """The plans of these tasks and groups. lm-eval is imported only for the user's own YAML."""
    options = options or options_given(args)
    catalogue = Catalogue(options)
    if args.include_path:
        from mc2_tasks.harness.task.loader import YamlCatalogue

        catalogue = YamlCatalogue(args.include_path, options)
    return load_plans(
        catalogue, names, args.num_fewshot, DEFAULT_SEED if args.seed is None else args.seed
    )


def one_plan(args: argparse.Namespace, options: Options | None = None) -> Plan:
    """The plan of `args.task`, which must not be a group."""
    plans = plans_named([args.task], args, options)
    if len(plans) > 1:
        names = ", ".join(plan.name for plan in plans)
        raise UserError(f"{args.task} is a group. Name one of its tasks: {names}.")
    return plans[0]
