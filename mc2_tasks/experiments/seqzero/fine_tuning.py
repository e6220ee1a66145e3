"""Teaches a sequence-to-sequence model to fill a layout's slots, with transformers' Trainer."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import datasets
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import Trainer, TrainingArguments

from mc2_tasks.core.examples import Example
from mc2_tasks.experiments.seqzero.folder import TrainingSpec
from mc2_tasks.experiments.seqzero.formats import Format
from mc2_tasks.experiments.seqzero.layout import SlotLayout
from mc2_tasks.experiments.seqzero.writer import Writer

NO_LOSS = -100


def encode(writer: Writer, layout: SlotLayout, examples: Sequence[Example]) -> list[dict[str, Any]]:
    """Encode the training sequences. Only a slot's text has a loss, not its cue."""
    return [sequence for example in examples for sequence in _sequences(writer, layout, example)]


def _sequences(writer: Writer, layout: SlotLayout, example: Example) -> list[dict[str, Any]]:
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


def fine_tune(
    writer: Writer,
    encoded: Sequence[dict[str, Any]],
    recipe: TrainingSpec,
    form: Format,
    checkpoints: Path,
) -> None:
    """Train the writer's model in place, going on from the last epoch in `checkpoints`."""
    arguments = TrainingArguments(
        output_dir=str(checkpoints),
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
    dataset = datasets.Dataset.from_list(
        [sequence | {"length": len(sequence["labels"])} for sequence in encoded]
    )
    trainer = Trainer(writer.model, arguments, data_collator=_pad, train_dataset=dataset)
    trainer.train(resume_from_checkpoint=_last_whole_checkpoint(checkpoints))
    writer.model.eval()  # the trainer leaves dropout on


def _last_whole_checkpoint(checkpoints: Path) -> str | None:
    """Find the newest checkpoint that has the trainer's state, which is written last."""
    whole = (state.parent for state in checkpoints.glob("checkpoint-*/trainer_state.json"))
    return max(map(os.fspath, whole), key=lambda name: int(name.rpartition("-")[2]), default=None)
