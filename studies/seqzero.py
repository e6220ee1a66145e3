"""`python -m studies.seqzero DIR`: which parts of SeqZero's decoding matter, on the dev set.

DIR is a sequenced model of the newest format. Each variant changes one thing, at its best gamma.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mc2_tasks.experiments.seqzero.ecommerce import CONDITIONS
from mc2_tasks.experiments.seqzero.folder import TUNED, UNTUNED, Record, read_record
from mc2_tasks.experiments.seqzero.formats import FORMATS
from mc2_tasks.experiments.seqzero.mixing import Mix
from mc2_tasks.experiments.seqzero.parser import TUNED_ONLY, SlotFiller
from mc2_tasks.experiments.seqzero.training import first_of, train_and_dev
from mc2_tasks.experiments.seqzero.writer import Prompt, Writer
from mc2_tasks.tasks.grading import is_correct

Ask = Callable[[Iterable[Prompt]], dict[Prompt, Any]]


def _remembering(ask: Ask) -> Ask:
    """Cache a model's answers, since the variants share most of their prompts."""
    known: dict[Prompt, Any] = {}

    def ask_once(prompts: Iterable[Prompt]) -> dict[Prompt, Any]:
        known.update(ask(set(prompts) - known.keys()))
        return known

    return ask_once


def _load(path: Path) -> Writer:
    writer: Any = Writer(path)
    writer.fill, writer.next_logits = _remembering(writer.fill), _remembering(writer.next_logits)
    return writer  # type: ignore[no-any-return]


def _with_slot(parser: SlotFiller, **changes: Any) -> SlotFiller:
    """Change the slot where the models are mixed."""
    slots = [replace(slot, **changes) if slot.allowed else slot for slot in parser.layout.slots]
    return replace(parser, layout=replace(parser.layout, slots=slots))


def variants(record: Record, parser: SlotFiller) -> Iterator[tuple[str, SlotFiller, Sequence[Mix]]]:
    mixes = FORMATS[record.format].mixes
    yield "the default", parser, mixes
    yield (
        "the tuned model alone",
        replace(parser, layout=parser.layout.unconstrained(), untuned=None),
        [TUNED_ONLY],
    )
    yield "the trie, with no untuned model", replace(parser, untuned=None), [TUNED_ONLY]
    gammas = sorted({gamma for form in FORMATS.values() for gamma in form.gammas})
    yield "probabilities are mixed", parser, [Mix(gamma, logarithm=False) for gamma in gammas]
    if record.recipe.benchmark == "geoquery_sql":
        yield "FROM may go on after its first table", _with_slot(parser, closed=False), mixes
        return
    nine = [f"{name} {rest}" for name, rests in CONDITIONS.items() for rest in rests]
    yield "the mix starts at the attribute", _with_slot(parser, allowed={"": nine}), mixes
    any_operator = dict.fromkeys(CONDITIONS, ("=", "<", ">", "in"))
    yield "any operator is allowed", _with_slot(parser, allowed=any_operator), mixes


def main(folder: Path, *, errors: bool) -> None:
    record = read_record(folder)
    parser = SlotFiller(
        record.layout, _load(folder / TUNED), _load(folder / UNTUNED), first_of(folder)
    )
    dev = train_and_dev(record.recipe)[1]
    print("| Decoding | Exact match | Gamma |\n|---|---:|---:|")
    for name, variant, mixes in variants(record, parser):
        wrong = [
            [
                (example, sql)
                for example, sql in zip(dev, sqls, strict=True)
                if not is_correct(record.recipe.benchmark, sql, example.target)
            ]
            for sqls in variant.parse([example.input for example in dev], mixes)
        ]
        missed, mix = min(zip(wrong, mixes, strict=True), key=lambda x: (len(x[0]), -x[1].gamma))
        gamma = mix.gamma if variant.untuned else ""
        print(f"| {name} | {100 - 100 * len(missed) / len(dev):.1f} | {gamma} |", flush=True)
        if errors and variant is parser and mix.logarithm:
            for example, sql in missed:
                print(f"    {example.input}\n      gold: {example.target}\n      ours: {sql}")


if __name__ == "__main__":
    arguments = argparse.ArgumentParser("python -m studies.seqzero", description=__doc__)
    arguments.add_argument("folder", type=Path, metavar="DIR")
    arguments.add_argument("--errors", action="store_true", help="list the default's wrong answers")
    main(**vars(arguments.parse_args()))
