"""The tables that answer the question: rankings, scores, and what a hard split costs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from mc2_tasks.report.analysis.estimates import Estimate
from mc2_tasks.report.analysis.findings import Cell, Findings
from mc2_tasks.report.analysis.gaps import Cost, Gap
from mc2_tasks.report.analysis.levels import Reach
from mc2_tasks.report.analysis.ranking import Ranking
from mc2_tasks.report.analysis.verdict import RULE, judge, pooled_seeds
from mc2_tasks.report.render.detail_tables import breakdowns, comparisons, general_tables
from mc2_tasks.report.render.table import Figure, Table
from mc2_tasks.results.metrics import EDIT_SIMILARITY, WELL_FORMED, Metric

CONTROL_NOTE = (
    "The control has the same test items, and a training set of the same size that shows many of "
    "their new combinations."
)


def main_tables(findings: Findings, only: str | None) -> list[Table]:
    """Make a report's default tables. `only` names a metric to use in place of the headline."""
    rankings = list(map(ranking_table, findings.leading_rankings()))
    scores = [score_table(findings, metric) for metric in findings.headlines(only)]
    if rankings:
        rankings[0] = replace(rankings[0], notes=[*rankings[0].notes, RULE])
    scores[0] = replace(scores[0], verdict=list(pooled_seeds(findings)))
    made = (
        *rankings,
        _reach_table(findings.reaches),
        *scores,
        *gap_tables(findings.costs, findings.gaps),
        usage_table(findings.cells),
    )
    return [table for table in made if table.rows]


def usage_table(cells: Sequence[Cell]) -> Table:
    """Tabulate the tokens and the list price of each run that recorded them."""
    rows = []
    for cell in cells:
        if cell.usage:
            *tokens, price = vars(cell.usage).values()
            figures = ["unknown" if count is None else f"{count:,}" for count in tokens]
            dollars = "unknown" if price is None else f"{price:,.{2 if price >= 1 else 4}f}"
            rows.append([cell.model, cell.setting, cell.split, *figures, dollars])
    header = ["model", "setting", "split", "input", "cached", "output", "thinking", "price, US$"]
    return Table("Tokens and list price of each run", header, rows, 3)


def further_tables(findings: Findings, only: str | None) -> list[Table]:
    """Make the tables that `--all` adds, on the chosen metric or else on every metric."""
    headlines, leading = findings.headlines(only), findings.leading_rankings()
    rankings = (*findings.rankings, *findings.setting_rankings)
    tested = headlines if only else [metric for metric in findings.metrics if metric != WELL_FORMED]
    made = [
        *(
            ranking_table(ranking)
            for ranking in rankings
            if ranking not in leading and len(ranking.standings) > 1
        ),
        *(score_table(findings, m) for m in tested if m not in (*headlines, EDIT_SIMILARITY)),
        *(comparisons(findings, metric) for metric in tested),
        *(table for metric in headlines for table in breakdowns(findings, metric)),
    ]
    return [table for table in made if table.rows]


def all_tables(findings: Findings, only: str | None) -> list[Table]:
    return [
        *main_tables(findings, only),
        *further_tables(findings, only),
        *general_tables(findings),
    ]


def score_table(findings: Findings, metric: Metric) -> Table:
    """One metric, by model and setting against split."""
    scored = [(at, cell, s) for at, cell in enumerate(findings.cells) if (s := cell.score(metric))]
    splits = sorted({cell.split for _, cell, _ in scored}, key=findings.splits.index)
    names = dict.fromkeys((cell.model, cell.setting) for _, cell, _ in scored)
    rows = {name: row for row, name in enumerate(names)}
    figures = {
        (rows[cell.model, cell.setting], 2 + splits.index(cell.split)): Figure(
            score.value, score.low, score.high, False, at
        )
        for at, cell, score in scored
    }
    lines = [[*name, *["-"] * len(splits)] for name in names]
    title = f"{metric.heading} (95% interval)"
    return _filled(Table(title, ["model", "setting", *splits], lines, 2), figures, metric)


def ranking_table(ranking: Ranking) -> Table:
    """Tabulate a ranking, with the score that it ranks by in the first column of figures."""
    metric, standings = ranking.metric, ranking.standings
    columns = list(dict.fromkeys([ranking.ranked_by, *ranking.columns]))
    notes = [f"Not ranked: {name} ({why})." for name, why in ranking.left_out.items()]
    if [ranking.ranked_by] != ranking.counted:
        notes.insert(0, f"{ranking.ranked_by} is the mean of {', '.join(ranking.counted)}.")
    if ranking.averaged:
        notes.insert(0, f"Each score is the mean over {', '.join(ranking.averaged)}.")
    extra = _prompt_sizes(ranking) if ranking.model else {}
    seeds = [_seeds(list(standing.scores.values()), metric) for standing in standings]
    if any(seeds):
        extra["seeds"] = seeds
    figures = {
        (row, 2 + (len(extra) if at else 0) + at): Figure(score.value, score.low, score.high, False)
        for row, standing in enumerate(standings)
        for at, name in enumerate(columns)
        if (score := standing.scores.get(name))
    }
    lines = [
        [str(standing.rank or "-"), standing.name, "-", *(own[row] for own in extra.values())]
        + ["-"] * (len(columns) - 1)
        for row, standing in enumerate(standings)
    ]
    table = Table(
        f"{ranking.subject}, ranked on {ranking.ranked_by}. {metric.heading} (95% interval)",
        ["rank", ranking.entrant, columns[0], *extra, *columns[1:]],
        lines,
        labels=2,
        notes=notes,
        verdict=judge(ranking).sentences,
    )
    return _filled(table, figures, metric)


def _prompt_sizes(ranking: Ranking) -> dict[str, list[str]]:
    unit, sizes = ranking.prompt_sizes()
    texts = ["-" if size is None else f"{size:.0f}" for size in sizes.values()]
    return {unit: texts} if any(sizes.values()) else {}


def _seeds(scores: Sequence[Estimate], metric: Metric) -> str:
    """Their number, and their largest standard deviation on any split."""
    widest = max(scores, key=lambda score: (score.seeds > 1, score.spread or 0))
    return f"{widest.seeds}, sd {metric.show(widest.spread)}" if widest.seeds > 1 else ""


def _filled(table: Table, figures: Mapping[tuple[int, int], Figure], metric: Metric) -> Table:
    """Write these scores into the table, and mark the best of each column."""
    rows, sign = [list(row) for row in table.rows], 1 if metric.higher_is_better else -1
    best: dict[int, float] = {}
    for (row, column), figure in figures.items():
        rows[row][column] = metric.show_interval(figure.value, figure.low, figure.high)
        best[column] = max(best.get(column, sign * figure.value), sign * figure.value)
    marked = {
        place: figure._replace(is_best=len(rows) > 1 and sign * figure.value == best[place[1]])
        for place, figure in figures.items()
    }
    return replace(table, rows=rows, figures=marked)


def _reach_table(reaches: Sequence[Reach]) -> Table:
    lines = [
        [
            reach.model,
            reach.setting,
            reach.metric.name,
            " ".join(map(str, reach.levels_run)),
            str(reach.level or "none"),
        ]
        for reach in reaches
    ]
    title = "Fresh languages: the highest level with half of the items right"
    return Table(title, ["model", "setting", "right by", "levels run", "level"], lines, 3)


def gap_tables(costs: Sequence[Cost], gaps: Sequence[Gap]) -> list[Table]:
    """Tabulate what hard splits cost, with one table of each kind for each metric."""
    tables = []
    for metric in dict.fromkeys(cost.metric for cost in costs):
        lines = [
            [*_gap_line(c, c.on_control), f"{c.p_value:.2g}"] for c in costs if c.metric == metric
        ]
        title = f"What new combinations cost. {metric.heading} (95% interval)"
        header = ["model", "setting", "split", "control", "this split", "gap", "p"]
        tables.append(Table(title, header, lines, 3, notes=[CONTROL_NOTE]))
    for metric in dict.fromkeys(gap.metric for gap in gaps):
        own = sorted((gap for gap in gaps if gap.metric == metric), key=lambda gap: gap.split)
        title = f"Against the random split of the same rows. {metric.heading} (95% interval)"
        header = ["model", "setting", "split", "random", "this split", "gap"]
        tables.append(Table(title, header, [_gap_line(gap, gap.on_random) for gap in own], 3))
    return tables


def _gap_line(gap: Gap | Cost, baseline: float) -> list[str]:
    figures = map(gap.metric.show, (baseline, gap.on_split))
    difference = gap.metric.show_difference(gap.difference, gap.low, gap.high)
    return [gap.model, gap.setting, gap.split, *figures, difference]
