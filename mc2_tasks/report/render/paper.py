"""A paper's main table as text, with a paragraph on how its figures were made."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version

from mc2_tasks.report.analysis.contests import kind_in_words
from mc2_tasks.report.analysis.paper import Entry, PaperTable
from mc2_tasks.report.render.table import Figure, Table
from mc2_tasks.results.runs import Run

BEATS, FLAWED = "\N{DAGGER}", "\N{DOUBLE DAGGER}"


def paper_table(paper: PaperTable) -> Table:
    """Lay the table out with a block for each model, in which each column's best is marked."""
    metric, sign = paper.metric, 1 if paper.metric.higher_is_better else -1
    rows: list[list[str]] = []
    figures, starts = {}, []
    for model, block in paper.blocks.items():
        starts.append(len(rows))
        for place, column in enumerate(zip(*block.values(), strict=True), 2):
            fair = {at: e.value for at, e in enumerate(column, len(rows)) if e and not e.is_flawed}
            best = metric.show(max(fair.values(), key=lambda value: sign * value, default=None))
            for at, value in fair.items():  # two that are printed alike are both the best
                figures[at, place] = Figure(
                    value, None, None, len(fair) > 1 and metric.show(value) == best
                )
        for at, (setting, entries) in enumerate(block.items()):
            scores = (
                metric.show(entry.value) + _marks(entry) if entry else "-" for entry in entries
            )
            rows.append(["" if at else model, setting, *scores])
    header = ["Model", "Method", *paper.splits, *["Mean"] * (len(paper.splits) > 1)]
    title = " ".join(
        filter(None, [f"{metric.heading}, of each model and method", kind_in_words(paper.kind)])
    )
    text = str(rows)
    notes = ["Bold is a model's best in a column."]
    if BEATS in text:
        notes.append(f"{BEATS}: significantly better than {paper.baseline} with the same model.")
    if FLAWED in text:
        notes.append(f"{FLAWED}: not comparable, since it was stopped early or lacks many replies.")
    return Table(
        title, header, rows, 2, figures, notes, blocks=starts, method=" ".join(_method(paper))
    )


def _marks(entry: Entry) -> str:
    return BEATS * entry.beats_baseline + FLAWED * entry.is_flawed


def _method(paper: PaperTable) -> Iterator[str]:
    """State the items, prompts, versions and tests, from the runs' own records."""
    runs = paper.runs
    sizes = (f"{items:,} items of {split}" for split, items in paper.splits.items())
    yield f"We evaluate on {_listed(sizes)}."
    yield (
        f"The tasks are those of mc2-tasks at task version {_signed(runs, 'version')}, run with "
        f"{_listed(sorted({run.harness for run in runs}))} and analysed with mc2-tasks "
        f"{version('mc2-tasks')}."
    )
    yield f"A prompt has {_listed(sorted(set(map(_budget, runs))), 'or')}."
    for name, helper in (
        ("ppl_model", "Inputs are chunked with"),
        ("embedding_model", "Similarity is by"),
    ):
        yield from [f"{helper} {_signed(runs, name)}."] if _signed(runs, name) else []
    chats = {"chat" in run.spec.decoding.settings for run in runs}
    forms = (
        "through the model's chat template" if chat else "as plain text" for chat in sorted(chats)
    )
    own = _signed(runs, "instruction") and ", with an instruction of our own"
    yield f"It is given {_listed(forms, 'or')}{own}."
    if runs[0].spec.test.mode == "likelihood":
        yield "A score is computed from the model's probability of the gold, with no decoding."
    else:
        yield f"Decoding is {_listed(sorted(set(map(_decoding, runs))), 'or')}."
        if scorers := _signed(runs, "scorer"):
            yield f"Answers are extracted and compared with the gold by the scorer {scorers}."
    if seeds := _signed(runs, "seed"):
        drawn = f"seeds {seeds}, and scores are their means" if " " in seeds else f"seed {seeds}"
        yield f"Random demonstrations use the {drawn}."
    if len(paper.splits) > 1:
        yield "The mean weighs each split equally."
    if paper.baseline and any(run.log for run in runs):
        yield (
            f"Each method is compared with {paper.baseline} on the same items by a two-sided "
            "paired sign-flip test at the 5% level, with Holm's correction over a model's methods "
            "in each column. Items that are not independent are flipped together."
        )


def _budget(run: Run) -> str:
    selection = run.spec.selection
    if not selection.shots:
        return "no demonstrations"
    if "k" in run.spec.signed:
        return f"a fixed number of demonstrations (k={selection.k})"
    count = "one demonstration" if selection.shots == 1 else f"{selection.shots} demonstrations"
    return f"{count} for each primitive of the input"


def _decoding(run: Run) -> str:
    settings = {**run.spec.decoding.settings, **run.spec.signed}
    is_sampled = settings.get("temperature", "0") not in ("0", "0.0")
    if is_sampled or settings.get("do_sample", "").lower() == "true":
        return f"sampled (temperature {settings.get('temperature', 'default')})"
    return "not on record" if run.spec.model.backend == "mc2-score" else "greedy"


def _signed(runs: Iterable[Run], name: str) -> str:
    return _listed(sorted({run.spec.signed[name] for run in runs if name in run.spec.signed}))


def _listed(things: Iterable[str], word: str = "and") -> str:
    *others, last = list(things) or [""]
    return f"{', '.join(others)} {word} {last}" if others else last
