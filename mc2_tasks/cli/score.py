"""`mc2 score`."""

import sys
from argparse import Namespace
from pathlib import Path

from mc2_tasks.cli.arguments import Commands, add_command, add_task_options, at_least, one_plan
from mc2_tasks.cli.output import print_table
from mc2_tasks.core.errors import excerpt
from mc2_tasks.core.options import Role, options_with_role
from mc2_tasks.pipeline.reply_file import read_replies

IDS_SHOWN = 10


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "score", run)
    parser.add_argument("task", metavar="TASK")
    parser.add_argument("file", type=Path, metavar="FILE", help='JSON lines with "id" and "reply"')
    parser.add_argument("--limit", type=at_least(1), metavar="N", help="as given to mc2 select")
    add_task_options(
        parser,
        [
            *(name for name in options_with_role(Role.TESTED, Role.PROMPT) if name != "mode"),
            "augment",
        ],
    )


def run(args: Namespace) -> int:
    """Score replies made elsewhere, such as by a batch API.

    Exits with 1 if any item is missing, unknown or repeated.
    """
    plan = one_plan(args)
    items = plan.source.items[: args.limit]
    replies = read_replies(args.file, [item.id for item in items])
    scores = plan.source.score(items, replies.by_item)
    figures = (f"{value:.4f}" for value in scores.values())
    print_table(("task", "items", *scores), [(plan.name, str(len(items)), *figures)])
    faults = {
        "missing, and counted as no answer": replies.missing,
        "unknown, and not scored": replies.unknown,
        "repeated, and scored by the first reply": replies.repeated,
    }
    for fault, ids in faults.items():
        if ids:
            shown = ", ".join(map(excerpt, ids[:IDS_SHOWN])) + ", ..." * (len(ids) > IDS_SHOWN)
            print(f"mc2: {len(ids)} {fault}: {shown}", file=sys.stderr)
    return int(any(faults.values()))
