"""Makes the runs of docs/results.md with lm_eval, and prints its tables.

Finished runs are skipped, so the same command resumes, and several copies share the work.
"""

import argparse
from pathlib import Path

from studies.output import plot_sizes, table
from studies.runs import Store
from studies.tables import SIZES, STUDIES

PUBLISHED = Store(Path("studies/scores"), Path("results/published"))

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m studies", description=__doc__)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=STUDIES)
    parser.add_argument(
        "--sizes", nargs="*", choices=SIZES, default=SIZES, help="models to run; none to only print"
    )
    parser.add_argument("--afresh", type=Path, metavar="DIR", help="repeat the runs, into DIR")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the `sizes` study")
    args = parser.parse_args()
    store = Store(args.afresh / "scores", args.afresh / "logs") if args.afresh else PUBLISHED
    for name in args.studies:
        for size in args.sizes:
            for run in STUDIES[name].runs:
                if run.size == size:
                    store.make(run)
    for name in args.studies:
        print(f"\n{name}: {STUDIES[name].metric}\n\n{table(STUDIES[name], store) or 'not run'}")
    if args.plot:
        plot_sizes(store, args.plot)
