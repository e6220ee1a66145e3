"""Which helper model is meant, and where it runs."""

import contextlib
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mc2_tasks.core.errors import UserError, one_line
from mc2_tasks.core.hashing import folder_digest
from mc2_tasks.core.hub import DEFAULT_MODELS, PINNED_REVISIONS
from mc2_tasks.core.spec import SelectionSpec
from mc2_tasks.selection.models.devices import find_device, full_precision, means_cpu


@dataclass(frozen=True)
class HelperModel:
    """A Hub name or a folder, as given in `option`. Nothing here loads the model."""

    option: str
    source: str
    device_option: str
    precision: str
    is_named: bool = True  # by the user, and not the default

    @classmethod
    def of(cls, option: str, spec: SelectionSpec) -> "HelperModel":
        """Look up the model that `option` names, such as `ppl_model`."""
        named = getattr(spec, option)
        source = os.path.expanduser(named or DEFAULT_MODELS[option])
        return cls(option, source, spec.device, spec.precision, bool(named))

    @functools.cached_property
    def revision(self) -> str | None:
        """The Hub commit, or None for a folder."""
        if Path(self.source).is_dir():
            return None
        if self.source in PINNED_REVISIONS:
            return PINNED_REVISIONS[self.source]
        from huggingface_hub import hf_hub_download

        with self.loading():
            return Path(hf_hub_download(self.source, "config.json")).parent.name

    @functools.cached_property
    def identity(self) -> str:
        """Names the weights without naming a path."""
        if self.revision:
            return f"{self.source}@{self.revision[:12]}"
        return f"folder@{folder_digest(Path(self.source))[:12]}"

    @functools.cached_property
    def device(self) -> str:
        """The torch device. `auto` is this rank's GPU, if there is one."""
        return find_device(self.device_option)

    @property
    def cache_key(self) -> tuple[str, str, str]:
        """What decides the model's outputs. Kinds of device round differently."""
        kind = "cpu" if means_cpu(self.device_option) else self.device.partition(":")[0]
        return self.identity, self.precision, kind

    @property
    def has_small_noise(self) -> bool:
        """Whether batching moves results so little that close calls can be found and redone."""
        return self.precision == "float32"

    def download(self) -> None:
        """Put the model into Hugging Face's cache, without its copies for other frameworks."""
        from huggingface_hub import list_repo_files, snapshot_download

        if self.revision is None:
            return
        with self.loading():
            names = list_repo_files(self.source, revision=self.revision)
            weights = ".safetensors" if any(n.endswith(".safetensors") for n in names) else ".bin"
            snapshot_download(
                self.source,
                revision=self.revision,
                allow_patterns=["*.json", "*.txt", "*.model", f"*{weights}"],
                ignore_patterns=["onnx/*", "openvino/*", "coreml/*"],
            )

    @contextlib.contextmanager
    def loading(self) -> Iterator[None]:
        """Turn a failure to load into a message that names the option."""
        with self.running():
            try:
                yield
            except UserError:
                raise
            except (OSError, ValueError) as error:
                raise UserError(
                    f"mc2_{self.option}={self.source} cannot be loaded: {one_line(error)}\n"
                    "Give a model on the Hugging Face Hub or a folder that holds one."
                ) from None

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """At full precision. Turns running out of memory into a message with the remedies."""
        import torch

        try:
            with full_precision():
                yield
        except torch.OutOfMemoryError:
            raise UserError(
                f"{self.device} has no memory left for mc2_{self.option}={self.source}. Either "
                "pass mc2_device=cpu, or run `mc2 select TASK -o DIR` first and replay its "
                "prompts with mc2_selections=DIR."
            ) from None
