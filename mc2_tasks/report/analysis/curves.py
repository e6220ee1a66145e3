"""Scores against a number: k, tokens, price, a level, or the step or size in a model's name."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.files import read_json_lines
from mc2_tasks.core.hub import DEFAULT_TOKENIZER
from mc2_tasks.core.roles import Role
from mc2_tasks.prompts.tokens import TokenCounter
from mc2_tasks.report.analysis.board import Board, Column, Row, number_in, split_setting
from mc2_tasks.report.analysis.estimates import Estimate, estimate
from mc2_tasks.report.analysis.levels import family_of, kind_of, level_of
from mc2_tasks.results.logs import prompt_of
from mc2_tasks.results.metrics import Metric
from mc2_tasks.results.runs import Run

AXES = {
    "k": "demonstrations",
    "tokens": "prompt tokens",
    "cost": "US$ for 1,000 items",
    "thinking": "thinking tokens for an item",
    "step": "training step",
    "size": "parameters",
    "level": "level",
}
_IN_A_NAME = {
    "step": re.compile(r"(?:steps?|checkpoint|ckpt|iter)[-_= ]?(\d+)", re.IGNORECASE),
    "size": re.compile(r"(?<![^\W_])(?<!\.)(\d+(?:\.\d+)?[mb])(?![^\W_])", re.IGNORECASE),
}
_NEEDS = {
    "k": "the option k",
    "level": "a task of mc2_fresh or mc2_chains",
    "tokens": "a sample log",
    "cost": "a known price, from --model api",
    "thinking": "a count of thinking tokens, from --model api",
    "step": "a number such as step2000 or checkpoint-500 in its model's name or revision",
    "size": "a size such as 360M or 1.7B in its model's name",
}
_OF_THE_USAGE: dict[str, Callable[[Run], float | None]] = {
    "cost": lambda run: _for_each_item(run, "price", 1000),
    "thinking": lambda run: _for_each_item(run, "thinking_tokens"),
}

Line = tuple[str, str]  # a model and a setting, less the number that varies along it


@dataclass(frozen=True)
class Curve:
    """For each panel and each line in it, the points from left to right."""

    name: str
    axis: str
    metric: Metric
    panels: dict[str, dict[Line, list[tuple[float, Estimate]]]]


def find_curve(board: Board, name: str, metric: Metric) -> Curve:
    """Make a curve with a panel for each split. It pools seeds, and skips runs with no number."""
    seeds: dict[tuple[str, Line, Row, Column], list[Run]] = defaultdict(list)
    numbers: dict[tuple[str, Line, Row, Column], list[float]] = defaultdict(list)
    measure = _token_count(board) if name == "tokens" else _OF_THE_USAGE.get(name)
    for row, column, run in board.filled():
        line, number = _place(name, row, board.setting(row, Role.SEED))
        number = measure(run) if measure else number
        panel = board.columns[column]
        if name == "level":
            panel, number = f"{family_of(column)} {kind_of(column)}".rstrip(), level_of(column)
        if number is not None and metric in run.scores:
            key = panel, line, row.without(Role.SEED), column
            seeds[key].append(run)
            numbers[key].append(number)
    curve = Curve(name, AXES[name], metric, {})
    for key in sorted(seeds, key=lambda key: fmean(numbers[key])):
        points = curve.panels.setdefault(key[0], {}).setdefault(key[1], [])
        points.append((fmean(numbers[key]), estimate([seeds[key]], metric)))
    return curve


def require_points(curves: list[Curve], name: str) -> None:
    if not any(curve.panels for curve in curves):
        raise UserError(f"--curve {name}: no run has {_NEEDS[name]}.")


def _place(name: str, row: Row, setting: str) -> tuple[Line, float | None]:
    """Find the line that a row lies on, and its number if the row itself tells."""
    if name not in _IN_A_NAME:
        along = ("k=", "thinking=", "reasoning_effort=") if name in _OF_THE_USAGE else "k="
        others = " ".join(word for word in split_setting(setting) if not word.startswith(along))
        k = dict(row.details).get("k")
        return (row.model, others), float(k) if k else None
    pattern, revision = _IN_A_NAME[name], dict(row.details).get("revision", "")
    found = pattern.search(revision) or pattern.search(row.model)
    # A setting's name leaves out a revision that all of its model's rows share.
    if revision and "revision=" not in setting:
        setting += f" revision={revision}"
    others = " ".join(word for word in split_setting(setting) if not pattern.search(word))
    model = pattern.sub(lambda match: match[0].replace(match[1], "*"), row.model)
    return (model, others), number_in(found[1]) if found else None


def _for_each_item(run: Run, name: str, items: int = 1) -> float | None:
    total: float | None = getattr(run.usage, name, None)
    return None if total is None else total * items / run.items


def _token_count(board: Board) -> Callable[[Run], float | None]:
    if all(run.prompt_tokens is not None for run in board.cells.values()):
        return lambda run: run.prompt_tokens
    warn_once(f"--curve tokens: the logged prompts are counted with {DEFAULT_TOKENIZER}")
    return lambda run: _mean_tokens(run.log.path) if run.log else None


@functools.cache
def _mean_tokens(log: Path) -> float:
    counter = TokenCounter(DEFAULT_TOKENIZER)
    return fmean(counter.count(prompt_of(record)) for _, record in read_json_lines(log))
