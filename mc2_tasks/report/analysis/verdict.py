"""What a ranking comes to, in words."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mc2_tasks.report.analysis.findings import Findings
from mc2_tasks.report.analysis.ranking import Lead, Ranking, Standing
from mc2_tasks.report.statistics.intervals import ALPHA

RULE = (
    "A rank is one more than the number of others that are significantly better on the same "
    "items: p < 0.05 in a paired test, after Holm's correction for all pairs. So a lead can be "
    "real although the intervals overlap."
)


@dataclass(frozen=True)
class Verdict:
    """A ranking's winner and, among settings, the cheapest that is shown to be nearly as good."""

    best: Standing
    recommended: Standing
    sentences: list[str]


def judge(ranking: Ranking) -> Verdict:
    """Name the entrant with the best score, and say whether its lead means anything."""
    best, ranked = ranking.standings[0], [entry for entry in ranking.standings if entry.rank]
    if best.rank and len(ranked) == 1 and ranking.dropped:
        others = (
            f"Each of the other {len(ranking.dropped)} was"
            if ranking.dropped[1:]
            else "The other was"
        )
        lead = f"{_scoring(ranking, best, 'It')}. {others} dropped once it was clearly beaten."
        return Verdict(best, best, [f"The best {ranking.entrant} is {best.name}.", lead])
    if len(ranked) < 2 or not best.rank:
        subject = ranking.model and f"{ranking.model} with {best.name}"
        opening = _scoring(ranking, best, subject)
        if ranking.scope and not subject:
            opening = f"{ranking.scope}, {opening}"
        reason = ranking.left_out.get(best.name)
        doubt = f", but no test could be made: {reason}" if reason else ""
        return Verdict(best, best, [f"{opening}{doubt}."])
    leads = {lead.behind: lead for lead in ranking.leads if lead.ahead == best.name}
    first, *rest = _on_the_best(ranking, best, leads)
    opening = f"{ranking.scope}, {first}" if ranking.scope else first[0].upper() + first[1:]
    if ranking.model is None:
        return Verdict(best, best, [opening, *rest])
    recommended, advice = _recommendation(ranking, best, leads)
    return Verdict(best, recommended, [opening, *rest, advice])


def _on_the_best(ranking: Ranking, best: Standing, leads: Mapping[str, Lead]) -> Iterator[str]:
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
        if widest.items_needed:
            yield f"To show a gap of that size would take {_items(ranking, widest.items_needed)}."
    elif beaten == len(others):
        yield f"the best {kind} is {best.name}."
        yield f"{_scoring(ranking, best, 'It')}, and its lead is real."
        yield f"The next, {others[0]}, is behind by {_gap(ranking, leads[others[0]])}."
    else:
        close = next(name for name in others if leads[name].p_value >= ALPHA)
        yield f"the best {kind} is {best.name}, but not beyond doubt."
        yield (
            f"{_scoring(ranking, best, 'It')}, and is significantly better than {beaten} of the "
            f"other {len(others)}."
        )
        if leads[close].gap:
            yield f"Its lead over {close} may be noise: {_gap(ranking, leads[close])}."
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
        advice += f" To settle that would take {_items(ranking, closest.items_to_settle)}."
    return best, advice


def _items(ranking: Ranking, count: int) -> str:
    return f"about {count:,} items{' of each split' if len(ranking.counted) > 1 else ''}"


def _scoring(ranking: Ranking, standing: Standing, subject: str | None = None) -> str:
    metric, score = ranking.metric, standing.scores[ranking.ranked_by].value
    where = ranking.counted[0] if len(ranking.counted) == 1 else f"{len(ranking.counted)} splits"
    figure = f"{metric.show(score)}{'%' if metric.is_share else ''} {metric.title.lower()}"
    return f"{subject or standing.name} has {figure} on {where}"


def _gap(ranking: Ranking, lead: Lead) -> str:
    return f"{ranking.metric.show_gap(lead.gap)} (corrected p = {lead.p_value:.2g})"


def pooled_seeds(findings: Findings) -> Iterator[str]:
    """Where one model has one setting, no ranking is shown that would pool its seeds."""
    for ranking in [] if findings.leading_rankings() else findings.rankings:
        (only,), metric = ranking.standings, ranking.metric
        for split, score in only.scores.items():
            if score.seeds > 1:
                yield (
                    f"{only.name} with {ranking.setting} on {split}: "
                    f"{metric.show_interval(score.value, score.low, score.high)}, "
                    f"sd {metric.show(score.spread)} over {score.seeds} seeds."
                )
