"""`python -m perf [PART...]` runs the speed benchmarks. Run it on an idle machine."""

import argparse
import importlib

PARTS = {
    "prebuilt": ("first_run", "run_prebuilt"),
    "computed": ("first_run", "run_computed"),
    "own_rows": ("first_run", "run_own_rows"),
    "threads": ("first_run", "run_threads"),
    "chunking": ("chunking", "run"),
    "encoding": ("encoding", "run"),
    "matching": ("matching", "run"),
    "tasks": ("scale", "run_tasks"),
    "growth": ("scale", "run_growth"),
    "arena": ("arena", "run"),
    "cover": ("scale", "run_cover"),
    "forecast": ("scale", "run_forecast"),
    "split": ("splitting", "run"),
    "fresh": ("splitting", "run_fresh"),
    "applications": ("applications", "run"),
    "api": ("api", "run"),
    "board": ("board", "run"),
    "scoring": ("scoring", "run"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}")
    for part in parser.parse_args().parts or PARTS:
        if part not in PARTS:
            parser.error(f"{part} is not one of: {', '.join(PARTS)}")
        print(f"\n== {part}")
        module, function = PARTS[part]
        getattr(importlib.import_module(f"perf.{module}"), function)()
