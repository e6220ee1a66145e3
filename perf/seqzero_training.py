"""`python -m perf.seqzero_training CHANGE`: the choices of SeqZero that need a training each.

It trains BART-base as docs/results.md does, with one change, and scores the development set. The
same command resumes.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from mc2_tasks.core.options import DEFAULT_SEED
from mc2_tasks.seqzero import ecommerce, geoquery
from mc2_tasks.seqzero.fine_tuning import encode, fine_tune
from mc2_tasks.seqzero.folder import Recipe, Record
from mc2_tasks.seqzero.formats import FORMATS, NEWEST_FORMAT
from mc2_tasks.seqzero.layout import Layout, Slot
from mc2_tasks.seqzero.parser import Parser
from mc2_tasks.seqzero.training import exact_match_by_gamma, train_and_dev
from mc2_tasks.seqzero.writer import Writer


def _recipe(benchmark: str, epochs: int, batch_size: int) -> Recipe:
    model = "facebook/bart-base"
    return Recipe(benchmark, model, True, epochs, batch_size, 1e-4, "float32", DEFAULT_SEED, None)


CHANGES = {
    # One sentence, in which the condition follows the text to match.
    "cues": (
        _recipe("ecommerce", epochs=3, batch_size=16),
        replace(
            ecommerce.SEQUENCED,
            slots=[
                Slot("the sentence searches for"),
                Slot(", and requires that", ecommerce.CONDITIONS),
            ],
        ),
    ),
    # `city.name = "new york"`, with no spaces round the dot or inside the quotes.
    "spelling": (
        _recipe("geoquery_sql", epochs=10, batch_size=8),
        replace(
            geoquery.SEQUENCED, split=geoquery.SEQUENCED_1.split, join=geoquery.SEQUENCED_1.join
        ),
    ),
}


def trained_and_scored(recipe: Recipe, layout: Layout, checkpoints: Path) -> Record:
    form, (examples, dev) = FORMATS[NEWEST_FORMAT], train_and_dev(recipe)
    tuned = Writer(recipe.model)
    fine_tune(tuned, encode(tuned, layout, examples), recipe, form, checkpoints)
    parser = Parser(layout, tuned, Writer(recipe.model))
    return Record(recipe, exact_match_by_gamma(parser, form.mixes, recipe.benchmark, dev))


if __name__ == "__main__":
    arguments = argparse.ArgumentParser("python -m perf.seqzero_training", description=__doc__)
    arguments.add_argument("change", choices=CHANGES)
    change = arguments.parse_args().change
    record = trained_and_scored(*CHANGES[change], Path("results/seqzero") / change)
    for gamma in (record.gamma, 1.0):
        print(f"{change}, gamma {gamma}: {record.development[str(gamma)]:.1%}")
