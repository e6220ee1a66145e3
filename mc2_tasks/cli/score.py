"""`mc2 score`."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mc2_tasks.cli.arguments import (
    Commands,
    add_command,
    add_task_flags,
    at_least,
    one_plan,
    options_given,
)
from mc2_tasks.cli.output import print_scores
from mc2_tasks.core.errors import UserError, excerpt, printable
from mc2_tasks.data.relabelling import MADE_UP_WORD
from mc2_tasks.results.export import Export, require_same
from mc2_tasks.results.reply_file import Line, Replies, export_of, match_replies, read_lines
from mc2_tasks.results.scored_replies import write_results
from mc2_tasks.results.selection_file import read_selections
from mc2_tasks.scoring.scorer import Grade
from mc2_tasks.scoring.thinking import unopened_end, visible_part
from mc2_tasks.tasks.plan import Plan

IDS_SHOWN, REASONS_SHOWN = 10, 5
_USE_THE_EXPORT = "--selections DIR takes that from the folder that `mc2 select` wrote"


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands,
        "score",
        run,
        "mc2 score mc2_cogs output.jsonl -o results --model NAME",
        "-o --model --selections --limit",
    )
    parser.add_argument("task", metavar="TASK", help="the task that the replies answer")
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help='JSON lines with "id" and "reply", or a batch\'s output and error files',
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

    The options are those of the batch, or of the export that --selections names.
    Exits with 1 if any item is missing, failed, filtered, unknown or repeated.
    """
    if bool(args.output) != bool(args.model):
        raise UserError("-o DIR and --model NAME go together.")
    lines = read_lines(args.files, args.task)
    export = _export(args, lines)
    options = export.options_with(options_given(args))
    if not options.get("thinking_end"):
        options["thinking_end"] = unopened_end([line.reply.text for line in lines])
    plan = one_plan(_with_export(args, export), options)
    if len(plan.items) < (export.items or 0) and "test_size" not in options:
        plan = one_plan(_with_export(args, export), options | {"test_size": export.items})
    items = plan.items[: args.limit or export.items]
    if export.items and len(items) > export.items:
        require_same("--limit", export.items, args.limit)
    replies = match_replies(lines, [item.id for item in items])
    if all(reply is None for reply in replies.by_item):
        raise UserError("\n".join(["no request succeeded.", *_reasons(replies)]))
    grades = list(map(plan.score, items, replies.by_item))
    if export.items is None:
        _require_known_words(plan, grades)
        if args.output and replies.missing and not args.limit:
            raise UserError(
                f"{len(replies.missing)} of {len(items)} items have no reply, and it is not known "
                f"how many were exported. Give --limit N, or {_USE_THE_EXPORT}."
            )
    if args.output:
        write_results(args.output, args.model, plan, items, replies, export)
    print_scores(plan.name, plan.source.grader.average(grades), items=len(items))
    return _print_faults(replies)


def _export(args: Namespace, lines: Sequence[Line]) -> Export:
    file = Path(getattr(args, "selections", "")).expanduser() / f"{args.task}.jsonl"
    export = export_of(lines, [file.parent, *(path.parent for path in args.files)])
    if "selections" in args and file.is_file():  # the plan names a missing file
        stored = read_selections(file)
        export = Export.of_spec(stored.spec, is_chat=bool(stored.lines[0].messages)).joined(export)
    return replace(export, is_chat=export.is_chat or args.apply_chat_template)


def _with_export(args: Namespace, export: Export) -> Namespace:
    """Copy the arguments, with the shots and seed that the export had."""
    # Under `k`, any number of shots above 0 gives the same prompts.
    shots = export.shots if "k" not in export.options or args.num_fewshot is None else None
    known = {"num_fewshot": shots, "seed": export.seed}
    known = {name: value for name, value in known.items() if value is not None}
    for name, value in known.items():
        given = getattr(args, name)
        if given is not None:
            require_same(f"--{name}", value, given)
    return Namespace(**vars(args) | known)


def _require_known_words(plan: Plan, grades: Sequence[Grade]) -> None:
    """Right replies to a relabelled export would all score 0 under another relabelling."""
    benchmark = plan.source.data.benchmark
    if not (benchmark and benchmark.renamable):
        return
    shown = [visible_part(grade.answer.reply)[0] for grade in grades if grade.answer.reply]
    strange = sum(bool(MADE_UP_WORD.search(text)) for text in shown)
    if strange > len(shown) / 2:
        raise UserError(
            f"{strange} of {len(shown)} replies have words that do not fit --relabel "
            f"{plan.spec.test.relabel} with --relabel_seed {plan.spec.test.relabel_seed}. Give "
            f"those that the export had, or {_USE_THE_EXPORT}."
        )


def _reasons(replies: Replies) -> list[str]:
    common = replies.reasons.most_common(REASONS_SHOWN)
    return [f"  {count} with {reason[:300]!r}" for reason, count in common]


def _print_faults(replies: Replies) -> int:
    faults = {
        "missing, and counted as no answer": replies.missing,
        "failed, and counted as no answer": replies.failed,
        "filtered or refused, and counted as no answer": replies.filtered,
        "unknown, and not scored": replies.unknown,
        "repeated, and scored by the first reply": replies.repeated,
    }
    for fault, ids in {**faults, "cut for length": replies.cut}.items():
        if ids:
            shown = ", ".join(map(excerpt, ids[:IDS_SHOWN])) + (", ..." if ids[IDS_SHOWN:] else "")
            print(f"mc2: {len(ids)} {fault}: {shown}", file=sys.stderr)
    if reasons := _reasons(replies):
        print(printable("\n".join(["mc2: the server's reasons:", *reasons])), file=sys.stderr)
    return int(any(faults.values()))
