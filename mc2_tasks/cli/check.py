"""`mc2 check`."""

import textwrap
from argparse import Namespace

from mc2_tasks.cli.arguments import Commands, add_command, add_task_flags, names, plans_named
from mc2_tasks.cli.model_flags import add_model_arguments, model_flags, options_with_metadata
from mc2_tasks.cli.output import WIDTH
from mc2_tasks.core.errors import printable
from mc2_tasks.core.options import spec_of

_INDENT = " " * 22


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands,
        "check",
        run,
        "mc2 check --model api --model_args model=NAME,base_url=http://localhost:8080/v1",
        "--tasks --model --model_args --apply_chat_template --tokenizer",
    )
    parser.add_argument(
        "--tasks", type=names, default=[], metavar="TASK,...", help="to try their longest prompt"
    )
    add_model_arguments(parser, default="hf")
    add_task_flags(parser, but=["device"])


def run(args: Namespace) -> int:
    """Probe a model or server for what a long run would get wrong.

    Give it the flags that you would give lm_eval. Exits with 1 if it finds a problem.
    """
    from mc2_tasks.harness.run.check import Status, check
    from mc2_tasks.harness.run.probing import Prober, longest_of

    options = options_with_metadata(args)
    plans, problems = plans_named(args.tasks, args, options), 0
    prober = Prober(model_flags(args))
    longest = (longest_of(prober, plan, args.limit) for plan in plans)
    for finding in check(prober, spec_of(options), longest):
        problems += finding.status is Status.PROBLEM
        _print(f"{finding.status.value:9}{finding.check:13}", finding.text)
        _print(_INDENT, finding.remedy)
    print(f"\nProblems: {problems}. Requests sent: {prober.requests}.")
    return int(problems > 0)


def _print(start: str, text: str) -> None:
    for line in textwrap.wrap(
        printable(text),
        WIDTH,
        initial_indent=start,
        subsequent_indent=_INDENT,
        break_on_hyphens=False,
    ):
        print(line, flush=True)
