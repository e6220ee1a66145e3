"""Every option, declared once for the tasks, the commands, Python and the signature."""

from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, TypeVar

from mc2_tasks.core.errors import UserError

METADATA_PREFIX = "mc2_"
SCORERS = ("text", "sql", "scan", "cogs", "cfq", "geoquery_funql", "geoquery_sql", "ecommerce")
MAX_NEW_ROWS = 100_000  # that `augment` adds


def _option(default: object, parse: Callable[[object], object], about: str, valid: str) -> Any:
    """`parse` raises ValueError for a value that is not what `valid` describes."""
    return field(default=default, metadata={"parse": parse, "about": about, "valid": valid})


def _choice(about: str, *values: str) -> Any:
    def parse(value: object) -> str:
        # lm-eval may read `none` as None.
        return values[values.index("none" if value is None else str(value))]

    return _option(values[0], parse, about, " or ".join(values))


def _flag(about: str) -> Any:
    def parse(value: object) -> bool:
        return bool(("false", "true").index(str(value).lower()))

    return _option(False, parse, about, "false or true")


def _text(about: str, default: str | None = None, *, may_be_empty: bool = False) -> Any:
    def parse(value: object) -> str | None:
        if value is None and default is None:
            return None
        # lm-eval guesses types. A whole number can be written back; `1.50` or `[a]` cannot.
        if value is None or isinstance(value, float | list | tuple | dict | set):
            raise ValueError
        if value == "" and not may_be_empty:
            raise ValueError
        return str(value)

    valid = "text (to keep lm-eval from guessing another type, give --metadata as JSON)"
    return _option(default, parse, about, valid)


def _parse_size(value: object) -> int | None:
    if value == "all":
        return None
    if (size := int(str(value))) < 1:
        raise ValueError
    return size


@dataclass(frozen=True)
class SelectionOptions:
    chunker: str = _choice("how an input becomes a tree", "ppl", "benepar")
    matcher: str = _choice("how similarity is measured", "vector", "bm25")
    ppl_model: str = _text("language model for ppl", "openai-community/gpt2")
    parser_model: str = _text("parser for benepar", "benepar_en3_large")
    embedding_model: str = _text("encoder for vector", "sentence-transformers/all-mpnet-base-v2")
    visit: str = _choice("order in which the tree is visited", "bfs", "dfs")
    degree: str = _choice("how slots are shared among inner nodes", "spread", "root")
    coverage: str = _choice("when a row must cover its primitive", "always", "if_needed")
    diversity: bool = _flag("global matching prefers rows unlike those chosen")


@dataclass(frozen=True)
class DataOptions:
    test_size: int | None = _option(1000, _parse_size, "test items", "a number above 0 or all")
    instruction: str = _text(
        "the prompt's first line",
        "Convert each input to its output. Reply with the output only.",
        may_be_empty=True,
    )
    augment: str = _choice("how rows are added to the pool", "none", "subs")
    train: str | None = _text("custom: the training file")
    test: str | None = _text("custom: the test file")
    input_column: str = _text("custom: the column of inputs", "input")
    target_column: str = _text("custom: the column of targets", "target")
    context_column: str | None = _text("custom: a column that is shown but not used to select")
    scorer: str = _choice("custom: how replies are compared", *SCORERS)


@dataclass(frozen=True)
class RuntimeOptions:
    device: str = _text("torch device for the helper models", "auto")
    precision: str = _choice("precision of the helper models", "float32", "bfloat16")
    selections: str | None = _text("a folder from `mc2 select`, to replay")


FIELDS: dict[str, Field[Any]] = {
    option.name: option
    for group in (SelectionOptions, DataOptions, RuntimeOptions)
    for option in fields(group)
}
SELECTOR_FIELDS = {
    name: FIELDS[name] for name in (*vars(SelectionOptions()), "device", "precision")
}

Group = TypeVar("Group", SelectionOptions, DataOptions, RuntimeOptions)


@dataclass(frozen=True)
class Options:
    selection: SelectionOptions
    data: DataOptions
    runtime: RuntimeOptions
    given: Mapping[str, Any]  # the ones the user set, parsed


def parse_options(
    values: Mapping[str, object], allowed: Mapping[str, Field[Any]] = FIELDS, prefix: str = ""
) -> Options:
    """Check and coerce `values`. `prefix` is how the user spells the names."""
    given = {}
    for name, value in values.items():
        if name not in allowed:
            names = ", ".join(prefix + option for option in allowed)
            raise UserError(f"{prefix}{name} is not an option. The options are: {names}.")
        try:
            given[name] = allowed[name].metadata["parse"](value)
        except ValueError:
            valid = allowed[name].metadata["valid"]
            raise UserError(f"{prefix}{name}={value!r} is not valid: use {valid}.") from None

    def build(group: type[Group]) -> Group:
        return group(**{f.name: given[f.name] for f in fields(group) if f.name in given})

    return Options(build(SelectionOptions), build(DataOptions), build(RuntimeOptions), given)


def options_from_metadata(metadata: Mapping[str, object]) -> Options:
    """Read the `mc2_` keys alone: lm-eval puts the model's arguments, API keys too, beside them."""
    ours = {
        key.removeprefix(METADATA_PREFIX): value
        for key, value in metadata.items()
        if key.startswith(METADATA_PREFIX)
    }
    return parse_options(ours, prefix=METADATA_PREFIX)
