"""Fine-tunes a model on the slots, and chooses gamma."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import datasets
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import Trainer, TrainingArguments

from mc2_tasks.benchmarks import all_splits
from mc2_tasks.core.errors import UserError, warn_once
from mc2_tasks.core.examples import Example, in_standard_order
from mc2_tasks.pipeline.scorers import is_correct
from mc2_tasks.seqzero.folder import (
    CHECKPOINTS,
    RECORD,
    TUNED,
    UNTUNED,
    Recipe,
    Record,
    read_record,
    write_record,
)
from mc2_tasks.seqzero.formats import FORMATS
from mc2_tasks.seqzero.layout import Layout
from mc2_tasks.seqzero.parser import Parser
from mc2_tasks.seqzero.writer import Writer
from mc2_tasks.storage.files import replacing

NO_LOSS = -100


def train(recipe: Recipe, folder: Path) -> Record:
    """Goes on from wherever an earlier call with the same recipe stopped, in that call's format."""
    record = _earlier_record(recipe, folder) or Record(recipe, {})
    if record.development:
        return record
    examples, dev = train_and_dev(recipe)

    if not (folder / UNTUNED).exists():
        base = Writer(recipe.model)
        _teach_characters(base, [*record.layout.allowed, *(one.target for one in examples)])
        write_record(folder, record)
        _save(base, folder / UNTUNED)
    if not (folder / TUNED).exists():
        _save(_fine_tune(Writer(folder / UNTUNED), examples, record, folder), folder / TUNED)
    shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)

    mixes = [record.mix(gamma) for gamma in FORMATS[record.format].gammas]
    parser = Parser(record.layout, Writer(folder / TUNED), Writer(folder / UNTUNED))
    scores = {
        str(mix.gamma): fmean(
            is_correct(recipe.benchmark, sql, example.target)
            for sql, example in zip(sqls, dev, strict=True)
        )
        for mix, sqls in zip(mixes, parser.parse([one.input for one in dev], mixes), strict=True)
    }
    write_record(folder, record := replace(record, development=scores))
    return record


def train_and_dev(recipe: Recipe) -> tuple[Sequence[Example], Sequence[Example]]:
    parts = all_splits()[recipe.benchmark].parts
    assert parts.dev
    train, dev = (in_standard_order(read())[: recipe.limit] for read in (parts.train, parts.dev))
    return train, dev


def _earlier_record(recipe: Recipe, folder: Path) -> Record | None:
    if not (folder / RECORD).exists():
        if folder.exists() and any(folder.iterdir()):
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
    """T5's tokenizer cannot write `<`, so every example with one would be learnt wrongly."""
    tokenizer = writer.tokenizer
    characters = sorted(set("".join(texts)))
    if unknown := [one for one in characters if tokenizer.unk_token_id in writer.tokens(one)]:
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


def features(writer: Writer, layout: Layout, example: Example) -> list[dict[str, Any]]:
    """Slots that see the earlier ones share one sequence, as each prompt starts the next."""
    sequences: list[tuple[list[int], list[int]]] = []
    for slot, text in zip(layout.slots, layout.split(example.target), strict=True):
        if slot.alone or not sequences:
            sequences.append(([*writer.start], [NO_LOSS] * len(writer.start)))
        written, labels = sequences[-1]
        cue, filling = writer.tokens(slot.cue), (*writer.tokens(text), writer.end)
        written += [*cue, *filling]
        labels += [*[NO_LOSS] * len(cue), *filling]
    question = writer.tokenizer(layout.question(example.input))
    return [
        {**question, "decoder_input_ids": written[:-1], "labels": labels[1:]}
        for written, labels in sequences
    ]


def _pad(batch: Sequence[Mapping[str, Any]]) -> dict[str, torch.Tensor]:
    fillers = {"input_ids": 0, "attention_mask": 0, "decoder_input_ids": 0, "labels": NO_LOSS}
    return {
        name: pad_sequence([torch.tensor(example[name]) for example in batch], True, filler)
        for name, filler in fillers.items()
    }


def _fine_tune(writer: Writer, examples: Sequence[Example], record: Record, folder: Path) -> Writer:
    recipe, form = record.recipe, FORMATS[record.format]
    encoded = [one for example in examples for one in features(writer, record.layout, example)]
    arguments = TrainingArguments(
        output_dir=str(folder / CHECKPOINTS),
        num_train_epochs=recipe.epochs,
        per_device_train_batch_size=recipe.batch_size,
        learning_rate=recipe.learning_rate,
        warmup_steps=0.06,
        label_smoothing_factor=form.label_smoothing,
        max_grad_norm=form.max_grad_norm,
        bf16=recipe.precision == "bfloat16",
        use_cpu=not torch.cuda.is_available(),
        seed=recipe.seed,
        train_sampling_strategy="group_by_length",
        remove_unused_columns=False,
        save_strategy="epoch",
        save_total_limit=1,
        logging_strategy="epoch",
        report_to="none",
    )
    dataset = datasets.Dataset.from_list([one | {"length": len(one["labels"])} for one in encoded])
    trainer = Trainer(writer.model, arguments, data_collator=_pad, train_dataset=dataset)
    trainer.train(resume_from_checkpoint=_last_whole_checkpoint(folder / CHECKPOINTS))
    return writer


def _last_whole_checkpoint(checkpoints: Path) -> str | None:
    """The trainer writes its state last, so a checkpoint that was cut short has none."""
    whole = (state.parent for state in checkpoints.glob("checkpoint-*/trainer_state.json"))
    return max(map(os.fspath, whole), key=lambda name: int(name.rpartition("-")[2]), default=None)
