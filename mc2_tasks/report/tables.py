"""The report's tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mc2_tasks.benchmarks import all_splits
from mc2_tasks.core.signature import Signature
from mc2_tasks.report.findings import Cell, Findings
from mc2_tasks.report.metrics import EDIT_SIMILARITY, EXACT_MATCH, KNOWN, WELL_FORMED, Metric
from mc2_tasks.report.ranking import Estimate, Ranking

Line = Sequence[str]


@dataclass(frozen=True)
class Table:
    """Text in rows and columns, ready for any format."""

    title: str
    header: Line
    rows: Sequence[Line]
    labels: int  # how many columns on the left hold names and not figures
    metric: str | None = None  # that of a table of scores
    # For a row and column of a table of scores, the cell's place in `Findings.cells`.
    cells: Mapping[tuple[int, int], int] = field(default_factory=dict)
    notes: Sequence[str] = ()


def tables(findings: Findings, only: str | None = None) -> list[Table]:
    """The tables that are not empty. `only` names the one metric to score and compare on."""
    tested = [m for m in findings.metrics if (m.name == only if only else m != WELL_FORMED)]
    made = [
        *(score_table(findings, metric) for metric in tested if only or metric != EDIT_SIMILARITY),
        *map(_ranking, findings.rankings),
        _details(findings),
        *(_comparisons(findings, metric) for metric in tested),
        _relabelled(findings),
        _gold_shown(findings),
        *_breakdowns(findings),
    ]
    return [table for table in made if table.rows]


def _number(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def _place(cell: Cell) -> list[str]:
    return [cell.model, cell.setting, cell.split]


def _by_split(findings: Findings) -> list[Cell]:
    return sorted(findings.cells, key=lambda cell: findings.splits.index(cell.split))


def score_table(findings: Findings, metric: Metric) -> Table:
    """One metric, by model and setting against split."""
    scored = [(at, cell, s) for at, cell in enumerate(findings.cells) if (s := cell.score(metric))]
    splits = sorted({cell.split for _, cell, _ in scored}, key=findings.splits.index)
    rows = {
        row: n for n, row in enumerate(dict.fromkeys((c.model, c.setting) for _, c, _ in scored))
    }
    lines, cells = [[*row, *["-"] * len(splits)] for row in rows], {}
    for at, cell, score in scored:
        row, column = rows[cell.model, cell.setting], 2 + splits.index(cell.split)
        lines[row][column] = metric.show_interval(score.value, score.low, score.high)
        cells[row, column] = at
    header = ["model", "setting", *splits]
    return Table(f"{metric.heading} (95% interval)", header, lines, 2, metric.name, cells)


def _ranking(ranking: Ranking) -> Table:
    metric = ranking.metric

    def show(one: Estimate | None) -> str:
        if one is None:
            return "-"
        seeds = f", sd {metric.show(one.spread)} over {one.seeds} seeds" if one.seeds > 1 else ""
        return metric.show_interval(one.value, one.low, one.high) + seeds

    lines = [
        [str(one.rank or "-"), one.model, *(show(one.scores.get(name)) for name in ranking.columns)]
        for one in ranking.standings
    ]
    title = f"Models with {ranking.setting}, ranked on {ranking.ranked_by}. {metric.heading}"
    notes = [f"Not ranked: {name} ({why})." for name, why in ranking.left_out.items()]
    if [ranking.ranked_by] != ranking.counted:
        notes.insert(0, f"{ranking.ranked_by} is the mean of {', '.join(ranking.counted)}.")
    return Table(title, ["rank", "model", *ranking.columns], lines, 2, notes=notes)


def _details(findings: Findings) -> Table:
    has_replies = any(cell.no_answer is not None for cell in findings.cells)
    header = ["model", "setting", "split", "items", *(m.title.lower() for m in findings.metrics)]
    header += [
        *(["thought", "cut off", "no answer"] if has_replies else []),
        "shots",
        "prompt chars",
    ]
    lines = [
        [
            *_place(cell),
            str(cell.items),
            *(m.show(s.value if (s := cell.score(m)) else None) for m in findings.metrics),
            *map(
                EXACT_MATCH.show,
                [cell.thought, cell.cut_off, cell.no_answer] if has_replies else [],
            ),
            _number(cell.shots, 1),
            _number(cell.prompt_characters, 0),
        ]
        for cell in _by_split(findings)
    ]
    return Table("Accuracy and prompt size", header, lines, 3)


def _comparisons(findings: Findings, metric: Metric) -> Table:
    unit = "points" if metric.is_share else "difference"
    header = ["model", "setting", "split", "against", unit, "wins", "losses", "p"]
    lines = [
        [
            *_place(cell),
            versus.setting,
            metric.show(versus.difference, "+"),
            *map(str, (versus.wins, versus.losses)),
            f"{versus.p_value:.2g}",
        ]
        for cell in _by_split(findings)
        if (score := cell.score(metric))
        for versus in score.against
    ]
    return Table(f"{metric.title}, paired on the same items (p uncorrected)", header, lines, 4)


def _relabelled(findings: Findings) -> Table:
    header = ["model", "setting", "split", "metric", "plain", "relabelled", "drop", "p"]
    header += ["taught items", "plain on them", "relabelled on them"]
    lines, show = [], EXACT_MATCH.show
    for cell in _by_split(findings):
        if found := cell.relabelled:
            plain = drop = p_value = plain_on_taught = "-"
            if one := found.against_plain:
                plain, plain_on_taught = show(one.plain), show(one.plain_on_taught)
                drop = f"{show(one.drop)} ({show(one.low)} to {show(one.high)})"
                p_value = f"{one.p_value:.2g}"
            scores = (plain, show(cell.metrics[found.metric].value), drop, p_value)
            taught = (f"{found.taught_items}/{cell.items}", plain_on_taught, show(found.on_taught))
            lines.append([*_place(cell), found.metric, *scores, *taught])
    return Table("Relabelled against plain, % (95% interval)", header, lines, 4)


def _gold_shown(findings: Findings) -> Table:
    lines = []
    for cell in _by_split(findings):
        name, score = next(iter(cell.metrics.items()))
        # In a classification task nearly every item's label is shown, and that is no leak.
        if cell.gold_shown and name in KNOWN:
            scores = map(KNOWN[name].show, (score.value, cell.on_the_rest))
            lines.append([*_place(cell), name, f"{cell.gold_shown}/{cell.items}", *scores])
    header = ["model", "setting", "split", "metric", "gold shown", "all items", "the others"]
    return Table("Items whose gold is the target of a demonstration", header, lines, 4)


def _breakdowns(findings: Findings) -> list[Table]:
    by_title = defaultdict(list)
    for cell in findings.cells:
        if cell.breakdown:
            split = Signature.from_json(cell.signature).tested["split"]
            by_title[all_splits()[split].benchmark.title].append(cell)
    return [_breakdown(title, cells) for title, cells in by_title.items()]


def _breakdown(title: str, cells: Sequence[Cell]) -> Table:
    # A column is named by its setting, and by its model and split where those vary.
    varies = [len({_place(cell)[at] for cell in cells}) > 1 or at == 1 for at in range(3)]
    names = [", ".join(p for p, v in zip(_place(cell), varies, strict=True) if v) for cell in cells]
    lines = [
        [parts[0].category, parts[0].case or "all", *(f"{p.right}/{p.items}" for p in parts)]
        for parts in zip(*(cell.breakdown for cell in cells), strict=True)
    ]
    return Table(
        f"{title} by category and case, right/items", ["category", "case", *names], lines, 2
    )
