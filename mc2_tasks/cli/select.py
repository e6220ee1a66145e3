"""`mc2 select`."""

import json
from argparse import ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

from mc2_tasks.cli.arguments import Commands, add_command, add_task_flags, at_least, plans_named
from mc2_tasks.cli.output import print_table
from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.results import openai_batch
from mc2_tasks.results.selection_file import write_selections
from mc2_tasks.tasks.coverage import measure
from mc2_tasks.tasks.plan import Plan
from mc2_tasks.tasks.prompted import PromptedItem

BATCH_FILE = "openai_batch.jsonl"
SPARE_TOKENS = 2  # one to start a text, and one that lm-eval's API backends hold back
HEADER = (
    *("task", "items", "shots", "prompt chars", "primitives", "gold tokens", "gold pairs"),
    *("median tokens", "longest", "context"),
)


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands,
        "select",
        run,
        "mc2 select mc2_cogs mc2_cogs_random -o prompts",
        "--limit --k --apply_chat_template --openai-batch",
    )
    parser.add_argument("tasks", nargs="+", metavar="TASK", help="tasks or groups")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="for the prompts"
    )
    parser.add_argument("--limit", type=at_least(1), metavar="N", help="the first N items only")
    parser.add_argument(
        "--apply_chat_template",
        action="store_true",
        help="also write each prompt as messages, and count the tokens of those",
    )
    parser.add_argument(
        "--openai-batch", metavar="MODEL", help=f"also write DIR/{BATCH_FILE} for the Batch API"
    )
    parser.add_argument(
        "--max_gen_toks",
        type=at_least(1),
        metavar="N",
        help="the most tokens that a reply in that batch may have",
    )
    parser.add_argument(
        "--request",
        action="append",
        default=[],
        type=request_field,
        metavar="NAME=VALUE",
        help="set a field of that batch's requests, or remove it with NAME=null",
    )
    add_task_flags(parser)


def request_field(text: str) -> tuple[str, Any]:
    """Parse `NAME=VALUE`. The value is read as JSON if it is JSON."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals) or name in ("model", "messages"):
        raise ArgumentTypeError("use NAME=VALUE, for any field but model and messages")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, None if value.lower() in ("", "none") else value


def run(args: Namespace) -> None:
    """Write each task's prompts to DIR/<task>.jsonl, and print what they cover."""
    plans = plans_named(args.tasks, args)
    changes = dict(args.request)
    if args.max_gen_toks:
        changes.setdefault("max_completion_tokens", args.max_gen_toks)
    if args.request and not args.openai_batch:
        raise UserError("--request is for --openai-batch.")
    if args.openai_batch and any(plan.spec.test.mode == "likelihood" for plan in plans):
        raise UserError("a batch gives replies, not likelihoods: leave --mode likelihood out.")
    args.output.mkdir(parents=True, exist_ok=True)  # fail before the long part
    chat = args.apply_chat_template or bool(args.openai_batch)
    is_relabelled = any(plan.source.relabelling for plan in plans)
    rows, batch = [], list[dict[str, Any]]()
    for plan in plans:
        items = plan.items[: args.limit]
        prompted = plan.prompts(items, chat=chat)
        spec = plan.signed_for_export(items, chat=chat)
        write_selections(args.output / f"{plan.name}.jsonl", prompted, spec)
        benchmark = plan.source.data.benchmark
        if benchmark and benchmark.caution:
            warn_once(benchmark.caution)
        if model := args.openai_batch:
            batch += openai_batch.requests(plan, prompted, spec, model, changes, args.output)
        rows.append([*_coverage(plan, prompted), *_token_counts(plan, prompted, chat=chat)])
        if is_relabelled:
            rows[-1].append(f"{fmean(bool(prompt.is_taught) for prompt in prompted):.3f}")
    if batch:
        openai_batch.write_requests(args.output / BATCH_FILE, batch)
    print_table((*HEADER, "taught") if is_relabelled else HEADER, rows)


def _coverage(plan: Plan, prompted: Sequence[PromptedItem]) -> list[str]:
    achieved = measure(prompted, plan.source.data.rule)
    sizes = (str(len(prompted)), f"{achieved.shots:.1f}", f"{achieved.prompt_characters:.0f}")
    shares = (achieved.primitives, achieved.gold_tokens, achieved.gold_pairs)
    return [plan.name, *sizes, *(f"{share:.3f}" for share in shares)]


def _token_counts(plan: Plan, prompted: Sequence[PromptedItem], *, chat: bool) -> list[str]:
    """Count the median and longest prompts' tokens, and the context that the run needs."""
    try:
        counts = [plan.limit.counter.count(prompt.messages or prompt.prompt) for prompt in prompted]
    except UserError as error:
        if plan.spec.prompt.tokenizer:
            raise
        warn_once(f"tokens are not counted, since {error}")  # the files are still good
        return ["-"] * 3
    context = max(counts) + plan.source.room(chat=chat) + SPARE_TOKENS
    return [f"{median(counts):.0f}", str(max(counts)), str(context)]
