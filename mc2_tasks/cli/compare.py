"""`mc2 compare`."""

import functools
import itertools
import re
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from mc2_tasks.cli.arguments import Commands, add_command, add_options, at_least, names
from mc2_tasks.cli.model_flags import add_model_arguments, model_flags, options_with_metadata
from mc2_tasks.cli.output import (
    print_notes,
    print_report_table,
    print_table,
    printable,
    until_the_pipe_closes,
)
from mc2_tasks.cli.report import DEFAULT_BASELINES, add_margin
from mc2_tasks.cli.split import print_splits
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import OPTIONS, Options
from mc2_tasks.core.ownership import is_replaceable, write_ours
from mc2_tasks.data.benchmarks import all_splits, custom, fresh
from mc2_tasks.data.files.examples import paths_of
from mc2_tasks.data.splitting.file import split_file
from mc2_tasks.data.splitting.folder import kinds_in
from mc2_tasks.data.splitting.splits import Recipe
from mc2_tasks.experiments.compare.grid import (
    Dataset,
    Grid,
    Setting,
    Trial,
    distinct_requests,
    find_settings,
)
from mc2_tasks.selection.methods import GIVEN
from mc2_tasks.tasks.catalogue import split_groups, split_of
from mc2_tasks.tasks.coverage import measure
from mc2_tasks.tasks.data import testability

METHODS = ["random", "topk matcher=bm25", "forecast"]  # none needs a helper model
KS, SEEDS = [2, 4, 8], [1, 2, 3]
_WITH_A_TOKENIZER = ("hf", "hf-auto", "huggingface", "vllm", "sglang")


def budgets(text: str) -> list[int | None]:
    """An argument type."""
    return [None if one.lower() == "none" else at_least(1)(one) for one in names(text)]


def whole_numbers(text: str) -> list[int]:
    """An argument type."""
    return list(dict.fromkeys(map(int, names(text))))


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "compare", run)
    parser.add_argument(
        "datasets",
        nargs="+",
        metavar="DATA",
        help="a split, a folder from `mc2 split`, or one file",
    )
    parser.add_argument("-o", "--output", "--output_path", type=Path, required=True, metavar="DIR")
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
        help="numbers of demonstrations, or none for one for each primitive (default: 2,4,8)",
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
    parser.add_argument("--dry-run", action="store_true", help="only count requests and tokens")
    add_model_arguments(parser, default=None)
    add_options(
        parser, (name for name in OPTIONS if name not in ("k", "data", "device", "selections"))
    )


def run(args: Namespace) -> None:
    """Find which selector and how many examples serve a model best, and at what cost.

    Settings are ranked on the development set, and the choice is then run on the test
    set; --part runs them all on one part. With no --model, it compares what the
    demonstrations cover. The same command resumes a run that was stopped.
    """
    if args.model_args and not args.model:
        raise UserError("--model_args needs --model, such as --model hf.")
    options, flags = options_with_metadata(args), model_flags(args) if args.model else None
    datasets = list(_datasets(args.datasets, args.output, options))
    is_fresh = all(one.split in fresh.SPLITS for one in datasets)
    methods = args.methods or ([GIVEN.name] if is_fresh else METHODS)
    settings = find_settings(methods, args.ks or ([options.k] if options.k else KS))
    tokenizer = options.tokenizer
    if flags and flags.model in _WITH_A_TOKENIZER and "tokenizer" not in options.given:
        tokenizer = str(flags.model_args.get("tokenizer") or flags.model_args.get("pretrained"))
    grid = Grid(options, args.seeds, args.limit, args.apply_chat_template, tokenizer)

    by_part: dict[str, list[Dataset]] = {}
    for dataset in datasets:
        # Fresh languages have one setting, so there is nothing to choose.
        part = options.given.get("part") or ("test" if dataset.split in fresh.SPLITS else "dev")
        by_part.setdefault(part, []).append(dataset)
    trials = {part: list(grid.trials(settings, some, part)) for part, some in by_part.items()}
    to_test = {} if "part" in options.given else {"dev": by_part.get("dev", [])}
    print_notes(_costs(trials, to_test.get("dev", []), settings, grid))
    if args.dry_run:
        return
    if flags is None:
        _print_coverage([trial for some in trials.values() for trial in some])
        return
    from mc2_tasks.experiments.compare.decision import Comparison
    from mc2_tasks.harness.run.runner import Runner

    longest = [trial.longest_run() for some in trials.values() for trial in some]
    with Runner.resuming(flags, args.output, longest) as runner:
        comparison = Comparison(runner, grid, args.metric, args.margin)
        tables = [
            t for part in trials for t in comparison.decide(trials[part], to_test.get(part, []))
        ]
    page = _write_page(args.output, args.metric, args.margin)
    with until_the_pipe_closes():
        for table in tables:
            print_report_table(table)
        print()
        print_notes([f"The page: {page}", f"Every table: mc2 report {args.output} --all"])


def _datasets(given: Sequence[str], output: Path, options: Options) -> Iterator[Dataset]:
    files: dict[str, str] = {}
    for name in dict.fromkeys(given):
        path, first = Path(name).expanduser(), paths_of(name)[0]
        if split_of(name) in (*all_splits(), *fresh.SPLITS, custom.NAME):
            yield Dataset(split_of(name))
        elif name in split_groups():
            yield from map(Dataset, split_groups()[name])
        elif path.is_dir():
            yield from (
                Dataset(custom.NAME, {"data": str(one)}) for one in kinds_in(path) or [path]
            )
        elif first.is_file():
            stem = re.split(r"(?<=.)\.", first.name)[0]
            if files.setdefault(stem, name) != name:
                raise UserError(
                    f"{files[stem]} and {name} would both be called {stem}. Rename one."
                )
            folder, check = output / "splits" / stem, functools.partial(testability, options)
            print_splits(split_file(name, folder, ("random", "compound"), Recipe(), options, check))
            print()
            for kind in kinds_in(folder):  # which records its own name for any context column
                yield Dataset(custom.NAME, {"data": str(kind), "context_column": None})
        else:
            raise UserError(f"{name} is no file, folder or split. `mc2 list` shows the splits.")


def _costs(
    trials: Mapping[str, Sequence[Trial]],
    to_test: Sequence[Dataset],
    settings: Sequence[Setting],
    grid: Grid,
) -> Iterator[str]:
    for part, some in trials.items():
        requests, tokens = distinct_requests(some)
        runs = f"{len(some)} runs" if len(some) > 1 else "1 run"
        counted = f", with {tokens:,} prompt tokens by {grid.tokenizer}" if grid.counter else ""
        yield f"On the {part} items: {runs} and {requests:,} requests{counted}."
    if to_test:
        sizes = [
            sum(
                len(p.items[: grid.limit])
                for one in to_test
                for p in grid.plans(setting, one, "test")
            )
            for setting in settings
        ]
        most, longest = sum(sorted(sizes)[-2:]), max(one.mean_tokens or 0 for one in trials["dev"])
        counted = f" and about {most * longest:,.0f} tokens" if grid.counter else ""
        yield f"Then the best and the cheapest on the test items: up to {most:,} requests{counted}."


def _print_coverage(trials: Sequence[Trial]) -> None:
    lines = []
    for setting in dict.fromkeys(trial.setting for trial in trials):
        own = [trial for trial in trials if trial.setting is setting]
        found = [measure(trial.prompted, trial.plan.source.data.rule) for trial in own]
        shares = [
            fmean(getattr(one, name) for one in found)
            for name in ("gold_pairs", "gold_tokens", "primitives")
        ]
        tokens = f"{fmean(one.mean_tokens or 0 for one in own):.0f}" if own[0].tokens else "-"
        lines.append([setting.name, *(f"{share:.3f}" for share in shares), tokens])
    print()
    header = ("setting", "gold pairs", "gold tokens", "primitives", "tokens")
    print_table(header, sorted(lines, key=lambda line: line[1], reverse=True))
    print_notes(
        [
            "The shares of the gold's pairs of tokens, of its tokens and of the input's primitives "
            "that the demonstrations show. Coverage is not accuracy: --model measures that."
        ]
    )


def _write_page(folder: Path, metric: str | None, margin: float | None) -> Path:
    """Write the page of all the runs in the folder, beside any page of the user's own."""
    from mc2_tasks.report.analysis.board import arrange
    from mc2_tasks.report.analysis.findings import compute_findings
    from mc2_tasks.report.render.page import as_html
    from mc2_tasks.results.loading import load_runs

    board = arrange(load_runs([folder]))
    page = as_html(board, compute_findings(board, DEFAULT_BASELINES, metric, margin), metric)
    names = itertools.chain(["report.html"], (f"report-{n}.html" for n in itertools.count(2)))
    name = next(name for name in names if is_replaceable(folder, name))
    write_ours(folder, {name: printable(page).encode()})
    return folder / name
