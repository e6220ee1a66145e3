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
    RECORD,
    TUNED,
    UNTUNED,
    Record,
    TrainingSpec,
    read_record,
    write_record,
)
from mc2_tasks.experiments.seqzero.formats import FORMATS
from mc2_tasks.experiments.seqzero.mixing import Mix
from mc2_tasks.experiments.seqzero.parser import SlotFiller
from mc2_tasks.experiments.seqzero.writer import Writer
from mc2_tasks.tasks.grading import is_correct


def train(recipe: TrainingSpec, folder: Path) -> Record:
    """Goes on from wherever an earlier call with the same recipe stopped, in that call's format."""
    record = _earlier_record(recipe, folder) or Record(recipe, {})
    if record.development:
        return record
    form, layout = FORMATS[record.format], record.layout
    examples, dev = train_and_dev(recipe)

    if not (folder / UNTUNED).exists():
        base = Writer(recipe.model)
        _teach_characters(base, [*layout.allowed, *(example.target for example in examples)])
        write_record(folder, record)
        _save(base, folder / UNTUNED)
    if not (folder / TUNED).exists():
        tuned = Writer(folder / UNTUNED)
        fine_tune(tuned, encode(tuned, layout, examples), recipe, form, folder / CHECKPOINTS)
        _save(tuned, folder / TUNED)
    shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)

    parser = SlotFiller(layout, Writer(folder / TUNED), Writer(folder / UNTUNED))
    scores = exact_match_by_gamma(parser, form.mixes, recipe.benchmark, dev)
    write_record(folder, record := replace(record, development=scores))
    return record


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


def _teach_characters(writer: Writer, texts: Sequence[str]) -> None:
    """Add any characters that the tokenizer cannot write, such as `<` for T5."""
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


def _save(writer: Writer, path: Path) -> None:
    with replacing(path) as scratch:
        writer.model.save_pretrained(scratch)
        writer.tokenizer.save_pretrained(scratch)
