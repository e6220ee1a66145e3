"""`mc2 score`."""

import sys
from argparse import Namespace
from pathlib import Path

from mc2_tasks.cli.arguments import Commands, add_command, add_task_flags, at_least, one_plan
from mc2_tasks.cli.output import print_scores
from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.pipeline.reply_file import read_replies
from mc2_tasks.pipeline.results_file import write_results

IDS_SHOWN = 10


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "score", run)
    parser.add_argument("task", metavar="TASK")
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help='JSON lines with "id" and "reply", or a batch\'s output',
    )
    parser.add_argument("--limit", type=at_least(1), metavar="N", help="as given to mc2 select")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="write results for mc2 report"
    )
    parser.add_argument("--model", metavar="NAME", help="the model's name in those results")
    parser.add_argument("--apply_chat_template", action="store_true", help="as given to mc2 select")
    add_task_flags(parser, but=["mode"])


def run(args: Namespace) -> int:
    """Score replies made elsewhere, such as by a batch API.

    Exits with 1 if any item is missing, failed, unknown or repeated.
    """
    if bool(args.output) != bool(args.model):
        raise UserError("-o DIR and --model NAME go together.")
    plan = one_plan(args)
    items = plan.items[: args.limit]
    replies = read_replies(args.file, plan.name, [item.id for item in items])
    if args.output:
        chat = args.apply_chat_template or bool(replies.tags)
        write_results(args.output, args.model, plan, items, replies, chat=chat)
    grades = list(map(plan.score, items, replies.by_item))
    print_scores(plan.name, plan.source.grader.average(grades), items=len(items))
    faults = {
        "missing, and counted as no answer": replies.missing,
        "failed, and counted as no answer": replies.failed,
        "unknown, and not scored": replies.unknown,
        "repeated, and scored by the first reply": replies.repeated,
    }
    for fault, ids in {**faults, "cut for length": sorted(replies.cut)}.items():
        if ids:
            shown = ", ".join(map(excerpt, ids[:IDS_SHOWN])) + (", ..." if ids[IDS_SHOWN:] else "")
            print(f"mc2: {len(ids)} {fault}: {shown}", file=sys.stderr)
    return int(any(faults.values()))
