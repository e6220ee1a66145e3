"""`mc2 run`."""

from argparse import Namespace

from mc2_tasks.cli.arguments import Commands, add_command
from mc2_tasks.cli.output import print_notes

EXAMPLE = "mc2 run --tasks mc2_cogs --model api --model_args model=openai:NAME -o results -s"


def add_commands(commands: Commands) -> None:
    # With no prefix for flags of its own, it leaves every one to lm-eval's parser.
    parser = add_command(commands, "run", run, EXAMPLE, prefix_chars="\0", add_help=False)
    parser.add_argument("flags", nargs="*", metavar="FLAG", help="--help-all lists every flag")
    parser.set_defaults(print_help=parser.print_help)


def run(args: Namespace) -> None:
    """Run `lm_eval`, with these tasks and --model api at hand.

    It takes lm_eval's flags. Name the --tasks, a backend as --model (api, hf or vllm), and the
    model in --model_args: model=PROVIDER:NAME for api, and pretrained=NAME for the others.

    --output_path DIR (-o) and --log_samples (-s) keep what `mc2 report` needs. --limit N runs N
    items, --metadata mc2_NAME=VALUE sets a task option, and --dry-run gives a hosted run's price.
    """
    if not args.flags or {"-h", "--help"} & {*args.flags}:
        args.print_help()
        return
    from mc2_tasks.harness.run import launch

    flags = ["--help"] if "--help-all" in args.flags else args.flags
    print_notes(filter(None, [launch.run(flags)]))
