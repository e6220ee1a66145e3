"""Ranks a comparison's settings on one model, and tests what wins on the development sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mc2_tasks.experiments.compare.best import write_best
from mc2_tasks.experiments.compare.grid import Setting, Trial
from mc2_tasks.experiments.compare.race import Race
from mc2_tasks.experiments.compare.sweep import Sweep
from mc2_tasks.harness.backends.flags import ModelFlags
from mc2_tasks.harness.backends.ranks import from_first_rank
from mc2_tasks.harness.run.runner import Runner
from mc2_tasks.report.analysis.board import Board, arrange
from mc2_tasks.report.analysis.gaps import find_costs, find_gaps
from mc2_tasks.report.analysis.ranking import Ranking, rank_settings
from mc2_tasks.report.analysis.verdict import judge
from mc2_tasks.report.publishing import Report
from mc2_tasks.report.render.table import Table
from mc2_tasks.report.render.tables import gap_tables, ranking_table, rule
from mc2_tasks.results.loading import load_runs
from mc2_tasks.results.runs import Run

FLATTERED = "The winner was chosen on these same items, which flatters its score."


@dataclass(frozen=True)
class Decision:
    """What a comparison found, and the files that it wrote."""

    tables: list[Table]
    page: Path
    best: Path | None  # None where the prompts are of no use to an application


def compare(
    sweep: Sweep, flags: ModelFlags, output: Path, metric: str | None, margin: float | None
) -> Decision:
    """Run a sweep on a model. The page holds all of the folder's runs."""
    longest = [trial.longest_run() for trial in sweep.trials]
    with Runner.resuming(flags, output, longest) as runner:
        comparison = _Comparison(Race(runner, metric, margin), sweep)
        for part, trials in sweep.by_part.items():
            comparison.decide(trials, part)
    if runner.model.rank:
        raise SystemExit(0)  # the first rank has the results
    written = (write_best(output, *chosen, flags) for chosen in comparison.recommended)
    page = Report.of(load_runs([output]), {}, metric, margin).write_page_in(output)
    return Decision(comparison.tables, page, next(filter(None, written), None))


@dataclass(frozen=True)
class _Comparison:
    """Collects the tables, and the recommended setting's runs. Only the first rank has either."""

    race: Race
    sweep: Sweep
    tables: list[Table] = field(default_factory=list)
    recommended: list[tuple[Trial, Run]] = field(default_factory=list)

    def decide(self, trials: Sequence[Trial], part: str) -> None:
        """Rank the settings, then run the chosen ones on the test sets and the controls."""
        race, sweep, model = self.race, self.sweep, self.race.runner.model
        to_test = sweep.to_test if part == "dev" else []
        made = race.run(trials, in_rounds=not sweep.is_exhaustive)
        names = from_first_rank(model, [] if model.rank else self._choose(made, not to_test))
        by_name = {trial.setting.name: trial.setting for trial in trials}
        chosen = [by_name[name] for name in names]
        further = list(sweep.grid.trials(chosen, to_test, "test")) if to_test else []
        # A zero-shot prompt is the same whatever the training set.
        taught = [setting for setting in chosen if not setting.is_zero_shot]
        if taught and sweep.controls and (to_test or part == "test"):
            further += sweep.grid.trials(taught, sweep.controls, "test")
        tested = race.run(further, in_rounds=False)
        if not model.rank:
            self._on_the_test_set(tested if to_test else made | tested, chosen, bool(to_test))

    def _choose(self, made: Mapping[Path, Trial], is_final: bool) -> list[str]:
        """Name the best setting, and then the recommended one if that is another."""
        board, ranking = self._rank(made)
        table, verdict = ranking_table(ranking), judge(ranking)
        terms = [rule([ranking])] if ranking.leads else []
        is_flattered = is_final and len(ranking.standings) > 1
        self.tables.append(
            replace(table, notes=[*table.notes, *terms, *[FLATTERED] * is_flattered])
        )
        runs = {board.name(*cell): run for cell, run in board.cells.items()}
        chosen = (runs[standing.runs[0]] for standing in (verdict.best, verdict.recommended))
        return list(dict.fromkeys(made[run.source].setting.name for run in chosen))

    def _on_the_test_set(
        self, made: Mapping[Path, Trial], chosen: Sequence[Setting], is_new: bool
    ) -> None:
        board, ranking = self._rank({path: t for path, t in made.items() if t.setting in chosen})
        runs = {run.source: run for run in board.cells.values()}
        own = (path for path, trial in made.items() if trial.setting is chosen[-1] and path in runs)
        self.recommended.extend((made[path], runs[path]) for path in own)
        if is_new:
            title = f"The choice on the test set. {ranking.metric.heading} (95% interval)"
            tested = replace(ranking_table(ranking), title=title, verdict=(), notes=())
            self.tables.append(tested.with_columns(range(1, len(tested.header))))
        costs = find_costs(board, self.race.metric)
        controlled = {cost.split for cost in costs}
        gaps = [gap for gap in find_gaps(board, self.race.metric) if gap.split not in controlled]
        self.tables.extend(gap_tables(costs, gaps))

    def _rank(self, made: Mapping[Path, Trial]) -> tuple[Board, Ranking]:
        board = arrange(load_runs([path for path in made if path.exists()]))
        (ranking,) = rank_settings(board, self.race.metric, self.race.margin, fewest=1)
        return board, ranking
