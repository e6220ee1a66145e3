"""The tables of `mc2 report --all`: every metric, paired tests and breakdowns."""

from collections import defaultdict
from collections.abc import Sequence

from mc2_tasks.report.analysis.breakdowns import Part
from mc2_tasks.report.analysis.findings import Cell, Findings
from mc2_tasks.report.render.table import Table
from mc2_tasks.report.statistics.intervals import show_p
from mc2_tasks.results.metrics import EXACT_MATCH, KNOWN, Metric

COMPOUNDS_SHOWN = 5


def general_tables(findings: Findings) -> list[Table]:
    """Those that do not depend on the chosen metric."""
    made = (_details(findings), _relabelled(findings), _gold_shown(findings))
    return [table for table in made if table.rows]


def _number(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def _place(cell: Cell) -> list[str]:
    return [cell.model, cell.setting, cell.split]


def _by_split(findings: Findings) -> list[Cell]:
    return sorted(findings.cells, key=lambda cell: findings.splits.index(cell.split))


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


def comparisons(findings: Findings, metric: Metric) -> Table:
    """Tabulate the paired tests. Pairs differ in method or in k, so that the cause is known."""
    cells = {tuple(_place(cell)): cell for cell in findings.cells}

    def is_fair(cell: Cell, setting: str) -> bool:
        rival = cells[cell.model, setting, cell.split]
        return cell.method == rival.method or cell.k == rival.k

    unit = "points" if metric.is_share else "difference"
    header = ["model", "setting", "split", "against", unit, "wins", "losses", "p"]
    lines = [
        [
            *_place(cell),
            versus.setting,
            metric.show(versus.difference, "+"),
            *map(str, (versus.wins, versus.losses)),
            show_p(versus.p_value),
        ]
        for cell in _by_split(findings)
        if (score := cell.score(metric))
        for versus in score.against
        if is_fair(cell, versus.setting)
    ]
    return Table(
        f"{metric.title}, paired on the same items. Each p is for its own pair alone",
        header,
        lines,
        4,
    )


def _relabelled(findings: Findings) -> Table:
    header = ["model", "setting", "split", "metric", "plain", "relabelled", "drop", "p"]
    header += ["taught items", "plain on them", "relabelled on them"]
    lines, show = [], EXACT_MATCH.show
    for cell in _by_split(findings):
        if found := cell.relabelled:
            plain = drop = p_value = plain_on_taught = "-"
            if pair := found.against_plain:
                plain, plain_on_taught = show(pair.plain), show(pair.plain_on_taught)
                drop = f"{show(pair.drop)} ({show(pair.low)} to {show(pair.high)})"
                p_value = show_p(pair.p_value)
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


def breakdowns(findings: Findings, metric: Metric) -> list[Table]:
    """By each benchmark's own cases, and by compounds."""
    cells = [cell for cell in _by_split(findings) if cell.score(metric)]
    by_title = defaultdict(list)
    for cell in cells:
        if cell.breakdown:
            by_title[str(cell.benchmark)].append(cell)
    by_case = [_by_case(title, own, metric) for title, own in by_title.items()]
    return [*by_case, _by_novelty(cells, metric), _failing_compounds(cells, metric)]


def _show(part: Part, metric: Metric) -> str:
    return f"{metric.show(part.scores.get(metric.name))} ({part.items})" if part.items else "-"


def _by_case(title: str, cells: Sequence[Cell], metric: Metric) -> Table:
    # A column is named by its setting, and by its model and split where those vary.
    varies = [len({_place(cell)[at] for cell in cells}) > 1 or at == 1 for at in range(3)]
    names = [", ".join(p for p, v in zip(_place(cell), varies, strict=True) if v) for cell in cells]
    lines = [
        [parts[0].category, parts[0].case or "all", *(_show(part, metric) for part in parts)]
        for parts in zip(*(cell.breakdown for cell in cells), strict=True)
        if any(part.items for part in parts)
    ]
    title = f"{title} by category and case. {metric.heading} (items)"
    return Table(title, ["category", "case", *names], lines, 2)


def _by_novelty(cells: Sequence[Cell], metric: Metric) -> Table:
    lines = [
        [*_place(cell), *(_show(part, metric) for part in cell.by_compound[:2])]
        for cell in cells
        if cell.by_compound
    ]
    title = f"By whether the gold has a compound that training lacks. {metric.heading} (items)"
    return Table(title, ["model", "setting", "split", "all seen", "one unseen"], lines, 3)


def _failing_compounds(cells: Sequence[Cell], metric: Metric) -> Table:
    lines = [
        [*_place(cell), str(part.case), str(part.items - part.right), _show(part, metric)]
        for cell in cells
        for part in cell.by_compound[2:][:COMPOUNDS_SHOWN]
    ]
    title = f"The unseen compounds with most wrong items. {metric.heading} (items)"
    return Table(title, ["model", "setting", "split", "compound", "wrong", "score"], lines, 4)
