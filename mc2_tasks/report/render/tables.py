"""The tables that answer the question: rankings, scores, and what a hard split costs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mc2_tasks.core.spec import GIVEN, ZERO_SHOT
from mc2_tasks.report.analysis.estimates import Estimate
from mc2_tasks.report.analysis.findings import Cell, Findings
from mc2_tasks.report.analysis.gaps import Cost, Gap
from mc2_tasks.report.analysis.levels import Reach
from mc2_tasks.report.analysis.ranking import Ranking
from mc2_tasks.report.analysis.verdict import answer, judge
from mc2_tasks.report.render.detail_tables import breakdowns, comparisons, general_tables
from mc2_tasks.report.render.table import Figure, Table
from mc2_tasks.report.statistics.intervals import show_p
from mc2_tasks.results.metrics import EDIT_SIMILARITY, WELL_FORMED, Metric
from mc2_tasks.selection.methods import METHODS

_WITHOUT_A_METHOD = {GIVEN: "those that each item brings with it", ZERO_SHOT: "none"}
CONTROL_NOTE = (
    "The control has the same test items, and a training set of the same size that shows many of "
    "their new combinations."
)


def main_tables(findings: Findings, only: str | None) -> list[Table]:
    """Make a report's default tables. `only` names a metric to use in place of the headline."""
    leading = findings.leading_rankings()
    # Seeds are pooled only in a ranking, so one model with one setting gets one too.
    rankings = list(map(ranking_table, leading or findings.rankings))
    shown = {f.cells[0] for table in rankings for f in table.figures.values() if not f.cells[1:]}
    scores = [score_table(findings, metric) for metric in findings.headlines(only)]
    made = (
        *(replace(table, verdict=()) for table in rankings),
        _reach_table(findings.reaches),
        *(t for t in scores if not shown.issuperset(f.cells[0] for f in t.figures.values())),
        *gap_tables(findings.costs, findings.gaps),
        usage_table(findings.cells),
    )
    first, *rest = (table for table in made if table.rows)
    terms = [*([rule(leading)] if leading else []), *_settings_in_words(findings.cells)]
    return [replace(first, verdict=answer(findings), notes=[*first.notes, *terms]), *rest]


def rule(rankings: Sequence[Ranking]) -> str:
    """Say what p and a rank mean."""
    allowance = ", raised for the number of pairs (Holm)" * any(r.leads[1:] for r in rankings)
    return (
        f"p is the chance of so large a gap between equals on the same items{allowance}. A gap is "
        "significant if p < 0.05, even where the intervals overlap. Rank 1 means that no other is "
        "significantly better."
    )


def _settings_in_words(cells: Sequence[Cell]) -> Iterator[str]:
    about = {name: method.about for name, method in METHODS.items()} | _WITHOUT_A_METHOD
    methods = [name for name in dict.fromkeys(cell.method for cell in cells) if name in about]
    meanings = "".join(f" {name}: {about[name]}." for name in methods)
    k = " k is their number." * any(cell.k for cell in cells)
    yield f"A setting is a way to choose a prompt's examples.{k}{meanings}"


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
    scored = [(cell, s) for cell in findings.cells if (s := cell.score(metric))]
    splits = sorted({cell.split for cell, _ in scored}, key=findings.splits.index)
    names = dict.fromkeys((cell.model, cell.setting) for cell, _ in scored)
    rows = {name: row for row, name in enumerate(names)}
    figures = {
        (rows[cell.model, cell.setting], 2 + splits.index(cell.split)): Figure(
            score.value, score.low, score.high, False, [cell.name]
        )
        for cell, score in scored
    }
    lines = [[*name, *["-"] * len(splits)] for name in names]
    title = f"Each run by itself. {metric.heading} (95% interval)"
    return _filled(Table(title, ["model", "setting", *splits], lines, 2), figures, metric)


def ranking_table(ranking: Ranking) -> Table:
    """Tabulate a ranking, with the score that it ranks by in the first column of figures."""
    metric, standings = ranking.metric, ranking.standings
    columns = list(dict.fromkeys([ranking.ranked_by, *ranking.columns]))
    notes = [f"Not ranked: {name} ({why})." for name, why in ranking.left_out.items()]
    if [ranking.ranked_by] != ranking.counted:
        counted = ", ".join(map(ranking.short, ranking.counted))
        notes.insert(0, f"Ranks are by {ranking.ranked_by}, the mean of {counted}.")
    if ranking.averaged:
        notes.insert(0, f"Each score is the mean over {', '.join(ranking.averaged)}.")
    extra = _prompt_sizes(ranking) if ranking.model else {}
    notes += [f"The {unit} are those of an average prompt." for unit in extra]
    seeds = [_seeds(list(standing.scores.values()), metric) for standing in standings]
    if any(seeds):
        extra["seeds"] = seeds
    figures = {
        (row, 2 + (len(extra) if at else 0) + at): Figure(
            score.value, score.low, score.high, False, standing.runs_by_score[name]
        )
        for row, standing in enumerate(standings)
        for at, name in enumerate(columns)
        if (score := standing.scores.get(name))
    }
    lines = [
        [str(standing.rank or "-"), standing.name, "-", *(own[row] for own in extra.values())]
        + ["-"] * (len(columns) - 1)
        for row, standing in enumerate(standings)
    ]
    headings = list(map(ranking.short, columns))
    table = Table(
        f"{ranking.subject}. {metric.heading} (95% interval)",
        ["rank", ranking.entrant, headings[0], *extra, *headings[1:]],
        lines,
        labels=2,
        notes=notes,
        verdict=[judge(ranking).sentences],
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
            reach.family,
            reach.model,
            reach.setting,
            reach.metric.name,
            " ".join(map(str, reach.levels_run)),
            str(reach.level or "none"),
        ]
        for reach in reaches
    ]
    title = "The highest level with half of the items right"
    return Table(title, ["tasks", "model", "setting", "right by", "levels run", "level"], lines, 4)


def gap_tables(costs: Sequence[Cost], gaps: Sequence[Gap]) -> list[Table]:
    """Tabulate what hard splits cost, with one table of each kind for each metric."""
    tables = []
    for metric in dict.fromkeys(cost.metric for cost in costs):
        lines = [
            [*_gap_line(c, c.on_control), show_p(c.p_value)] for c in costs if c.metric == metric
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
