"""Runs a comparison's trials on one model, and tests what wins on the development sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mc2_tasks.core.errors import UserError, logger
from mc2_tasks.experiments.compare.datasets import Dataset
from mc2_tasks.experiments.compare.grid import Grid, Setting, Trial
from mc2_tasks.experiments.compare.sweep import Sweep
from mc2_tasks.harness.run.runner import ModelFlags, Runner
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
        board, ranking, settings = self._rank(trials)
        table, verdict = ranking_table(ranking), judge(ranking)
        if not to_test:
            notes = [*table.notes, FLATTERED] if len(ranking.standings) > 1 else table.notes
            gaps = find_gaps(board, self.metric)
            gaps = [gap for gap in gaps if f"{gap.setting} ".startswith(f"{verdict.best.name} ")]
            return [replace(table, notes=notes), *gap_tables(gaps)]
        chosen = dict.fromkeys(
            settings[standing.runs[0]] for standing in (verdict.best, verdict.recommended)
        )
        board, ranking, _ = self._rank(list(self.grid.trials(list(chosen), to_test, "test")))
        tested = ranking_table(ranking)
        title = f"The choice on the test set. {ranking.metric.heading} (95% interval)"
        tested = replace(tested, title=title, verdict=(), notes=())
        unranked = tested.with_columns(range(1, len(tested.header)))
        return [table, unranked, *gap_tables(find_gaps(board, self.metric))]

    def _rank(self, trials: Sequence[Trial]) -> tuple[Board, Ranking, dict[str, Setting]]:
        """Also gives each cell's setting."""
        made: dict[Path, Setting] = {}
        for number, trial in enumerate(trials, 1):
            logger.warning("mc2: run %d of %d: %s", number, len(trials), trial.setting.name)
            items = [prompted.item for prompted in trial.prompted]
            outcome = self.runner.run(trial.plan, items, prompt_tokens=trial.mean_tokens)
            if self.metric and self.metric not in outcome.scores:
                raise UserError(
                    f"--metric {self.metric}: the runs have {', '.join(outcome.scores)}."
                )
            made[outcome.path] = trial.setting
        board = arrange(load_runs([path for path in made if path.exists()]))
        (ranking,) = rank_settings(board, self.metric, self.margin, fewest=1)
        return (
            board,
            ranking,
            {board.name(*at): made[run.source] for at, run in board.cells.items()},
        )
