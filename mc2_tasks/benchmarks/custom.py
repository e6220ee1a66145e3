"""The user's own files, as a benchmark of one split."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mc2_tasks.benchmarks import find_syntax
from mc2_tasks.benchmarks.benchmark import Benchmark, InMemory, Parts, Split, TreeFile
from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.options import OPTIONS as ALL_OPTIONS
from mc2_tasks.core.options import Options
from mc2_tasks.core.primitives import RULES, warn_if_unspaced
from mc2_tasks.scoring.syntax import MalformedError
from mc2_tasks.splitting.folder import PARTS, Origin, origin_of
from mc2_tasks.storage.example_files import ExampleCheck, layout_of, paths_of, read_examples

NAME = "custom"
OPTIONS = [name for name, option in ALL_OPTIONS.items() if option.about.startswith("custom:")]
FILE_OPTIONS = ["input_column", "target_column", "header", "quoting"]  # `mc2 split` uses them up
SAMPLE = 200  # targets by which a scorer is suggested
SPARE_TOKENS = 16  # for the stop sequence


def custom_split(options: Options, check: ExampleCheck, *, needs_test: bool = True) -> Split:
    """Reads the files at once, so that a mistake is named with its row. `check` is for items."""
    origin = None
    if options.data:
        options, origin = _from_folder(Path(options.data).expanduser(), options)
    is_dev = options.part == "dev" and options.dev
    if options.train is None or (needs_test and options.test is None and not is_dev):
        raise UserError(
            "mc2_custom needs your files: --metadata mc2_train=FILE mc2_test=FILE to lm_eval, "
            "or --train FILE --test FILE to mc2. For a folder from `mc2 split`, give mc2_data=DIR "
            "or --data DIR."
        )
    if options.same_context and not options.context_column:
        raise UserError("same_context needs a context_column, whose cells are to be the same.")
    syntax, rule = find_syntax(options.scorer), RULES[options.primitives]
    train = read_examples(options.train, options)
    test = read_examples(options.test, options, check) if options.test else ()
    dev = read_examples(options.dev, options, check) if options.dev else ()
    warn_if_unspaced([example.input for example in train], rule)
    if "scorer" not in options.given:
        _suggest_scorer([example.target for example in test or train][:SAMPLE])
    path = paths_of(options.train)[0]
    trees = TreeFile(lambda: path, layout_of(options))
    parts = Parts(InMemory(train), InMemory(test), InMemory(dev) if dev else None, trees)
    # The evaluated model's tokenizer is not known here, but none needs more than a token a byte.
    # A length split has its longest targets in the test set.
    longest = max(len(one.target.encode()) for one in (train + dev + test if origin else train))
    benchmark = Benchmark(options.scorer, NAME, syntax, {NAME: parts}, longest + SPARE_TOKENS, rule)
    return Split(NAME, benchmark, parts, origin)


def _suggest_scorer(targets: Sequence[str]) -> None:
    """The default stays `text`, which for programs can be wrong in both directions."""

    def fits(scorer: str) -> bool:
        syntax = find_syntax(scorer)
        try:
            return all(map(syntax.canonical, targets))
        except MalformedError:
            return False

    if fits("json"):
        advice = "are JSON. scorer=json would ignore spacing and the order of keys"
    elif fits("brackets"):
        advice = "are trees in brackets. scorer=brackets would ignore their spacing"
    elif all(re.match(r"(?is)\(*(select|with)\s.*\sfrom\s", target) for target in targets):
        advice = "are SQL. scorer=sql would ignore case, spacing and aliases"
    elif _are_commands(targets):
        advice = (
            "look like commands, in which scorer=text ignores a final dot. scorer=exact does not"
        )
    else:
        return
    warn_once(f"custom: the targets {advice}.")


def _are_commands(targets: Sequence[str]) -> bool:
    return 2 * sum(bool(re.search(r"\s--?[a-z]|\s\|\s", one)) for one in targets) > len(targets)


def _from_folder(folder: Path, options: Options) -> tuple[Options, Origin]:
    """The options with the folder's three files in place of `data`."""
    if clashing := [name for name in (*PARTS, *FILE_OPTIONS) if name in options.given]:
        raise UserError(
            f"data cannot go with {clashing[0]}: a folder from `mc2 split` has its own files, "
            "with the columns input and target."
        )
    origin, dev = origin_of(folder), folder / "dev.jsonl"
    return replace(
        options,
        train=str(folder / "train.jsonl"),
        dev=str(dev) if dev.is_file() and dev.stat().st_size else None,
        test=str(folder / "test.jsonl"),
        context_column=options.context_column or origin.context_column,
    ), origin
