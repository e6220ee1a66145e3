"""`mc2 least-to-most`."""

from argparse import Namespace
from pathlib import Path

from mc2_tasks.cli.arguments import (
    Commands,
    add_command,
    add_selection_arguments,
    at_least,
    one_plan,
)
from mc2_tasks.cli.output import print_table
from mc2_tasks.core.errors import UserError
from mc2_tasks.scoring.scorer import FILTER, METRICS


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "least-to-most", run)
    parser.add_argument("task", metavar="TASK", help="a SCAN task, whose demonstrations it uses")
    parser.add_argument("-o", "--output", "--output_path", type=Path, required=True, metavar="DIR")
    group = parser.add_argument_group("as for lm_eval")
    group.add_argument("--model", default="hf", metavar="BACKEND")
    group.add_argument("--model_args", default="", metavar="NAME=VALUE,...")
    group.add_argument("--gen_kwargs", metavar="NAME=VALUE,...")
    group.add_argument("--apply_chat_template", action="store_true")
    group.add_argument("--batch_size", type=at_least(1), default=1, metavar="N")
    group.add_argument("--device", dest="model_device", metavar="DEVICE")
    group.add_argument("--limit", type=at_least(1), metavar="N")
    add_selection_arguments(
        parser, but=["mode", "prompt", "relabel", "relabel_seed", "augment", "device"]
    )


def run(args: Namespace) -> None:
    """Have a model list each query's parts and then answer them in turn, for `mc2 report`.

    The same command resumes a run that was stopped.
    """
    from mc2_tasks.harness.least_to_most import evaluate

    if args.include_path:
        raise UserError("least-to-most runs only this package's own tasks.")
    plan = one_plan(args)
    scores = evaluate(plan, args.output, vars(args) | {"device": args.model_device})
    figures = (f"{scores[f'{metric},{FILTER}']:.4f}" for metric in METRICS)
    print_table(("task", *METRICS), [(plan.name, *figures)])
