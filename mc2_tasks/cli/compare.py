"""`mc2 compare`."""

import json
from argparse import SUPPRESS, Namespace
from pathlib import Path
from typing import Any

from mc2_tasks.cli.arguments import Commands, add_command, add_options, at_least, names
from mc2_tasks.cli.model_flags import (
    add_model_arguments,
    is_chat,
    model_flags,
    options_with_metadata,
)
from mc2_tasks.cli.output import (
    print_notes,
    print_report_table,
    until_the_pipe_closes,
)
from mc2_tasks.cli.report import add_margin
from mc2_tasks.cli.split import print_splits
from mc2_tasks.core.errors import UserError, printable
from mc2_tasks.core.examples import context_of
from mc2_tasks.core.hub import DEFAULT_TOKENIZER
from mc2_tasks.core.options import OPTIONS
from mc2_tasks.core.processes import is_first_process
from mc2_tasks.core.spec import API, GIVEN
from mc2_tasks.data.benchmarks import TIERS
from mc2_tasks.data.splitting.file import Written
from mc2_tasks.experiments.compare.datasets import find_datasets
from mc2_tasks.experiments.compare.grid import Grid, find_settings
from mc2_tasks.experiments.compare.sweep import Sweep
from mc2_tasks.selection.saved import BACKGROUND, SavedSetting

METHODS = ["random", "topk matcher=bm25", "forecast"]  # none needs a helper model
KS, SEEDS = [0, 2, 4, 8], [1, 2, 3]


def budgets(text: str) -> list[int | None]:
    """Parse a list of numbers of demonstrations, in which `none` means one for each primitive."""
    return [None if part.lower() == "none" else at_least(0)(part) for part in names(text)]


def whole_numbers(text: str) -> list[int]:
    """Parse a list of whole numbers, and drop any repeats."""
    return list(dict.fromkeys(map(int, names(text))))


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands,
        "compare",
        run,
        "mc2 compare rows.csv -o out --model api --model_args model=openai:NAME",
        "--methods --k --model --model_args --limit --database --dry-run",
    )
    parser.add_argument(
        "datasets",
        nargs="+",
        metavar="DATA",
        help="a split, a folder from `mc2 split`, or one file",
    )
    parser.add_argument(
        "-o",
        "--output",
        "--output_path",
        type=Path,
        required=True,
        metavar="DIR",
        help="for the results, the page and best.json",
    )
    parser.add_argument(
        "--methods",
        type=names,
        metavar="METHOD,...",
        help=f"names or file.py:function, each with any options (default: {','.join(METHODS)})",
    )
    parser.add_argument(
        "--k",
        dest="ks",
        type=budgets,
        metavar="K,...",
        help="numbers of demonstrations, or none for one for each primitive (default: 0,2,4,8)",
    )
    parser.add_argument(
        "--seeds",
        type=whole_numbers,
        default=SEEDS,
        metavar="N,...",
        help="for the methods that choose at random (default: 1,2,3)",
    )
    parser.add_argument("--metric", metavar="NAME", help="what is ranked, as for mc2 report")
    add_margin(parser)
    parser.add_argument(
        "--exhaustive",
        action="store_true",
        help="run every setting on every item, even a beaten one",
    )
    parser.add_argument("--dry-run", action="store_true", help="only count requests and tokens")
    add_model_arguments(parser, default=None)
    parser.add_argument(
        "--part", metavar="test|dev", default=SUPPRESS, help="run every setting on this part alone"
    )
    left_out = ("k", "part", "data", "device", "selections")
    add_options(parser, (name for name in OPTIONS if name not in left_out))


def run(args: Namespace) -> None:
    """Find which selector and how many examples serve a model best, and at what cost.

    Settings are ranked on the development set, and the choice is then run on the test
    set; --part runs them all on one part. With no --model, it compares what the
    demonstrations cover. The same command resumes a run that was stopped.
    """
    if args.model_args and not args.model:
        raise UserError("--model_args needs --model, such as --model hf.")
    options, flags = options_with_metadata(args), model_flags(args) if args.model else None
    datasets = list(find_datasets(args.datasets, args.output, options, _print_splits))
    is_fresh = all(dataset.split in TIERS for dataset in datasets)
    methods = args.methods or ([GIVEN] if is_fresh else METHODS)
    usual: list[Any] = (
        [options["k"]] if options.get("k") is not None else [None] if is_fresh else KS
    )
    settings = find_settings(methods, args.ks or usual)
    tokenizer = options.get("tokenizer") or (flags and flags.tokenizer) or DEFAULT_TOKENIZER
    grid = Grid(options, args.seeds, args.limit, is_chat(args), tokenizer)
    sweep = Sweep.of(grid, settings, datasets, is_exhaustive=args.exhaustive)
    hosted = str(flags.model_args.get("model")) if flags and flags.model == API else None
    print_notes(sweep.costs(hosted) if is_first_process() else ())
    if args.dry_run:
        return
    if flags is None:
        print_report_table(sweep.coverage())
        return
    from mc2_tasks.experiments.compare.decision import compare

    decision = compare(sweep, flags, args.output, args.metric, args.margin)
    with until_the_pipe_closes():
        for table in decision.tables:
            print_report_table(table)
        print()
        print_notes([f"The page: {decision.page}", f"Every table: mc2 report {args.output} --all"])
        if decision.best:
            _print_use(decision.best)


def _print_use(path: Path) -> None:
    """Show the two lines of Python that make the chosen setting's prompt."""
    saved = SavedSetting.read(path)
    own = f", method={saved.method}" if saved.code else ""
    further = "".join(
        f", {name}=..." for name in BACKGROUND if name not in saved.prompting.background
    )
    further += ", context=..." if any(map(context_of, saved.examples)) else ""
    form = "messages" if saved.prompting.is_chat else "prompt"
    print()
    print_notes([f"To use {saved.about['setting']}, import Selector from mc2_tasks."])
    print(
        printable(f"    selector = Selector.load({json.dumps(str(path), ensure_ascii=False)}{own})")
    )
    print(f'    {form} = selector.{form}("your input"{further})')


def _print_splits(written: Written) -> None:
    if is_first_process():
        print_splits(written)
        print()
