"""`lm_eval run`, with this package's tasks and its `api` backend at hand."""

import argparse
import functools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from lm_eval._cli.run import Run
from lm_eval.config.evaluate_config import EvaluatorConfig
from lm_eval.utils import setup_logging, simple_parse_args_string

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.folders import task_configs_dir
from mc2_tasks.core.options import options_from_metadata
from mc2_tasks.core.processes import is_first_process
from mc2_tasks.core.spec import API
from mc2_tasks.harness.backends.backend import rough_count
from mc2_tasks.prompts.tokens import TOKENS_ROUND_A_MESSAGE
from mc2_tasks.results.completions import forecast_of_price
from mc2_tasks.results.secrets import holds_a_key
from mc2_tasks.tasks.registration import stub_folder


class _EstimatedError(Exception):
    """Ends a dry run, with what it has to say."""


def run(flags: Sequence[str]) -> str | None:
    """Run lm-eval with its own flags. With `--dry-run`, send nothing and return an estimate."""
    commands = argparse.ArgumentParser("mc2").add_subparsers()
    Run.create(commands)
    parser = commands.choices["run"]
    parser.prog = "mc2 run"
    parser.usage = "mc2 run --tasks TASK,... --model BACKEND --model_args ..."
    parser.add_argument("--dry-run", action="store_true", help="only estimate tokens and price")
    args = parser.parse_args(flags)
    is_dry = vars(args).pop("dry_run")
    # The flags lie over any --config file, and only then is it known which backend runs.
    given = EvaluatorConfig.load_yaml_config(args.config) if args.config else {}
    given |= {name: value for name, value in vars(args).items() if value}
    args.include_path = [str(task_configs_dir()), *filter(None, [given.get("include_path")])]
    setup_logging(logging.WARNING)  # LMEVAL_LOG_LEVEL=INFO brings back the rest
    logging.getLogger("lm_eval.tasks._index").addFilter(_is_not_about_a_stub)
    if given.get("model") == API:
        return _run_on_api(args, given, is_dry) if is_first_process() else None
    if is_dry:
        raise UserError("--dry-run is for --model api. `mc2 select` counts any model's tokens.")
    args.func(args)
    return None


def _is_not_about_a_stub(record: logging.LogRecord) -> bool:
    """Tell whether to keep a log record, which is so unless it names a `mc2 register` stub.

    `mc2 run` brings the tasks itself, so lm-eval would warn that each one replaces its stub.
    """
    return str(stub_folder()) not in record.getMessage()


def _run_on_api(args: argparse.Namespace, given: dict[str, Any], is_dry: bool) -> str | None:
    from mc2_tasks.harness.backends.api.model import KEEPING, Keeping

    arguments = given.get("model_args") or {}
    arguments = dict(
        simple_parse_args_string(arguments) if isinstance(arguments, str) else arguments
    )
    key = arguments.pop("api_key", None)
    if holds_a_key(str(arguments.get("base_url", ""))):
        raise UserError("lm-eval would log and store the key in base_url. Give it as api_key.")
    options = options_from_metadata(arguments | (given.get("metadata") or {}))
    output = given.get("output_path") and Path(given["output_path"])
    folder = output and (output.parent if output.suffix == ".json" else output)
    dry_run = functools.partial(_estimate, str(arguments.get("model"))) if is_dry else None
    args.model_args, args.apply_chat_template = arguments, True
    args.use_cache = ""  # the model keeps its own replies, and more of each
    token = KEEPING.set(
        Keeping(folder, options.get("same_model", False), key and str(key), dry_run)
    )
    try:
        args.func(args)
    except _EstimatedError as estimate:
        return str(estimate)
    finally:
        KEEPING.reset(token)
    return None


def _estimate(model: str, questions: Sequence[Any]) -> NoReturn:
    distinct = {question.key(is_greedy=False): question for question in questions}.values()
    turns = (message for question in distinct for message in question.messages)
    prompts = sum(rough_count(message["content"]) + TOKENS_ROUND_A_MESSAGE for message in turns)
    answers = sum(rough_count(question.gold) for question in distinct)
    room = sum(question.settings.get("max_gen_toks", 256) for question in distinct)
    raise _EstimatedError(
        f"{len(distinct):,} requests, with about {prompts:,} input tokens. "
        + forecast_of_price(model, len(distinct), prompts, answers, room)
    )
