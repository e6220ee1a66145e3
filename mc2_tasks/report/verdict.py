"""What a ranking comes to, in words."""

from collections.abc import Iterator
from dataclasses import dataclass

from mc2_tasks.report.findings import Findings
from mc2_tasks.report.ranking import Lead, Ranking, Standing
from mc2_tasks.report.statistics import ALPHA

RULE = (
    "A rank is one more than the number of others that are significantly better on the same "
    "items: p < 0.05 in a paired test, after Holm's correction for all pairs. So a lead can be "
    "real although the intervals overlap."
)


@dataclass(frozen=True)
class Verdict:
    """A ranking's winner and, among settings, the cheapest that is not significantly worse."""

    best: Standing
    cheapest: Standing
    sentences: list[str]


def judge(ranking: Ranking) -> Verdict:
    """The best has the highest score. The sentences say whether that means anything."""
    ranked = [one for one in ranking.standings if one.rank]
    best = (ranked or ranking.standings)[0]
    if len(ranked) < 2:
        doubt = "Nothing could be tested: see the ranking's notes." if ranking.left_out else ""
        subject = ranking.model and f"{ranking.model} with {best.name}"
        return Verdict(best, best, [f"{_scoring(ranking, best, subject)}. {doubt}".rstrip()])
    by_pair = {frozenset((lead.ahead, lead.behind)): lead for lead in ranking.leads}
    leads = {one.name: by_pair[frozenset((best.name, one.name))] for one in ranked[1:]}
    close = [one for one in ranked[1:] if leads[one.name].p_value >= ALPHA]
    sentences = list(_on_the_best(ranking, best, leads))
    if ranking.model is None:
        return Verdict(best, best, sentences)
    unit, sizes = ranking.prompt_sizes()

    def size(one: Standing) -> float:
        return sizes[one.name] or 0

    cheapest = min([best, *close], key=size)
    if cheapest is not best:
        sentences.append(
            f"The cheapest setting that is not significantly worse is {cheapest.name}, with "
            f"{size(cheapest):.0f} prompt {unit} against {size(best):.0f}. It is behind by "
            f"{_gap(ranking, leads[cheapest.name])}."
        )
    elif size(best) > min(map(size, ranked)):
        sentences.append(f"Every setting with fewer prompt {unit} is significantly worse.")
    else:
        sentences.append(f"No setting has fewer prompt {unit} than {best.name}.")
    return Verdict(best, cheapest, sentences)


def _on_the_best(ranking: Ranking, best: Standing, leads: dict[str, Lead]) -> Iterator[str]:
    others, kind = list(leads), ranking.entrant
    beaten = sum(lead.p_value < ALPHA for lead in leads.values())
    if all(lead.p_value >= ALPHA for lead in ranking.leads):
        widest = leads[others[-1]]
        yield f"No two {kind}s can be told apart on these items."
        yield f"{_scoring(ranking, best)}, and leads {others[-1]} by {_gap(ranking, widest)}."
        if needed := widest.items_needed:
            each = " of each split" if len(ranking.counted) > 1 else ""
            yield f"To show a gap of that size would take about {needed:,} items{each}."
    elif beaten == len(others):
        yield f"The best {kind} is {best.name}."
        yield f"{_scoring(ranking, best, 'It')}, and its lead is real."
        yield f"The next, {others[0]}, is behind by {_gap(ranking, leads[others[0]])}."
    else:
        close = next(name for name in others if leads[name].p_value >= ALPHA)
        yield f"The best {kind} is {best.name}, but not beyond doubt."
        yield (
            f"{_scoring(ranking, best, 'It')}, and is significantly better than {beaten} of the "
            f"other {len(others)}."
        )
        yield f"Its lead over {close} may be noise: {_gap(ranking, leads[close])}."


def _scoring(ranking: Ranking, one: Standing, subject: str | None = None) -> str:
    metric, score = ranking.metric, one.scores[ranking.ranked_by].value
    where = ranking.counted[0] if len(ranking.counted) == 1 else f"{len(ranking.counted)} splits"
    figure = f"{metric.show(score)}{'%' if metric.is_share else ''} {metric.title.lower()}"
    return f"{subject or one.name} has {figure} on {where}"


def _gap(ranking: Ranking, lead: Lead) -> str:
    unit = " points" if ranking.metric.is_share else ""
    return f"{ranking.metric.show(lead.gap)}{unit} (corrected p = {lead.p_value:.2g})"


def pooled_seeds(findings: Findings) -> Iterator[str]:
    """Where one model has one setting, no ranking is shown that would pool its seeds."""
    for ranking in [] if findings.leading_rankings() else findings.rankings:
        (only,), metric = ranking.standings, ranking.metric
        for split, one in only.scores.items():
            if one.seeds > 1:
                yield (
                    f"{only.name} with {ranking.setting} on {split}: "
                    f"{metric.show_interval(one.value, one.low, one.high)}, "
                    f"sd {metric.show(one.spread)} over {one.seeds} seeds."
                )
