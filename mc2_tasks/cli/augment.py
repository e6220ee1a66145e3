"""`mc2 augment`."""

import json
import sys
from argparse import BooleanOptionalAction, Namespace
from pathlib import Path

from mc2_tasks.cli.arguments import Commands, add_command, add_options, at_least, options_given
from mc2_tasks.core.errors import UserError, printable
from mc2_tasks.core.examples import in_standard_order
from mc2_tasks.core.files import write_whole
from mc2_tasks.core.options import spec_of
from mc2_tasks.core.spec import DEFAULT_SEED
from mc2_tasks.data.benchmarks import custom
from mc2_tasks.data.files.examples import as_row, paths_of
from mc2_tasks.tasks.catalogue import split_of
from mc2_tasks.tasks.data import find_split


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands,
        "augment",
        run,
        "mc2 augment mc2_geoquery_funql -o train.jsonl",
        "--augment --max-rows --drop-test-inputs --train",
    )
    parser.add_argument("task", metavar="TASK", help="such as mc2_geoquery_funql or mc2_custom")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="for the rows"
    )
    parser.add_argument(
        "--augment", dest="kind", choices=("subs", "geca"), default="subs", help="default: subs"
    )
    parser.add_argument(
        "--max-rows",
        type=at_least(1),
        metavar="N",
        help="the most new rows to write; more are sampled down (default: 100000)",
    )
    parser.add_argument(
        "--seed", type=int, default=DEFAULT_SEED, help="for sampling beyond --max-rows"
    )
    parser.add_argument(
        "--drop-test-inputs",
        action=BooleanOptionalAction,
        help="leave out the new rows that repeat a test item (the default)",
    )
    add_options(parser, (name for name in custom.OPTIONS if name not in ("scorer", "same_context")))


def run(args: Namespace) -> None:
    """Write a task's training set with the rows that SUBS or GECA adds, as JSON lines."""
    from mc2_tasks.data.augment.augment import MAX_NEW_EXAMPLES, augment, without_test_inputs

    spec = spec_of(options_given(args), split=split_of(args.task))
    files = spec.files
    named = filter(None, (files.train, files.dev, files.test))
    sources = [path for file in named for path in paths_of(file)]
    sources += Path(files.data).expanduser().glob("*.jsonl") if files.data else []
    if args.output.resolve() in map(Path.resolve, sources):
        raise UserError(f"-o {args.output} would overwrite the file that is read.")
    if spec.test.split == custom.NAME and args.drop_test_inputs and not (files.test or files.data):
        raise UserError("--drop-test-inputs needs --test FILE.")
    split = find_split(spec, needs_test=False)
    cap = args.max_rows or MAX_NEW_EXAMPLES
    made = augment(split, args.kind, cap, args.seed)
    unseen = without_test_inputs(made.new, split)
    keeps = args.drop_test_inputs is False
    new = made.new if keeps else unseen

    rows = (*made.train, *in_standard_order(new))
    records = map(as_row, rows)
    write_whole(
        args.output, "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    )

    for fault in made.faults if made.is_users else ():
        print(f"mc2: {printable(fault)}", file=sys.stderr)
    print(f"Wrote {len(rows)} rows: {len(made.train)} from the training set and {len(new)} new.")
    if made.is_sample:
        print(f"The new rows are a sample, capped by --max-rows {cap}.")
    if made.faults:
        print(f"{len(made.faults)} rows have a faulty tree, and took no part in swaps.")
    if repeats := len(made.new) - len(unseen):
        fate = "were kept" if keeps else "were left out"
        print(f"{repeats} new rows have the primitives of a test item, and {fate}.")
