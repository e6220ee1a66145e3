"""lm-eval's flags, for the commands that run a model."""

import re
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from mc2_tasks.cli.arguments import at_least, options_given
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import Options, as_metadata, options_from_metadata
from mc2_tasks.core.spec import API

if TYPE_CHECKING:
    from mc2_tasks.harness.backends.flags import ModelFlags


def true_or_false(text: str) -> bool:
    """Parse an argument that is `true` or `false`, in any case."""
    return bool(("false", "true").index(text.lower()))


def add_model_arguments(parser: ArgumentParser, default: str | None) -> None:
    group = parser.add_argument_group("as for lm_eval")
    usual = f" (default: {default})" if default else ""
    group.add_argument(
        "--model", default=default, metavar="BACKEND", help=f"api, hf, vllm or another{usual}"
    )
    for name, about in (
        ("--model_args", "pretrained=NAME for hf, or model=PROVIDER:NAME for api"),
        ("--gen_kwargs", "generation settings, such as max_gen_toks=8192"),
        ("--metadata", "task options, as mc2_NAME=VALUE"),
    ):
        group.add_argument(name, nargs="+", action="extend", default=[], metavar="A=B", help=about)
    group.add_argument("--apply_chat_template", action="store_true", help="for a local chat model")
    group.add_argument(
        "--fewshot_as_multiturn",
        type=true_or_false,
        nargs="?",
        const=True,
        default=True,
        metavar="X",
        help="false puts all the demonstrations in one message",
    )
    group.add_argument("--system_instruction", metavar="TEXT", help="goes before the instruction")
    group.add_argument("--batch_size", default="1", metavar="N", help="or auto (default: 1)")
    group.add_argument("--device", dest="model_device", metavar="DEVICE", help="such as cpu")
    group.add_argument("--limit", type=at_least(1), metavar="N", help="the first N items only")


def is_chat(args: Namespace) -> bool:
    """Tell whether prompts go as messages, which they always do to our own backend."""
    return bool(args.apply_chat_template or args.model == API)


def model_flags(args: Namespace) -> "ModelFlags":
    from mc2_tasks.harness.backends.flags import ModelFlags, parse_arguments

    if not re.fullmatch(r"[1-9]\d*|auto(:\d+)?", args.batch_size):
        raise UserError(f"--batch_size {args.batch_size} is not a number above 0, or auto.")
    return ModelFlags(
        args.model,
        parse_arguments(args.model_args),
        parse_arguments(args.gen_kwargs),
        is_chat(args),
        args.fewshot_as_multiturn,
        args.system_instruction,
        int(args.batch_size) if args.batch_size.isdigit() else args.batch_size,
        args.model_device,
        options_with_metadata(args).get("same_model", False),
    )


def options_with_metadata(args: Namespace) -> Options:
    """Collect the options, whether given as flags or as lm-eval's `--metadata`."""
    if not args.metadata:
        return options_given(args)
    from mc2_tasks.harness.backends.flags import parse_arguments

    return options_from_metadata(parse_arguments(args.metadata) | as_metadata(options_given(args)))
