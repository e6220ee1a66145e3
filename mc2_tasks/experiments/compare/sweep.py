"""A comparison before any model runs: its trials, what they will cost and what they cover."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from mc2_tasks.data.benchmarks import TIERS
from mc2_tasks.experiments.compare.datasets import Dataset
from mc2_tasks.experiments.compare.grid import Grid, Setting, Trial
from mc2_tasks.report.render.table import Table
from mc2_tasks.results.completions import forecast_of_price
from mc2_tasks.tasks.coverage import measure


@dataclass(frozen=True)
class Sweep:
    """Every setting on every data set."""

    grid: Grid
    settings: Sequence[Setting]
    by_part: Mapping[str, Sequence[Trial]]
    to_test: Sequence[Dataset]  # with the settings that win on their development sets
    controls: Sequence[Dataset]  # of compound splits, for those settings too
    is_exhaustive: bool  # and does not drop settings that have lost

    @classmethod
    def of(
        cls,
        grid: Grid,
        settings: Sequence[Setting],
        datasets: Sequence[Dataset],
        *,
        is_exhaustive: bool,
    ) -> "Sweep":
        """Select for the development sets, or for the part that the options name."""
        named, by_part = grid.options.get("part"), dict[str, list[Dataset]]()
        ranked = [dataset for dataset in datasets if not dataset.is_control] or datasets
        for dataset in ranked:
            # Fresh languages have one setting, so there is nothing to choose.
            part = named or ("test" if dataset.split in TIERS else "dev")
            by_part.setdefault(part, []).append(dataset)
        trials = {part: list(grid.trials(settings, some, part)) for part, some in by_part.items()}
        controls = [dataset for dataset in datasets if dataset not in ranked and named != "dev"]
        to_test = [] if named else by_part.get("dev", [])
        return cls(grid, settings, trials, to_test, controls, is_exhaustive)

    @property
    def trials(self) -> list[Trial]:
        return [trial for trials in self.by_part.values() for trial in trials]

    def costs(self, hosted: str | None = None) -> Iterator[str]:
        """Say how many requests and tokens a model will be sent, and what a `hosted` one costs."""
        from mc2_tasks.experiments.compare.rounds import sizes_below  # it imports SciPy

        grid = self.grid
        for part, trials in self.by_part.items():
            requests, tokens = _distinct_requests(trials)
            runs = f"{len(trials)} runs" if len(trials) > 1 else "1 run"
            counted = f", with {tokens:,} prompt tokens by {grid.tokenizer}" if grid.counter else ""
            may_drop = self.settings[1:] and sizes_below(max(len(t.items) for t in trials))
            fewer = " Settings that lose early will save some." * bool(
                may_drop and not self.is_exhaustive
            )
            yield f"On the {part} items: {runs} and {requests:,} requests{counted}.{fewer}"
            if hosted and grid.counter:
                golds = [p.item.example.target for trial in trials for p in trial.prompted]
                answers = round(requests * fmean(map(grid.counter.count, golds)))
                room = requests * max(trial.plan.source.room(chat=True) for trial in trials)
                yield forecast_of_price(hosted, requests, tokens, answers, room)
        if self.to_test or self.controls:
            most = sum(sorted(map(self._test_requests, self.settings))[-2:])
            longest = max(trial.mean_tokens or 0 for trial in self.trials)
            counted = f" and about {most * longest:,.0f} tokens" if grid.counter else ""
            amount = f"up to {most:,} requests{counted}"
            where = "the test items" if self.to_test else "the control"
            yield f"Then the best and the cheapest on {where}: {amount}."

    def coverage(self) -> Table:
        """Tabulate what each setting's demonstrations show, which needs no model."""
        rows = []
        for setting in (setting for setting in self.settings if not setting.is_zero_shot):
            own = [trial for trial in self.trials if trial.setting is setting]
            found = [measure(trial.prompted, trial.plan.source.data.rule) for trial in own]
            shares = [
                fmean(getattr(coverage, name) for coverage in found)
                for name in ("gold_pairs", "gold_tokens", "primitives")
            ]
            tokens = (
                f"{fmean(trial.mean_tokens or 0 for trial in own):.0f}" if own[0].tokens else "-"
            )
            rows.append([setting.name, *(f"{share:.3f}" for share in shares), tokens])
        note = (
            "The shares of the gold's pairs of tokens, of its tokens and of the input's primitives "
            "that the demonstrations show. Coverage is not accuracy: --model measures that."
        )
        header = ["setting", "gold pairs", "gold tokens", "primitives", "tokens"]
        return Table(
            "", header, sorted(rows, key=lambda row: row[1], reverse=True), 1, notes=[note]
        )

    def _test_requests(self, setting: Setting) -> int:
        datasets = (*self.to_test, *self.controls)
        plans = (plan for data in datasets for plan in self.grid.plans(setting, data, "test"))
        return sum(len(plan.items[: self.grid.limit]) for plan in plans)


def _distinct_requests(trials: Sequence[Trial]) -> tuple[int, int]:
    """Count the requests that these trials need, and their prompts' tokens. None is sent twice."""
    tokens = {}
    for trial in trials:
        is_likelihood = trial.plan.spec.test.mode == "likelihood"
        counts = trial.tokens or [0] * len(trial.prompted)
        for prompted, count in zip(trial.prompted, counts, strict=True):
            tokens[prompted.prompt, prompted.item.example.target if is_likelihood else None] = count
    return len(tokens), sum(tokens.values())
