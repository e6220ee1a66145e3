"""What rankings come to, in words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mc2_tasks.report.analysis.findings import Findings
from mc2_tasks.report.analysis.ranking import Lead, Ranking, Standing
from mc2_tasks.report.statistics.intervals import ALPHA, show_p

EXCEPTIONS_SHOWN = 3
_TO_SETTLE = "To settle that would take"


@dataclass(frozen=True)
class Verdict:
    """A ranking's winner and, among settings, the cheapest that is shown to be nearly as good."""

    best: Standing
    recommended: Standing
    sentences: list[str]


def judge(ranking: Ranking) -> Verdict:
    """Name the entrant with the best score, and say whether its lead means anything."""
    best, ranked = ranking.standings[0], [entry for entry in ranking.standings if entry.rank]
    recommended, leads = best, _leads_of(ranking, best)
    if best.rank and len(ranked) > 1:
        advice = ""
        if ranking.model is not None:
            recommended, advice = _recommendation(ranking, best, leads)
        said = _on_the_best(ranking, best, leads, counts_items=_TO_SETTLE not in advice)
        first, *rest = filter(None, [*said, advice])
    elif best.rank and ranking.dropped:
        first = f"the best {ranking.entrant} is {best.name}."
        rest = [f"{_scoring(ranking, best, 'It')}. Each that was dropped had clearly lost."]
    else:
        reason, subject = (
            ranking.left_out.get(best.name),
            ranking.model and f"{ranking.model} with {best.name}",
        )
        doubt = f", but no test could be made: {reason}" if reason else ""
        scope = f"{ranking.scope}, " if ranking.scope and not subject else ""
        return Verdict(best, best, [f"{scope}{_scoring(ranking, best, subject)}{doubt}."])
    opening = f"{ranking.scope}, {first}" if ranking.scope else first[0].upper() + first[1:]
    return Verdict(best, recommended, [opening, *rest])


def answer(findings: Findings) -> list[list[str]]:
    """Write the report's first paragraphs: a verdict for each leading ranking, then exceptions."""
    paragraphs = [judge(ranking).sentences for ranking in findings.leading_rankings()]
    for overall in findings.overall_rankings:
        parts = findings.setting_rankings if overall.model else findings.rankings
        alike = [
            part for part in parts if (part.kind, part.metric) == (overall.kind, overall.metric)
        ]
        paragraphs.append(list(_exceptions(overall, alike)))
    return list(filter(None, paragraphs))


def _exceptions(overall: Ranking, parts: Sequence[Ranking]) -> Iterator[str]:
    """Name the models for which another setting scores higher than the best, or the reverse."""
    best, entrant, other = overall.standings[0], overall.entrant, overall.held
    found = [
        (lead, part)
        for part in parts
        for lead in part.leads
        if (lead.ahead, lead.behind) == (part.standings[0].name, best.name) and lead.gap
    ]
    if not best.rank:
        return
    if not found:
        tested = [
            part for part in parts if any(s.rank and s.name == best.name for s in part.standings)
        ]
        if len(tested) >= len(overall.averaged):
            yield f"No {entrant} scores higher than {best.name} with any one {other}."
        return
    found.sort(key=lambda pair: (pair[0].p_value, -pair[0].gap))
    count = f"{len(found)} {other}s" if found[1:] else f"one {other}"
    yield f"With {count}, another {entrant} scores higher than {best.name}."
    for lead, part in found[:EXCEPTIONS_SHOWN]:
        doubt = "is significant" if lead.p_value < ALPHA else "may be chance"
        yield f"With {part.fixed}, {lead.ahead} is ahead by {_gap(part, lead)}, which {doubt}."
    if found[EXCEPTIONS_SHOWN:]:
        yield f"The ranking for each {other} has the rest."


def _leads_of(ranking: Ranking, best: Standing) -> dict[str, Lead]:
    return {lead.behind: lead for lead in ranking.leads if lead.ahead == best.name}


def _on_the_best(
    ranking: Ranking, best: Standing, leads: Mapping[str, Lead], *, counts_items: bool
) -> Iterator[str]:
    others, kind = list(leads), ranking.entrant
    kind = f"ranked {kind}" if ranking.left_out else kind
    beaten = sum(lead.p_value < ALPHA for lead in leads.values())
    if all(lead.p_value >= ALPHA for lead in ranking.leads):
        widest = leads[others[-1]]
        yield f"no two {kind}s can be told apart on these items."
        if not widest.gap:
            yield f"{_scoring(ranking, best)}, and so has every other."
            return
        yield f"{_scoring(ranking, best)}, and leads {others[-1]} by {_gap(ranking, widest)}."
        if widest.items_needed and counts_items:
            yield f"To show a gap of that size would take {_items(ranking, widest.items_needed)}."
    elif beaten == len(others):
        yield f"the best {kind} is {best.name}."
        yield f"{_scoring(ranking, best, 'It')}, and its lead is significant."
        yield f"The next, {others[0]}, is behind by {_gap(ranking, leads[others[0]])}."
    else:
        close = next(name for name in others if leads[name].p_value >= ALPHA)
        yield f"the best {kind} is {best.name}, but not beyond doubt."
        yield (
            f"{_scoring(ranking, best, 'It')}, and is significantly better than {beaten} of the "
            f"other {len(others)}."
        )
        if leads[close].gap:
            yield f"Its lead over {close} may be chance: {_gap(ranking, leads[close])}."
        else:
            yield f"{close} has the same score."


def _recommendation(
    ranking: Ranking, best: Standing, leads: Mapping[str, Lead]
) -> tuple[Standing, str]:
    """Choose a cheaper setting over the best only if its gap is shown to be within the margin."""
    unit, found = ranking.prompt_sizes()
    sizes = {name: size or 0 for name, size in found.items()}
    cheaper = [s for s in ranking.standings if s.name in leads and sizes[s.name] < sizes[best.name]]
    if not cheaper:
        which = "ranked setting" if ranking.left_out else "setting"
        return best, f"Use {best.name}: no {which} has fewer prompt {unit}."
    bounds = {name: math.inf if x.bound is None else x.bound for name, x in leads.items()}
    margin = f"the margin of {ranking.metric.show_gap(ranking.margin)}"
    as_good = [entry for entry in cheaper if bounds[entry.name] <= ranking.margin]
    if as_good:
        chosen = min(as_good, key=lambda entry: sizes[entry.name])
        return chosen, (
            f"Use {chosen.name}, with {sizes[chosen.name]:.0f} prompt {unit} against "
            f"{sizes[best.name]:.0f}. With 95% confidence it is at most "
            f"{ranking.metric.show_gap(max(bounds[chosen.name], 0))} worse, within {margin}."
        )
    closest = leads[min(cheaper, key=lambda entry: bounds[entry.name]).name]
    if all(leads[entry.name].p_value < ALPHA for entry in cheaper):
        return (
            best,
            f"Use {best.name}: every setting with fewer prompt {unit} is significantly worse.",
        )
    worst = "far" if closest.bound is None else f"up to {ranking.metric.show_gap(closest.bound)}"
    advice = f"Use {best.name}: the cheaper {closest.behind} may be {worst} worse, past {margin}."
    if closest.items_to_settle:
        advice += f" {_TO_SETTLE} {_items(ranking, closest.items_to_settle)}."
    return best, advice


def _items(ranking: Ranking, count: int) -> str:
    return f"about {count:,} items{' of each split' if len(ranking.counted) > 1 else ''}"


def _scoring(ranking: Ranking, standing: Standing, subject: str | None = None) -> str:
    metric, score = ranking.metric, standing.scores[ranking.ranked_by].value
    count = len(ranking.counted)
    where = ranking.short(ranking.counted[0]) if count == 1 else f"the mean of {count} splits"
    figure = f"{metric.show(score)}{'%' if metric.is_share else ''} {metric.title.lower()}"
    return f"{subject or standing.name} has {figure} on {where}"


def _gap(ranking: Ranking, lead: Lead) -> str:
    return f"{ranking.metric.show_gap(lead.gap)} (p = {show_p(lead.p_value)})"
