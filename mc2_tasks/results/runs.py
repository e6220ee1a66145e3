"""One run, as the report knows it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.spec import RunSpec, is_chat_api
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.data.benchmarks.benchmark import Benchmark
from mc2_tasks.results.completions import Usage
from mc2_tasks.results.logs import Log
from mc2_tasks.results.metrics import Metric
from mc2_tasks.tasks.notices import MANY


@dataclass(frozen=True)
class Dropped:
    """Why `mc2 compare` ended a run early."""

    reason: str
    planned: str  # the fingerprint of the items that the other settings got


@dataclass(frozen=True)
class Run:
    """One task's part of one call of lm_eval, under one filter."""

    source: Path
    date: float
    spec: RunSpec
    variant: Mapping[str, str]  # see `settings.variant`
    scores: Mapping[Metric, float]  # the headline comes first
    standard_errors: Mapping[Metric, float]
    distinct_items: int  # of `items`, which counts every row
    effective_items: float  # how many independent items its mean is worth
    unfinished: float = 0  # the share of replies that ran out of room before their answer
    failed: int = 0  # requests to a batch API that got no reply
    refused: int = 0  # by a content filter, or by the model
    usage: Usage | None = None  # of all its requests, which only our own backend records
    filter: str | None = None  # None unless the task has several
    log: Log | None = None
    is_rescored: bool = False
    data: str | None = None  # the name of a folder from `mc2 split`, such as `mtop/compound`
    rows: str | None = None  # the fingerprint of the rows that were split, if it is known
    prompt_tokens: float | None = None  # the mean, which only `mc2 compare` records
    dropped: Dropped | None = None
    harness: str = ""  # what made the run, such as `lm-eval 0.4.13`

    @property
    def model(self) -> str:
        return self.spec.model.name

    @property
    def items(self) -> int:
        return int(self.spec.signed["items"].partition("@")[0])

    def metric(self, name: str | None) -> Metric | None:
        """Find the metric of this name if the run has it. Given None, its headline."""
        return next((metric for metric in self.scores if name in (None, metric.name)), None)

    @property
    def flaw(self) -> str | None:
        """Why its score says too little of the model for a rank or a pass, if it does."""
        if self.dropped:
            return self.dropped.reason
        if self.failed:
            return f"{self.failed} of its requests failed or have no reply"
        if self.refused >= MANY * self.items:
            return f"the service refused {self.refused} of its requests"
        if self.unfinished >= MANY:
            return f"{self.unfinished:.0%} of its replies were cut off or end inside thinking"
        return None

    @property
    def may_hide_thinking(self) -> bool:
        model = self.spec.model
        is_opaque = is_chat_api(model.backend) or model.backend == "mc2-score"
        return (is_opaque and not self.usage) or "think_end_token" in model.arguments

    @property
    def method(self) -> str:
        return self.spec.selection.method

    @property
    def split(self) -> str:
        return self.data or self.spec.test.split

    @property
    def benchmark(self) -> Benchmark | None:
        """None for a user's own data or task."""
        split = all_splits().get(self.split) if self.spec.test.scorer else None
        return split.benchmark if split else None

    @property
    def is_confidential(self) -> bool:
        """Whether its items must stay off the web: SLOG's, or those of a private seed."""
        is_private = self.spec.signed.get("fresh_seed", "0") != "0"
        return is_private or bool(self.benchmark and self.benchmark.caution)

    @property
    def pool(self) -> str | None:
        return self._pool_named("pool")

    @property
    def train(self) -> str | None:
        """The pool before any augmentation."""
        return self._pool_named("train") or self.pool

    def _pool_named(self, field: str) -> str | None:
        """Name a pool, with the rules under which it gave other prompts than it would without."""
        how = self.spec.signed
        rules = [name for name in ("twins", "unspaced") if name in how]
        return "+".join([how[field], *rules]) if field in how else None

    def require_agreement(self, metric: Metric, log: Path, values: Sequence[float]) -> None:
        """Refuse a sample log whose scores do not average to this run's."""
        mean, score = sum(values) / len(values), self.scores[metric]
        if len(values) != self.items or not math.isclose(mean, score, abs_tol=1e-6):
            raise UserError(
                f"{log} gives {metric.name} {mean:.4g} on {len(values)} items, but its results "
                f"file says {score:.4g} on {self.items}."
            )
