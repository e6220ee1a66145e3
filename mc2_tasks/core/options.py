"""Every option, declared once for the tasks, the commands, Python, the signature and the report."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.roles import Role

METADATA_PREFIX = "mc2_"
DEFAULT_SEED = 1234  # lm-eval's


@dataclass(frozen=True)
class OptionType:
    """What an option accepts. `parse` raises ValueError for anything else."""

    default: object
    parse: Callable[[object], object]
    described: str
    is_text: bool = False


@dataclass(frozen=True)
class Option:
    """An option's declaration."""

    role: Role
    about: str
    values: OptionType


def _option(role: Role, about: str, values: OptionType) -> Any:
    return field(default=values.default, metadata={"option": Option(role, about, values)})


def _one_of(*choices: str) -> OptionType:
    """The first is the default."""

    def parse(value: object) -> str:
        # lm-eval may read `none` as None.
        return choices[choices.index("none" if value is None else str(value))]

    return OptionType(choices[0], parse, " or ".join(choices))


def _flag(default: bool = False) -> OptionType:
    def parse(value: object) -> bool:
        return bool(("false", "true").index(str(value).lower()))

    return OptionType(default, parse, "false or true")


def _text(default: str | None = None, *, may_be_empty: bool = False) -> OptionType:
    def parse(value: object) -> str | None:
        if value is None and default is None:
            return None
        # lm-eval guesses types. A whole number can be written back; `1.50` or `[a]` cannot.
        if value is None or isinstance(value, float | list | tuple | dict | set):
            raise ValueError
        if value == "" and not may_be_empty:
            raise ValueError
        return str(value)

    described = "text (to keep lm-eval from guessing another type, give --metadata as JSON)"
    return OptionType(default, parse, described, is_text=True)


def _whole_number(default: int) -> OptionType:
    return OptionType(default, lambda value: int(str(value)), "a whole number")


def _count(default: int | None, no_limit: str) -> OptionType:
    """A whole number above 0, or None for the word `no_limit`."""

    def parse(value: object) -> int | None:
        if value is None or str(value).lower() == no_limit:
            return None
        if (count := int(str(value))) < 1:
            raise ValueError
        return count

    return OptionType(default, parse, f"a number above 0 or {no_limit}")


@dataclass(frozen=True)
class Options:
    """The options of one task or `Selector`, checked and with the defaults filled in."""

    chunker: str = _option(
        Role.SELECTION, "how MC2 cuts an input into a tree of phrases", _one_of("ppl", "benepar")
    )
    matcher: str = _option(Role.SELECTION, "how similarity is measured", _one_of("vector", "bm25"))
    ppl_model: str = _option(
        Role.SELECTION, "the language model of the ppl chunker", _text("openai-community/gpt2")
    )
    parser_model: str = _option(
        Role.SELECTION, "the parser of the benepar chunker", _text("benepar_en3_large")
    )
    embedding_model: str = _option(
        Role.SELECTION,
        "the sentence encoder of the vector matcher",
        _text("sentence-transformers/all-mpnet-base-v2"),
    )
    token_model: str = _option(
        Role.SELECTION,
        "the token encoder of the setbsr method",
        _text("microsoft/deberta-large-mnli"),
    )
    token_layer: int | None = _option(
        Role.SELECTION, "which layer of the token encoder setbsr reads", _count(None, "published")
    )
    visit: str = _option(
        Role.SELECTION,
        "whether MC2 visits its tree breadth-first or depth-first",
        _one_of("bfs", "dfs"),
    )
    degree: str = _option(
        Role.SELECTION,
        "which phrases get the extra demonstrations of a parse tree",
        _one_of("spread", "root"),
    )
    coverage: str = _option(
        Role.SELECTION,
        "when a demonstration must contain the primitive that it is chosen for",
        _one_of("always", "if_needed"),
    )
    diversity: bool = _option(
        Role.SELECTION, "global matching prefers examples unlike those chosen", _flag()
    )
    k: int | None = _option(
        Role.SELECTION, "a fixed number of demonstrations for each item", _count(None, "none")
    )
    precision: str = _option(
        Role.SELECTION,
        "number format of the chunker's and the matcher's models",
        _one_of("float32", "bfloat16"),
    )
    primitives: str = _option(
        Role.SELECTION,
        "custom: the units that demonstrations must cover",
        _one_of("auto", "words", "characters"),
    )
    same_context: bool = _option(
        Role.SELECTION, "custom: demonstrations must have the item's context", _flag()
    )
    augment: str = _option(
        Role.SELECTION,
        "how to add made-up examples to the training set",
        _one_of("none", "subs", "geca"),
    )

    instruction: str = _option(
        Role.PROMPT,
        "the prompt's first line",
        _text("Convert each input to its output. Reply with the output only.", may_be_empty=True),
    )
    prompt: str = _option(
        Role.STEPS, "whether demonstrations show worked steps", _one_of("plain", "steps")
    )
    instruction_role: str = _option(
        Role.ADAPTATION, "which chat message holds the instruction", _one_of("system", "user")
    )
    max_prompt_tokens: int | None = _option(
        Role.PROMPT,
        "drop demonstrations until the prompt has at most this many tokens",
        _count(None, "none"),
    )
    tokenizer: str = _option(
        Role.ADAPTATION,
        "the tokenizer that counts a prompt's tokens: a Hub name or folder",
        _text("openai-community/gpt2"),
    )
    thinking_end: str | None = _option(
        Role.ADAPTATION,
        "for a model whose prompt opens its thinking: the text that ends it, such as </think>",
        _text(),
    )

    mode: str = _option(
        Role.KIND,
        "score the model's reply, or the gold's probability",
        _one_of("generate", "likelihood"),
    )
    part: str = _option(Role.KIND, "the test set or the development set", _one_of("test", "dev"))
    relabel: str = _option(
        Role.KIND,
        "replace the words of the targets, or of the inputs too, with made-up ones",
        _one_of("none", "outputs", "both"),
    )
    relabel_seed: int = _option(Role.KIND, "the seed for the made-up words", _whole_number(0))
    fresh_seed: int = _option(Role.KIND, "the seed for mc2_fresh's languages", _whole_number(0))
    test_size: int | None = _option(Role.ITEMS, "how many test items to use", _count(1000, "all"))
    train: str | None = _option(Role.POOL, "custom: the training file", _text())
    test: str | None = _option(Role.ITEMS, "custom: the test file", _text())
    dev: str | None = _option(Role.ITEMS, "custom: the development file, for part=dev", _text())
    data: str | None = _option(
        Role.ITEMS, "custom: a folder from `mc2 split`, in place of train, dev and test", _text()
    )
    input_column: str = _option(Role.ITEMS, "custom: the column of inputs", _text("input"))
    target_column: str = _option(Role.ITEMS, "custom: the column of targets", _text("target"))
    context_column: str | None = _option(
        Role.ITEMS, "custom: a column that is shown but not used to select", _text()
    )
    header: bool = _option(
        Role.ITEMS, "custom: whether the first row names the columns", _flag(default=True)
    )
    quoting: str = _option(
        Role.ITEMS, "custom: whether double quotes enclose cells", _one_of("csv", "none")
    )
    encoding: str | None = _option(
        Role.ITEMS, "custom: the files' encoding, if it is not found from their bytes", _text()
    )
    bad_rows: str = _option(
        Role.ITEMS, "custom: what to do with a row that cannot be used", _one_of("refuse", "skip")
    )
    scorer: str = _option(
        Role.ITEMS,
        "custom: how replies are compared (auto, text, exact, sql, brackets or json)",
        _text("auto"),
    )

    label: str | None = _option(Role.NAME, "what `mc2 report` calls the model", _text())
    device: str = _option(
        Role.RUNTIME, "torch device for the chunker's and the matcher's models", _text("auto")
    )
    prebuilt: bool = _option(
        Role.RUNTIME, "use the selections that ship with the package", _flag(default=True)
    )
    same_model: bool = _option(
        Role.RUNTIME, "reuse stored replies without a check that they are this model's", _flag()
    )
    selections: str | None = _option(
        Role.RUNTIME, "use the demonstrations saved in this folder by `mc2 select`", _text()
    )

    given: Mapping[str, Any] = field(default_factory=dict)  # the ones that the user set

    def as_metadata(self) -> dict[str, Any]:
        """The options that the user set, as lm-eval's `--metadata` spells them."""
        return {METADATA_PREFIX + name: value for name, value in self.given.items()}


OPTIONS: dict[str, Option] = {
    one.name: one.metadata["option"] for one in fields(Options) if one.metadata
}


def options_with_role(*roles: Role) -> list[str]:
    """The names of the options that have one of these roles."""
    return [name for name, option in OPTIONS.items() if option.role in roles]


def parse_options(
    values: Mapping[str, object], allowed: Collection[str] = OPTIONS, prefix: str = ""
) -> Options:
    """Check and coerce `values`. `prefix` is how the user spells the names."""
    given: dict[str, Any] = {}
    for name, value in values.items():
        if name not in allowed:
            names = ", ".join(prefix + option for option in allowed)
            raise UserError(f"{prefix}{name} is not an option. The options are: {names}.")
        accepted = OPTIONS[name].values
        try:
            given[name] = accepted.parse(value)
        except ValueError:
            raise UserError(
                f"{prefix}{name}={value!r} is not valid: use {accepted.described}."
            ) from None
    return Options(**given, given=given)


def options_from_metadata(metadata: Mapping[str, object]) -> Options:
    """Read the `mc2_` keys alone: lm-eval puts the model's arguments, API keys too, beside them."""
    ours = {
        key.removeprefix(METADATA_PREFIX): value
        for key, value in metadata.items()
        if key.startswith(METADATA_PREFIX)
    }
    return parse_options(ours, prefix=METADATA_PREFIX)
