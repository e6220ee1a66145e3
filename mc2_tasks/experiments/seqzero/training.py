"""`mc2 seqzero train`: fills a model's folder stage by stage, and chooses gamma."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Example, in_standard_order
from mc2_tasks.core.files import is_litter, replacing
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.experiments.seqzero.fine_tuning import encode, fine_tune
from mc2_tasks.experiments.seqzero.folder import (
    CHECKPOINTS,
    FIRST,
    RECORD,
    TUNED,
    UNTUNED,
    Record,
    TrainingSpec,
    read_record,
    write_record,
)
from mc2_tasks.experiments.seqzero.formats import FORMATS
from mc2_tasks.experiments.seqzero.layout import SlotLayout
from mc2_tasks.experiments.seqzero.mixing import Mix
from mc2_tasks.experiments.seqzero.parser import SlotFiller
from mc2_tasks.experiments.seqzero.writer import Writer
from mc2_tasks.tasks.grading import is_correct

FIRST_RATE = 1e-5  # the authors' learning rate for BART-large


def train(recipe: TrainingSpec, folder: Path, reused: Path | None = None) -> Record:
    """Train, going on from wherever a call with the same recipe stopped, in that call's format.

    `reused` is a folder whose tuned model is copied in place of being trained again.
    """
    record = _earlier_record(recipe, folder) or Record(recipe, {})
    if record.development:
        return record
    form, layout = FORMATS[record.format], record.layout
    examples, dev = train_and_dev(recipe)

    texts = [*layout.allowed, *(example.target for example in examples)]
    if recipe.first_model and not (recipe.sequenced and layout.slots[0].closed):
        raise UserError("--first-model is for geoquery_sql's FROM clause, and not with --no-seq.")
    if reused:
        _require_same_tuned_model(reused, record)
    if not (folder / UNTUNED).exists():
        names = dict.fromkeys(
            filter(None, (recipe.untuned_model, recipe.model, recipe.first_model))
        )
        voter, *others = (_pretrained(name, texts) for name in names)
        if any(
            (o.start, o.tokenizer.get_vocab()) != (voter.start, voter.tokenizer.get_vocab())
            for o in others
        ):
            raise UserError(
                f"{' and '.join(names)} have different tokenizers, so they cannot be mixed."
            )
        write_record(folder, record)
        _save(voter, folder / UNTUNED)
        del voter, others

    def tune(name: str, place: str, slots: SlotLayout, how: TrainingSpec) -> None:
        if not (folder / place).exists():
            # The saved copy where there is one, which stays the same whatever the Hub does.
            is_voter = name == (recipe.untuned_model or recipe.model)
            writer = Writer(folder / UNTUNED) if is_voter else _pretrained(name, texts)
            checkpoints = folder / CHECKPOINTS / ("" if place == TUNED else place)
            fine_tune(writer, encode(writer, slots, examples), how, form, checkpoints)
            _save(writer, folder / place)

    if reused and not (folder / TUNED).exists():
        _save(Writer(reused / TUNED), folder / TUNED)
    tune(recipe.model, TUNED, layout, recipe)
    if recipe.first_model:
        alone = replace(layout, slots=layout.slots[:1], split=lambda sql: layout.split(sql)[:1])
        how = replace(recipe, epochs=recipe.first_epochs or recipe.epochs, learning_rate=FIRST_RATE)
        tune(recipe.first_model, FIRST, alone, how)
    shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)

    parser = SlotFiller(layout, Writer(folder / TUNED), Writer(folder / UNTUNED), first_of(folder))
    scores = exact_match_by_gamma(parser, form.mixes, recipe.benchmark, dev)
    write_record(folder, record := replace(record, development=scores))
    return record


def first_of(folder: Path) -> Writer | None:
    """Load the model of the first clause, if the folder has one of its own."""
    return Writer(folder / FIRST) if read_record(folder).recipe.first_model else None


def exact_match_by_gamma(
    parser: SlotFiller, mixes: Sequence[Mix], benchmark: str, examples: Sequence[Example]
) -> dict[str, float]:
    """Measure the exact match under each gamma, as `Record.development` holds it."""
    queries = parser.parse([example.input for example in examples], mixes)
    return {
        str(mix.gamma): fmean(
            is_correct(benchmark, sql, example.target)
            for sql, example in zip(sqls, examples, strict=True)
        )
        for mix, sqls in zip(mixes, queries, strict=True)
    }


def train_and_dev(recipe: TrainingSpec) -> tuple[Sequence[Example], Sequence[Example]]:
    parts = all_splits()[recipe.benchmark].parts
    assert parts.dev
    train, dev = (in_standard_order(read())[: recipe.limit] for read in (parts.train, parts.dev))
    return train, dev


def _earlier_record(recipe: TrainingSpec, folder: Path) -> Record | None:
    if not (folder / RECORD).exists():
        if folder.exists() and not all(map(is_litter, folder.iterdir())):
            raise UserError(f"{folder} holds other files. Give -o a new or empty folder.")
        return None
    record = read_record(folder)
    for name, value in vars(record.recipe).items():
        if value != getattr(recipe, name):
            raise UserError(
                f"{folder} was started with {name}={value}, not {getattr(recipe, name)}. "
                "Repeat that command to resume it, or give -o a new folder."
            )
    return record


def _require_same_tuned_model(reused: Path, record: Record) -> None:
    other = read_record(reused)
    is_alike = other.recipe.of_the_tuned_model == record.recipe.of_the_tuned_model
    if not (is_alike and FORMATS[other.format] is FORMATS[record.format] and other.development):
        raise UserError(
            f"--reuse {reused} must be fully trained, with the same flags but for --untuned-model, "
            "--first-model and --first-epochs."
        )


def _pretrained(name: str, texts: Sequence[str]) -> Writer:
    """Load a model, and add any characters that its tokenizer cannot write, such as `<` for T5."""
    writer = Writer(name)
    tokenizer = writer.tokenizer
    characters = sorted(set("".join(texts)))
    unknown = [
        character for character in characters if tokenizer.unk_token_id in writer.tokens(character)
    ]
    if unknown:
        warn_once(
            f"the tokenizer cannot write {' '.join(unknown)}, so these are added to it. "
            "The untuned model knows nothing of them."
        )
        tokenizer.add_tokens(unknown)
        if len(tokenizer) > writer.model.get_input_embeddings().num_embeddings:
            writer.model.resize_token_embeddings(len(tokenizer))
    return writer


def _save(writer: Writer, path: Path) -> None:
    with replacing(path) as scratch:
        writer.model.save_pretrained(scratch)
        writer.tokenizer.save_pretrained(scratch)
