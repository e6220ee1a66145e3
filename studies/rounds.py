"""`python -m studies.rounds`: what `mc2 compare` saves by dropping settings, and what that risks.

It simulates sweeps of nine settings, and drops them by the command's own rule.
"""

import argparse
from collections.abc import Mapping
from statistics import NormalDist

import numpy as np

from mc2_tasks.experiments.compare.rounds import defeats, sizes_below
from mc2_tasks.report.statistics.paired import ByCluster, Mean
from mc2_tasks.results.metrics import EXACT_MATCH

ITEMS = 1000
SHARED = 0.7  # of the variance in whether a reply is right, the part that is the item's own
NAMES = [f"{method} k={k}" for method in ("random", "topk", "forecast") for k in (2, 4, 8)]
TOKENS = {name: 30 + 42 * int(name[-1]) + place for place, name in enumerate(NAMES)}
SEEDS = {name: 3 if name.startswith("random") else 1 for name in NAMES}
SCORES = {
    "like MTOP's, from 2 to 45%": [2, 3, 4, 27, 35, 43, 31, 39, 45],
    "close, from 50 to 63%": [50, 52, 54, 56, 58, 61, 57, 60, 63],
    "all equal": [50] * 9,
}


def sweep(truth: Mapping[str, float], chance: np.random.Generator) -> dict[str, int]:
    """Simulate one sweep, and give the number of items that each setting was run on."""
    ease, right = chance.normal(size=ITEMS) * SHARED**0.5, {}
    for name, score in truth.items():
        luck = chance.normal(size=(SEEDS[name], ITEMS)) * (1 - SHARED) ** 0.5
        right[name] = (ease + luck < NormalDist().inv_cdf(score)).mean(axis=0)
    reached, sizes = dict.fromkeys(truth, ITEMS), sizes_below(ITEMS)
    for size in sizes:
        running = (name for name in truth if reached[name] == ITEMS)
        means = {name: Mean.of([ByCluster.of_items(right[name][:size])]) for name in running}
        for name, _ in defeats(means, TOKENS, EXACT_MATCH, None, len(sizes) * (len(truth) - 1)):
            reached[name] = size
    return reached


def simulate(percentages: list[int], sweeps: int) -> tuple[float, float, float]:
    """Give the share of requests made, with and without `random`'s seeds, and of best ones lost."""
    truth = {name: score / 100 for name, score in zip(NAMES, percentages, strict=True)}
    chance, seeds = np.random.default_rng(0), list(SEEDS.values())
    reached = np.array([list(sweep(truth, chance).values()) for _ in range(sweeps)]) / ITEMS
    lost = (reached[:, -1] < 1).mean()  # the last setting is always a best one
    return float(np.average(reached.mean(axis=0), weights=seeds)), reached.mean(), lost


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m studies.rounds", description=__doc__)
    parser.add_argument("--sweeps", type=int, default=200)
    count = parser.parse_args().sweeps
    print("| True scores | Requests | With one seed | Best dropped |\n|---|---:|---:|---:|")
    for title, percentages in SCORES.items():
        requests, with_one_seed, lost = simulate(percentages, count)
        print(f"| {title} | {requests:.0%} | {with_one_seed:.0%} | {lost:.1%} |", flush=True)
