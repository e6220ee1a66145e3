"""`python -m scripts.prebuild [--verify] [SPLIT...]` recomputes the selections that ship.

It takes hours on two cores, and resumes from MC2_CACHE_DIR. To verify from scratch, give it an
empty one.
"""

import argparse
import sys
from typing import Any

from mc2_tasks.core.options import spec_of
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.selection import prebuilt
from mc2_tasks.selection.job import Choice
from mc2_tasks.selection.strategy import Strategy
from mc2_tasks.tasks.demonstrations import Chosen
from mc2_tasks.tasks.source import split_source


def compute(split: str, method: str) -> dict[str, Any]:
    """Compute a file's contents, by the engine that every task uses."""
    spec = spec_of({"prebuilt": False, "device": "cpu"}, split=split, method=method)
    chosen = Chosen(split_source(spec), spec, Strategy(spec.selection))
    inputs = [item.example.input for item in chosen.source.data.items]
    selections = zip(inputs, chosen.engine.select(inputs), strict=True)
    choices = {text: Choice(selection.picks, selection.tree) for text, selection in selections}
    return prebuilt.contents(chosen.engine.decided_by(), choices)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", nargs="*", help="by default, those that are prebuilt now")
    parser.add_argument("--verify", action="store_true", help="compare, and write nothing")
    args, differences = parser.parse_args(), 0
    for split in args.splits or filter(prebuilt.files, all_splits()):
        for method in prebuilt.METHODS:
            computed = compute(split, method)
            if args.verify:
                is_same = list(map(prebuilt.read, prebuilt.files(split, method))) == [computed]
                differences += not is_same
                print(split, method, "is the same" if is_same else "DIFFERS")
            else:
                print(prebuilt.write(split, computed).name)
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main())
