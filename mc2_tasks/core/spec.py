"""A run, described once. Each option is a field here, and a function takes the part that it reads.

`core/options.py` parses `--metadata`, the commands' flags and `Selector`'s keywords into a
`RunSpec`, and `results/signatures.py` reads one back from stored results.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

DEFAULT_SEED = 1234  # lm-eval's
API = "api"  # the name of this package's own backend
ZERO_SHOT = "zero_shot"  # what `mc2 compare` calls the method of its baseline
GIVEN = "given"  # in place of a method's name, where items bring their own demonstrations


def _as_text(value: object) -> object:
    """Undo lm-eval's guess of a type. A whole number can be written back, but `1.50` cannot."""
    return value if isinstance(value, float | list | tuple | dict | set | None) else str(value)


AnyText = Annotated[str, BeforeValidator(_as_text), Field(strict=True)]
Text = Annotated[AnyText, Field(min_length=1)]
Count = Annotated[PositiveInt, BeforeValidator(str)]  # through text, so that True is no 1
Size = Annotated[NonNegativeInt, BeforeValidator(str)]
Number = Annotated[int, BeforeValidator(str)]


def option(default: object, about: str, text: str = "NAME") -> Any:
    """Declare a field that users can set. Where None is the default, `about` says what it means.

    `text` is what `--help` calls its value, if that may be any text.
    """
    return field(default=default, metadata={"about": about, "text": text})


@dataclass(frozen=True)
class ItemSpec:
    """The test items and their scoring. Runs that differ here are two columns of a report."""

    split: str = ""
    mode: Literal["generate", "likelihood"] = option(
        "generate", "score the model's reply, or the gold's probability"
    )
    part: Literal["test", "dev"] = option("test", "the test set or the development set")
    relabel: Literal["none", "outputs", "both"] = option(
        "none", "replace the words of the targets, or of the inputs too, with made-up ones"
    )
    relabel_seed: Number = option(0, "the seed for the made-up words")
    fresh_seed: Number = option(0, "the seed for the items of mc2_fresh and mc2_chains")
    test_size: Count | Literal["all"] | None = option(None, "how many test items (default: 1000)")
    scorer: Text = option(
        "auto",
        "how replies are compared: auto, text, exact, sql, execution, calls, brackets, json or "
        "file.py:function",
    )


@dataclass(frozen=True)
class FileSpec:
    """A user's own files, and how to read them."""

    train: Text | None = option(None, "the training file", "FILE")
    test: Text | None = option(None, "the test file", "FILE")
    dev: Text | None = option(None, "the development file, for part=dev", "FILE")
    data: Text | None = option(
        None, "a folder from `mc2 split`, in place of train, dev and test", "DIR"
    )
    input_column: Text | None = option(None, "the column of inputs (default: input)")
    target_column: Text | None = option(None, "the column of targets (default: target)")
    context_column: Text | None = option(None, "a column that is shown but not used to select")
    database: Text | None = option(
        None, "a SQLite file, or a folder of them, to run SQL on", "PATH"
    )
    database_column: Text | None = option(
        None, "the column that names a row's database (default: db_id)"
    )
    cluster_column: Text | None = option(
        None, "a column whose equal values mark items that are not independent"
    )
    header: bool = option(True, "whether the first row names the columns")
    quoting: Literal["csv", "none"] | None = option(None, "whether double quotes enclose cells")
    encoding: Text | None = option(None, "the files' encoding (default: found from the bytes)")
    bad_rows: Literal["refuse", "skip"] = option(
        "refuse", "what to do with a row that cannot be used"
    )


@dataclass(frozen=True)
class PoolSpec:
    """The training examples that an item may be shown."""

    augment: Literal["none", "subs", "geca"] = option("none", "how to add made-up examples")
    primitives: Literal["auto", "words", "characters"] = option(
        "auto", "the units of an input that demonstrations must cover"
    )
    same_context: bool = option(False, "demonstrations must have the item's database or context")


@dataclass(frozen=True)
class SelectionSpec:
    """How demonstrations are chosen. Runs that differ only here are rivals, or repeats of one."""

    method: str = "mc2"
    shots: int = 1  # for each primitive: lm-eval's num_fewshot
    seed: int | None = DEFAULT_SEED
    chunker: Literal["ppl", "benepar"] = option("ppl", "how MC2 cuts an input into a tree")
    matcher: Literal["vector", "bm25"] = option("vector", "how similarity is measured")
    ppl_model: Text | None = option(None, "the ppl chunker's language model (default: GPT-2)")
    parser_model: Text | None = option(None, "the benepar chunker's parser")
    embedding_model: Text | None = option(None, "the vector matcher's sentence encoder")
    token_model: Text | None = option(None, "the setbsr method's token encoder")
    token_layer: Count | Literal["published"] = option("published", "the layer that setbsr reads")
    visit: Literal["bfs", "dfs"] = option("bfs", "MC2 visits its tree breadth- or depth-first")
    degree: Literal["spread", "root"] = option(
        "spread", "which phrases get the extra demonstrations of a parse tree"
    )
    coverage: Literal["always", "if_needed"] = option(
        "always", "when a demonstration must contain the primitive that it is chosen for"
    )
    diversity: bool = option(False, "global matching prefers examples unlike those chosen")
    k: Size | None = option(None, "a fixed number of demonstrations for each item")
    precision: Literal["float32", "bfloat16"] = option("float32", "the helper models' precision")
    device: Text = option("auto", "torch device for the helper models")
    prebuilt: bool = option(True, "use the selections that ship with the package")
    selections: Text | None = option(
        None, "replay the demonstrations in this `mc2 select` folder", "DIR"
    )


@dataclass(frozen=True)
class PromptSpec:
    """How the demonstrations and the query are shown."""

    instruction: AnyText | None = option(
        None, "the prompt's first line, if not the task's own", "TEXT"
    )
    prompt: Literal["plain", "steps"] = option("plain", "whether demonstrations show worked steps")
    instruction_role: Literal["system", "user"] = option(
        "system", "which chat message holds the instruction"
    )
    native_tools: bool = option(True, "--model api sends an item's tools as tools, not as text")
    max_prompt_tokens: Count | None = option(None, "drop demonstrations to fit this many tokens")
    tokenizer: Text | None = option(None, "what counts a prompt's tokens (default: GPT-2's)")


@dataclass(frozen=True)
class ModelSpec:
    """The model that answers. Runs that differ here are two rows of a report."""

    name: str = ""
    backend: str = ""
    arguments: Mapping[str, str] = field(default_factory=dict)  # that can change a reply
    label: Text | None = option(None, "what `mc2 report` calls the model")
    same_model: bool = option(False, "reuse stored replies with no check that they are its own")


@dataclass(frozen=True)
class DecodingSpec:
    """How the model is asked, and how its reply is read. Runs that differ here are two rows."""

    settings: Mapping[str, str] = field(default_factory=dict)  # lm-eval's, where they are unusual
    thinking_end: Text | None = option(
        None,
        "for a model whose prompt opens its thinking: the text that ends it, such as </think>",
        "TEXT",
    )


@dataclass(frozen=True)
class RunSpec:
    """All that decides a score."""

    test: ItemSpec = ItemSpec()
    files: FileSpec = FileSpec()
    pool: PoolSpec = PoolSpec()
    selection: SelectionSpec = SelectionSpec()
    prompt: PromptSpec = PromptSpec()
    model: ModelSpec = field(default_factory=ModelSpec)
    decoding: DecodingSpec = field(default_factory=DecodingSpec)
    # What the options came to once data and models were loaded, such as the items' fingerprint and
    # a helper model's commit. The signature prints these. Empty until a run's items are known.
    signed: Mapping[str, str] = field(default_factory=dict)

    def with_values(self, **values: Any) -> "RunSpec":
        """Return a copy with these fields changed, in whichever parts hold them."""
        parts: dict[str, Any] = {}
        for name, part in vars(self).items():
            own = {
                key: value for key, value in values.items() if key in getattr(part, "__dict__", ())
            }
            parts |= {name: replace(part, **own)} if own else {}
        return replace(self, **parts)


def is_chat_api(backend: str) -> bool:
    """Tell from an lm-eval backend's name or class whether it sends messages to a server."""
    return backend == API or "chat" in backend.lower() or "litellm" in backend.lower()
