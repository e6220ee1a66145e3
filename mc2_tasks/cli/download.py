"""`mc2 download`."""

from argparse import Namespace

from mc2_tasks.cli.arguments import Commands, add_command, add_options, options_given
from mc2_tasks.core.errors import UserError, printable
from mc2_tasks.core.folders import data_dir
from mc2_tasks.core.options import spec_of
from mc2_tasks.data.benchmarks import TIERS, all_splits
from mc2_tasks.data.benchmarks.benchmark import Split
from mc2_tasks.selection.matchers.vector import encoder_model
from mc2_tasks.selection.models.model import HelperModel
from mc2_tasks.tasks.catalogue import groups, split_of


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands, "download", run, "mc2 download cogs mc2_scan --models", "--models --setbsr"
    )
    parser.add_argument(
        "names", nargs="*", metavar="SPLIT", help="splits, tasks or groups (default: all)"
    )
    parser.add_argument("--models", action="store_true", help="MC2's two helper models too")
    parser.add_argument("--setbsr", action="store_true", help="Set-BSR's helper model too")
    add_options(parser, ["ppl_model", "embedding_model", "token_model"])


def run(args: Namespace) -> None:
    """Fetch data and helper models ahead, for a machine that will be offline.

    What is already here is checked. One failure does not stop the rest.
    """
    spec, failures = spec_of(options_given(args)).selection, []
    jobs = [(split.name, split.fetch) for split in _splits(args.names)]
    models = [HelperModel.of("ppl_model", spec), encoder_model(spec)] if args.models else []
    models += [HelperModel.of("token_model", spec)] if args.setbsr else []
    for name, fetch in [*jobs, *((model.source, model.download) for model in models)]:
        try:
            fetch()
            print(printable(f"ready   {name}"), flush=True)
        except UserError as error:
            failures.append(str(error))
            print(printable(f"FAILED  {name}"), flush=True)
    print(f"\nThe data is in {data_dir()}")
    if failures:
        raise UserError("\n\n".join(dict.fromkeys(failures)))


def _splits(names: list[str]) -> list[Split]:
    known = all_splits()
    named = dict.fromkeys(split_of(task) for name in names for task in groups().get(name, [name]))
    unknown = [name for name in named if name not in (*known, *TIERS)]
    if unknown:
        raise UserError(f"{unknown[0]} is not a split. Use {', '.join(known)}.")
    return [known[name] for name in named or known if name in known]
