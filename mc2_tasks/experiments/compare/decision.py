"""Runs a comparison's trials on one model, and tests what wins on the development sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mc2_tasks.core.errors import UserError, logger
from mc2_tasks.experiments.compare.datasets import Dataset
from mc2_tasks.experiments.compare.grid import Grid, Setting, Trial
from mc2_tasks.experiments.compare.sweep import Sweep
from mc2_tasks.harness.backends.flags import ModelFlags
from mc2_tasks.harness.backends.ranks import from_first_rank
from mc2_tasks.harness.run.runner import Runner
from mc2_tasks.report.analysis.board import Board, arrange
from mc2_tasks.report.analysis.gaps import find_gaps
from mc2_tasks.report.analysis.ranking import Ranking, rank_settings
from mc2_tasks.report.analysis.verdict import judge
from mc2_tasks.report.publishing import Report
from mc2_tasks.report.render.table import Table
from mc2_tasks.report.render.tables import gap_tables, ranking_table
from mc2_tasks.results.loading import load_runs

FLATTERED = "The winner was chosen on these same items, which flatters its score."


def compare(
    sweep: Sweep, flags: ModelFlags, output: Path, metric: str | None, margin: float | None
) -> tuple[list[Table], Path]:
    """Run a sweep on a model. Returns the decision's tables, and the page of the folder's runs."""
    longest, tables = [trial.longest_run() for trial in sweep.trials], []
    with Runner.resuming(flags, output, longest) as runner:
        comparison = _Comparison(runner, sweep.grid, metric, margin)
        for part, trials in sweep.by_part.items():
            tables += comparison.decide(trials, sweep.to_test if part == "dev" else [])
    if runner.model.rank:
        raise SystemExit(0)  # the first rank has the results
    return tables, Report.of(load_runs([output]), {}, metric, margin).write_page_in(output)


@dataclass(frozen=True)
class _Comparison:
    """One model's runs, and the metric that decides between them."""

    runner: Runner
    grid: Grid
    metric: str | None
    margin: float | None

    def decide(self, trials: Sequence[Trial], to_test: Sequence[Dataset]) -> list[Table]:
        """Rank the trials' settings. Then run the best and the recommended on `to_test`."""
        made, is_first = self._run(trials), not self.runner.model.rank
        tables, chosen = self._choose(made, is_final=not to_test) if is_first else ([], [])
        if not to_test:
            return tables
        by_name = {trial.setting.name: trial.setting for trial in trials}
        settings = [by_name[name] for name in from_first_rank(self.runner.model, chosen)]
        made = self._run(list(self.grid.trials(settings, to_test, "test")))
        return tables + self._on_the_test_set(made) if is_first else []

    def _run(self, trials: Sequence[Trial]) -> dict[Path, Setting]:
        """Run each trial. Returns each results file with its setting."""
        made: dict[Path, Setting] = {}
        for number, trial in enumerate(trials, 1):
            if not self.runner.model.rank:
                logger.warning("mc2: run %d of %d: %s", number, len(trials), trial.setting.name)
            items = [prompted.item for prompted in trial.prompted]
            outcome = self.runner.run(trial.plan, items, prompt_tokens=trial.mean_tokens)
            if outcome and self.metric and self.metric not in outcome.scores:
                raise UserError(
                    f"--metric {self.metric}: the runs have {', '.join(outcome.scores)}."
                )
            made |= {outcome.path: trial.setting} if outcome else {}
        return made

    def _choose(
        self, made: dict[Path, Setting], *, is_final: bool
    ) -> tuple[list[Table], list[str]]:
        """Give the ranking's tables, and the names of the best and the recommended setting."""
        board, ranking = self._rank(made)
        table, verdict = ranking_table(ranking), judge(ranking)
        if is_final:
            notes = [*table.notes, FLATTERED] if len(ranking.standings) > 1 else table.notes
            gaps = find_gaps(board, self.metric)
            gaps = [gap for gap in gaps if f"{gap.setting} ".startswith(f"{verdict.best.name} ")]
            return [replace(table, notes=notes), *gap_tables(gaps)], []
        names = {board.name(*at): made[run.source].name for at, run in board.cells.items()}
        chosen = (names[standing.runs[0]] for standing in (verdict.best, verdict.recommended))
        return [table], list(dict.fromkeys(chosen))

    def _on_the_test_set(self, made: dict[Path, Setting]) -> list[Table]:
        board, ranking = self._rank(made)
        title = f"The choice on the test set. {ranking.metric.heading} (95% interval)"
        tested = replace(ranking_table(ranking), title=title, verdict=(), notes=())
        unranked = tested.with_columns(range(1, len(tested.header)))
        return [unranked, *gap_tables(find_gaps(board, self.metric))]

    def _rank(self, made: dict[Path, Setting]) -> tuple[Board, Ranking]:
        board = arrange(load_runs([path for path in made if path.exists()]))
        (ranking,) = rank_settings(board, self.metric, self.margin, fewest=1)
        return board, ranking
