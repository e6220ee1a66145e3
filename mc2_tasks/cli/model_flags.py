"""lm-eval's flags, for the commands that run a model."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from mc2_tasks.cli.arguments import at_least

if TYPE_CHECKING:
    from mc2_tasks.harness.runner import ModelFlags


def add_model_arguments(parser: ArgumentParser, default: str | None) -> None:
    group = parser.add_argument_group("as for lm_eval")
    group.add_argument("--model", default=default, metavar="BACKEND")
    group.add_argument("--model_args", default="", metavar="NAME=VALUE,...")
    group.add_argument("--gen_kwargs", metavar="NAME=VALUE,...")
    group.add_argument("--apply_chat_template", action="store_true")
    group.add_argument("--batch_size", type=at_least(1), default=1, metavar="N")
    group.add_argument("--device", dest="model_device", metavar="DEVICE")
    group.add_argument("--limit", type=at_least(1), metavar="N")
    parser.add_argument(
        "--same-model",
        action="store_true",
        help="resume with the stored replies unchecked, for a model whose replies vary",
    )


def model_flags(args: Namespace) -> "ModelFlags":
    from mc2_tasks.harness.runner import ModelFlags, parse_arguments

    arguments, generation = map(parse_arguments, (args.model_args, args.gen_kwargs))
    others = args.batch_size, args.model_device, args.same_model
    return ModelFlags(args.model, arguments, generation, args.apply_chat_template, *others)
