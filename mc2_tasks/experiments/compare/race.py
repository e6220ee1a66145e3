"""Runs a comparison's trials on a model, in rounds, and saves each as far as it got."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from mc2_tasks.core.errors import UserError, logger
from mc2_tasks.core.examples import cluster_of
from mc2_tasks.experiments.compare.grid import Trial
from mc2_tasks.experiments.compare.rounds import defeats, sizes_below
from mc2_tasks.harness.backends.ranks import from_first_rank
from mc2_tasks.harness.run.runner import Runner
from mc2_tasks.report.analysis.estimates import over_seeds
from mc2_tasks.report.statistics.paired import ByCluster, Mean
from mc2_tasks.results.metrics import KNOWN, Metric
from mc2_tasks.results.runs import Dropped


@dataclass
class Race:
    """One model's runs, and the metric that decides between them."""

    runner: Runner
    metric: str | None
    margin: float | None
    _scores: dict[Trial, list[Mapping[str, float]]] = field(default_factory=dict)  # by item

    def run(self, trials: Sequence[Trial], *, in_rounds: bool) -> dict[Path, Trial]:
        """Run and save each trial. Returns each results file with its trial, on the first rank."""
        dropped, made = self._rounds(trials) if in_rounds else {}, {}
        for number, trial in enumerate(trials, 1):
            self._say(
                f"run {number} of {len(trials)}: {trial.setting.name} on {trial.dataset.name}"
            )
            size, reason = dropped.get(trial.setting.name, (None, None))
            facts: dict[str, Any] = {"prompt_tokens": trial.mean_tokens}
            if reason:
                facts["dropped"] = vars(
                    Dropped(reason, trial.plan.signed(trial.items).signed["items"])
                )
            if outcome := self.runner.run(trial.plan, trial.items[:size], facts=facts):
                self._metric_among(outcome.scores)
                made[outcome.path] = trial
        return made

    def _rounds(self, trials: Sequence[Trial]) -> dict[str, tuple[int, str]]:
        """Give each setting that loses early its number of items, and the reason."""
        sizes = sizes_below(max(len(trial.items) for trial in trials))
        settings = {trial.setting.name for trial in trials}
        dropped: dict[str, tuple[int, str]] = {}
        for start, size in zip([0, *sizes], sizes, strict=False):
            if (left := len(settings) - len(dropped)) < 2:
                break
            self._say(f"{left} settings on the first {size} items")
            running = [trial for trial in trials if trial.setting.name not in dropped]
            for trial in running:
                if items := trial.items[start:size]:
                    self._scores.setdefault(trial, []).extend(self.runner.score(trial.plan, items))
            tests = len(sizes) * (len(settings) - 1)
            lost = {} if self.runner.model.rank else self._losers(running, tests)
            for name, reason in from_first_rank(self.runner.model, lost).items():
                dropped[name] = size, f"dropped after {size} items, {reason}"
                self._say(f"{name} is {dropped[name][1]}")
        return dropped

    def _losers(self, trials: Sequence[Trial], tests: int) -> dict[str, str]:
        metric = self._metric_among(self._scores[trials[0]][0])
        splits: dict[str, dict[object, list[ByCluster]]] = defaultdict(lambda: defaultdict(list))
        sizes = defaultdict(list)
        for trial in trials:
            splits[trial.setting.name][trial.dataset.key].append(self._by_cluster(trial, metric))
            sizes[trial.setting.name].append(trial.mean_size)
        means = {name: Mean.of(list(map(over_seeds, own.values()))) for name, own in splits.items()}
        costs = {name: fmean(own) for name, own in sizes.items()}
        return {
            name: f"{metric.show_gap(defeat.gap)} behind {defeat.by}"
            for name, defeat in defeats(means, costs, metric, self.margin, tests)
        }

    def _by_cluster(self, trial: Trial, metric: Metric) -> ByCluster:
        totals, rows = defaultdict[str, float](float), Counter[str]()
        for item, scores in zip(trial.items, self._scores[trial], strict=False):
            if metric.name in scores:
                totals[cluster_of(item)] += scores[metric.name]
                rows[cluster_of(item)] += 1
        counts = np.array(list(rows.values()))
        return ByCluster(tuple(rows), np.array(list(totals.values())) / counts, counts)

    def _metric_among(self, scores: Mapping[str, float]) -> Metric:
        """Give the metric that was asked for, or else the headline."""
        if self.metric and self.metric not in scores:
            raise UserError(f"--metric {self.metric}: the runs have {', '.join(scores)}.")
        return KNOWN[self.metric or next(name for name in KNOWN if name in scores)]

    def _say(self, progress: str) -> None:
        if not self.runner.model.rank:
            logger.warning("mc2: %s", progress)
