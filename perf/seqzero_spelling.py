"""`python -m perf.seqzero_spelling`: does it matter how SeqZero spells GeoQuery's values?

It trains BART-base briefly on `city1 . name = " new york "`, which is the default, and on
`city1.name = "new york"`. Each model then scores the development set. The same command resumes.
"""

from dataclasses import replace
from pathlib import Path

from mc2_tasks.core.options import DEFAULT_SEED
from mc2_tasks.seqzero.fine_tuning import encode, fine_tune
from mc2_tasks.seqzero.folder import Recipe, Record
from mc2_tasks.seqzero.formats import FORMATS, NEWEST_FORMAT
from mc2_tasks.seqzero.geoquery import SEQUENCED, SEQUENCED_1
from mc2_tasks.seqzero.parser import Parser
from mc2_tasks.seqzero.training import exact_match_by_gamma, train_and_dev
from mc2_tasks.seqzero.writer import Writer

SPELLINGS = {
    "spaced": SEQUENCED,
    "unspaced": replace(SEQUENCED, split=SEQUENCED_1.split, join=SEQUENCED_1.join),
}
RECIPE = Recipe(
    "geoquery_sql",
    "facebook/bart-base",
    sequenced=True,
    epochs=3,
    batch_size=8,
    learning_rate=1e-4,
    precision="float32",
    seed=DEFAULT_SEED,
    limit=None,
)

if __name__ == "__main__":
    form, (examples, dev) = FORMATS[NEWEST_FORMAT], train_and_dev(RECIPE)
    for name, spelling in SPELLINGS.items():
        tuned = Writer(RECIPE.model)
        checkpoints = Path("results/seqzero") / name
        fine_tune(tuned, encode(tuned, spelling, examples), RECIPE, form, checkpoints)
        parser = Parser(spelling, tuned, Writer(RECIPE.model))
        record = Record(RECIPE, exact_match_by_gamma(parser, form.mixes, RECIPE.benchmark, dev))
        for gamma in (record.gamma, 1.0):
            print(f"{name}, gamma {gamma}: {record.development[str(gamma)]:.1%}", flush=True)
