"""lm-eval's flags that name a model."""

import argparse
import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lm_eval._cli.utils import MergeDictAction
from lm_eval.api.registry import get_model

from mc2_tasks.core.errors import UserError, one_line
from mc2_tasks.core.spec import API


@dataclass(frozen=True)
class ModelFlags:
    """lm-eval's flags that say which model answers, and how."""

    model: str
    model_args: Mapping[str, Any]
    gen_kwargs: Mapping[str, Any] = field(default_factory=dict)
    apply_chat_template: bool = False
    fewshot_as_multiturn: bool = True
    system_instruction: str | None = None
    batch_size: int | str = 1
    device: str | None = None
    same_model: bool = False  # the user's word that stored replies are this model's

    @property
    def tokenizer(self) -> str | None:
        """The name of the model's own tokenizer, if the backend loads one from the Hub."""
        is_local = self.model in ("hf", "hf-auto", "huggingface", "vllm", "sglang")
        name = self.model_args.get("tokenizer") or self.model_args.get("pretrained")
        return str(name) if is_local else None

    def load(self) -> Any:
        placing = {"batch_size": self.batch_size, "device": self.device}
        if self.model == API:  # which registers it. Only then, since that takes a second
            importlib.import_module("mc2_tasks.harness.backends.api.model")
        try:
            return get_model(self.model).create_from_arg_obj(dict(self.model_args), placing)
        except UserError:
            raise
        except (AssertionError, ImportError, OSError, TypeError, ValueError) as error:
            raise UserError(f"--model {self.model} cannot be loaded: {one_line(error)}") from None


def parse_arguments(given: Sequence[str]) -> dict[str, Any]:
    """Parse the values of a flag such as `--model_args`, as `lm_eval` does."""
    parser = argparse.ArgumentParser("mc2")
    parser.add_argument("arguments", nargs="*", action=MergeDictAction)
    return dict(parser.parse_args([text for text in given if text]).arguments or {})
