"""`mc2 least-to-most`."""

from argparse import Namespace
from pathlib import Path

from mc2_tasks.cli.arguments import Commands, add_command, add_task_flags, one_plan
from mc2_tasks.cli.model_flags import add_model_arguments, model_flags
from mc2_tasks.cli.output import print_scores
from mc2_tasks.core.errors import UserError


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands,
        "least-to-most",
        run,
        "mc2 least-to-most mc2_scan_length_cover -o results --model_args pretrained=NAME",
        "--model --model_args --limit",
    )
    parser.add_argument("task", metavar="TASK", help="a SCAN task, whose demonstrations it uses")
    parser.add_argument(
        "-o",
        "--output",
        "--output_path",
        type=Path,
        required=True,
        metavar="DIR",
        help="for mc2 report",
    )
    add_model_arguments(parser, default="hf")
    add_task_flags(parser, but=["mode", "prompt", "relabel", "relabel_seed", "augment", "device"])


def run(args: Namespace) -> None:
    """Have a model list each query's parts, and then answer them in turn.

    The same command resumes a run that was stopped.
    """
    from mc2_tasks.experiments.least_to_most.evaluation import evaluate

    if args.include_path:
        raise UserError("least-to-most runs only this package's own tasks.")
    if args.system_instruction or not args.fewshot_as_multiturn or args.metadata:
        raise UserError(
            "least-to-most takes no --system_instruction, --fewshot_as_multiturn or --metadata."
        )
    plan = one_plan(args)
    print_scores(plan.name, evaluate(plan, model_flags(args), args.output, args.limit))
