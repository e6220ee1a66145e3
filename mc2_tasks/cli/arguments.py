"""Arguments that several commands take."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import FIELDS, Options, parse_options
from mc2_tasks.pipeline.engine import DEFAULT_SEED
from mc2_tasks.selection.methods import METHODS

if TYPE_CHECKING:
    from mc2_tasks.harness.offline import OfflineTask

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
    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return whole_number


def add_task_options(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    parser.add_argument("--include_path", metavar="DIR", help="a folder of your own tasks")
    add_options(parser, names)


def add_options(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    group = parser.add_argument_group("options (to lm_eval: --metadata mc2_NAME=VALUE)")
    for name in names:
        about = FIELDS[name].metadata
        values = "" if about["valid"].startswith("text") else f": {about['valid']}"
        group.add_argument(
            *dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"]),
            default=argparse.SUPPRESS,
            metavar="X",
            help=about["about"] + values,
            **({"nargs": "?", "const": "true"} if FIELDS[name].default is False else {}),  # type: ignore[arg-type]
        )


def add_selection_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--num_fewshot", type=at_least(0), metavar="K", help="demonstrations per primitive"
    )
    parser.add_argument("--seed", type=int, default=DEFAULT_SEED, help="for the random baseline")
    add_task_options(parser, (name for name in FIELDS if name != "selections"))


def _option_values(args: argparse.Namespace) -> dict[str, object]:
    return {name: value for name, value in vars(args).items() if name in FIELDS}


def options_given(args: argparse.Namespace) -> Options:
    return parse_options(_option_values(args), prefix="--")


def split_of_task(task: str) -> str:
    """For commands that need only the data, which sibling tasks share."""
    stem, _, method = (name := task.removeprefix("mc2_")).rpartition("_")
    return stem if method in METHODS else name


def tasks_named(names: Sequence[str], args: argparse.Namespace) -> "list[OfflineTask]":
    options_given(args)  # so that a mistake is named as typed, and at once
    from mc2_tasks.harness.offline import load_tasks

    settings = {name: getattr(args, name) for name in ("num_fewshot", "seed") if name in args}
    return load_tasks(names, _option_values(args), args.include_path, **settings)


def one_task(args: argparse.Namespace) -> "OfflineTask":
    tasks = tasks_named([args.task], args)
    if len(tasks) > 1:
        names = ", ".join(task.name for task in tasks)
        raise UserError(f"{args.task} is a group. Name one of its tasks: {names}.")
    return tasks[0]
