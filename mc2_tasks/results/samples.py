"""The fields of a sample log's line that a report reads. The decoder skips all the others."""

import functools
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from mc2_tasks.core.errors import UserError

Record = dict[str, Any]


class Answer(Struct, gc=False):
    """How a reply's answer was found."""

    span: str
    rule: str


class Told(Struct, gc=False):
    """What our own backend said of a reply."""

    thinking: str
    usage: dict[str, Any]


class Notes(Struct, gc=False):
    """What a task noted of an item. Only a user's own task notes the id and the input."""

    id: str = ""
    input: str = ""
    answers: list[Answer] | None = None
    replies: list[Told] = []
    shots: int | None = None
    taught: bool | None = None
    gold_shown: bool | None = None
    unseen_compounds: tuple[str, ...] | None = None
    characters: int | None = None


class Document(Struct, gc=False):
    """An item. In a user's own task, each of these names may hold anything."""

    id: Any = None
    input: Any = None
    case: Any = ""
    cluster: Any = None
    plain: Any = None
    mc2: Notes = msgspec.field(default_factory=Notes)


class _Request(Struct, gc=False):
    arg_0: Any


class _Arguments(Struct, gc=False):
    gen_args_0: _Request


class Sample(Struct, gc=False):
    """One item under one filter. A subclass adds each metric as `metric_0` and so on."""

    doc: Document
    target: Any
    arguments: _Arguments
    resps: list[list[Any]]
    filter: str
    filtered_resps: Any = ()


def read_samples(
    path: Path, metrics: Sequence[str] = (), amend: Callable[[Record], None] | None = None
) -> Iterator[tuple[int, Sample]]:
    """Give each line's number and its sample, after `amend` has changed the whole record."""
    decoder = _decoder(tuple(metrics))
    with path.open("rb") as file:
        for line, raw in enumerate(file, 1):
            try:
                if not raw.isspace():
                    yield line, _decoded(decoder, raw, amend)
            except UserError:
                raise
            except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
                raise UserError(f"{path}, line {line}: not JSON ({error}).") from None
            except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
                raise UserError(
                    f"{path}, line {line}: not a sample of lm-eval ({error!r})."
                ) from None


def _decoded(
    decoder: msgspec.json.Decoder[Sample], raw: bytes, amend: Callable[[Record], None] | None
) -> Sample:
    if amend is None:
        try:
            return decoder.decode(raw)
        except msgspec.DecodeError:  # Python also writes NaN, and half a surrogate pair
            pass
    record = json.loads(raw)
    if amend:
        amend(record)
    sample: Sample = msgspec.convert(record, decoder.type)
    return sample


@functools.cache
def _decoder(metrics: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    names = {f"metric_{number}": name for number, name in enumerate(metrics)}
    fields: list[Any] = [(field, Any, None) for field in names]
    return msgspec.json.Decoder(
        msgspec.defstruct("Scored", fields, bases=(Sample,), rename=names, gc=False)
    )
