"""`mc2 split`."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mc2_tasks.cli.arguments import Commands, add_command, add_options, names, options_given
from mc2_tasks.cli.output import print_notes, print_table
from mc2_tasks.core.errors import UserError, printable
from mc2_tasks.core.functions import load_function
from mc2_tasks.core.options import spec_of
from mc2_tasks.core.primitives import twin_key
from mc2_tasks.core.spec import RunSpec
from mc2_tasks.data.benchmarks import custom
from mc2_tasks.data.files.examples import example_of, layout_of, read_rows
from mc2_tasks.data.splitting.file import Written, split_file, unread_note
from mc2_tasks.data.splitting.measures import RARE, Measures, measure
from mc2_tasks.data.splitting.splits import KINDS, MAX_ROWS, NO_STRUCTURE, Recipe
from mc2_tasks.data.targets.readings import READINGS
from mc2_tasks.data.targets.structure import AUTO, analyse

Reading = str | Callable[[str], Any]

HEADER = (
    *("split", "train", "dev", "test", "atom div.", "compound div."),
    *("unseen", "rare", "length"),
)
LEGEND = (
    "Divergences of test from train run from 0 to 1. Unseen: the test items with a compound that "
    f"train lacks. Rare: those with an atom that it has under {RARE} times. Length: the mean "
    "tokens of a target in train and in test."
)


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands,
        "split",
        run,
        "mc2 split rows.csv -o splits",
        "-o --by --test-share --dev-share --input_column --target_column --bad_rows",
    )
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="a table, or a text file of inputs and one of targets",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="for the splits")
    parser.add_argument(
        "--by", type=names, default=KINDS, metavar="KIND,...", help=f"default: {','.join(KINDS)}"
    )
    default = "default: %(default)s"
    parser.add_argument(
        "--test-share", type=float, default=Recipe.test_share, metavar="X", help=default
    )
    parser.add_argument(
        "--dev-share", type=float, default=Recipe.dev_share, metavar="X", help=default
    )
    parser.add_argument("--seed", type=int, default=Recipe.seed, metavar="N", help=default)
    parser.add_argument(
        "--divergence",
        type=float,
        metavar="X",
        help="aim for this compound divergence, not the most",
    )
    parser.add_argument(
        "--reading",
        default=AUTO,
        metavar="NAME",
        help=f"how to parse targets: {', '.join(READINGS)} or file.py:function",
    )
    add_options(
        parser, (name for name in custom.OPTIONS if name not in ("data", "dev", "same_context"))
    )


def run(args: Namespace) -> None:
    """Split one file of examples so that its test set asks for new combinations.

    With --train and --test, only measure a split that exists.
    """
    spec = spec_of(options_given(args))
    train, test = spec.files.train, spec.files.test
    reading = load_function(args.reading) if ":" in args.reading else args.reading
    if train and test and not (args.files or args.output):
        return _measure(train, test, spec, reading)
    if train or test or not args.output or len(args.files) not in (1, 2):
        raise UserError(
            "give FILE -o DIR to split a table, INPUTS TARGETS -o DIR to split two text files, or "
            "--train A --test B to measure a split that exists."
        )
    unknown = [kind for kind in args.by if kind not in KINDS]
    if unknown:
        raise UserError(f"--by {unknown[0]} is not a kind of split. Use {','.join(KINDS)}.")
    recipe = Recipe(args.test_share, args.dev_share, args.seed, args.divergence)
    written = split_file("+".join(args.files), args.output, args.by, recipe, spec, reading)
    print_splits(written)
    kinds = [kind for kind in KINDS if kind in written.splits]
    _print_commonest({kind: written.splits[kind].measures for kind in kinds})
    hardest = args.output / kinds[-1]
    print(
        printable(f"\nRun one with: lm_eval --tasks mc2_custom --metadata mc2_data={hardest} ...")
    )
    return None


def print_splits(written: Written) -> None:
    lines = (
        [
            kind,
            *(str(len(part)) for part in (split.train, split.dev, split.test)),
            *_figures(split.measures),
        ]
        for kind, split in written.splits.items()
    )
    _print(written.reading, lines, [*written.notes, *written.doubts])


def _measure(train_file: str, test_file: str, spec: RunSpec, reading: Reading) -> None:
    layout = replace(layout_of(spec.files, spec.test.scorer), max_rows=MAX_ROWS)
    train, test = (
        list(map(example_of, read_rows(file, layout))) for file in (train_file, test_file)
    )
    analysis = analyse(train + test, reading)
    if not analysis.has_structure:
        raise UserError(NO_STRUCTURE)
    analysed = list(zip(train + test, analysis.structures, strict=True))
    measures = measure(analysed[: len(train)], analysed[len(train) :])
    known = {twin_key(example.input) for example in train}
    shared = sum(twin_key(example.input) in known for example in test)
    notes = [
        f"Test items with an atom that train lacks: {measures.with_unseen_atom:.0%}. "
        f"Test inputs that are in train too: {shared}.",
        *unread_note(analysis),
    ]
    line = ["given", str(len(train)), "-", str(len(test)), *_figures(measures)]
    _print(analysis.reading, [line], notes)
    _print_commonest({"given": measures})


def _figures(measures: Measures) -> list[str]:
    return [
        f"{measures.atom_divergence:.4f}",
        f"{measures.compound_divergence:.4f}",
        f"{measures.with_unseen_compound:.0%}",
        f"{measures.with_rare_atom:.0%}",
        f"{measures.train_length:.1f}, {measures.test_length:.1f}",
    ]


def _print(reading: str, lines: Iterable[list[str]], notes: list[str]) -> None:
    print(printable(f"Targets were read as: {reading}\n"))
    print_table(HEADER, lines)
    print()
    print_notes([LEGEND, *notes])


def _print_commonest(by_kind: Mapping[str, Measures]) -> None:
    lines = [
        (kind, compound, str(count))
        for kind, measures in by_kind.items()
        for compound, count in list(measures.commonest_unseen.items())[:3]
    ]
    if lines:
        print()
        print_table(
            ("split", "commonest compounds that train lacks", "test items"), lines, labels=2
        )
