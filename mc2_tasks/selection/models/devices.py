"""Where helper models run, and at what precision."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator

from mc2_tasks.core.errors import UserError, one_line, warn_once

# Linux shows a GPU as one of these: NVIDIA's, Jetson's, AMD's, and any under WSL.
_GPU_FILES = ("/dev/nvidiactl", "/dev/nvmap", "/dev/kfd", "/dev/dxg")

_precision_lock = threading.RLock()


def means_cpu(option: str) -> bool:
    """Whether that is certain without importing torch, which would take a cached run seconds."""
    has_no_gpu = sys.platform == "linux" and not any(map(os.path.exists, _GPU_FILES))
    return option == "cpu" or (option == "auto" and has_no_gpu)


def find_device(option: str) -> str:
    """Find the torch device that the option `device` means."""
    import torch

    if option == "auto":
        device = _automatic()
        if device != "cpu":
            warn_once(f"helper models run on {device}; mc2_device=cpu keeps them off it")
        return device
    try:
        return str(torch.empty(0, device=option).device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(f"mc2_device={option} cannot be used: {one_line(error)}") from None


def _automatic() -> str:
    """lm-eval does not tell a task its `--device`, but by now it has loaded the evaluated model."""
    import torch

    state = getattr(sys.modules.get("accelerate.state"), "PartialState", None)
    if state and state._shared_state.get("num_processes", 1) > 1:
        return str(state().device)
    if not torch.cuda.is_available():
        return "mps" if torch.backends.mps.is_available() else "cpu"
    gpus = range(torch.cuda.device_count())
    in_use = [gpu for gpu in gpus if torch.cuda.memory_allocated(gpu)]
    return f"cuda:{in_use[0] if in_use else int(os.environ.get('LOCAL_RANK', 0)) % len(gpus)}"


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """Switches TF32 and its like off meanwhile: their noise exceeds our margins for close calls.

    The setting belongs to the whole process, so threads take turns.
    """
    import torch

    with _precision_lock:
        restore = _saved_precision()
        torch.set_float32_matmul_precision("highest")
        try:
            yield
        finally:
            restore()


def _saved_precision() -> Callable[[], None]:
    import torch

    # Since 2.9 torch has a setting for each backend, and may then refuse to give the overall one.
    backends = (torch.backends.cuda.matmul, getattr(torch.backends.mkldnn, "matmul", None))
    each = [
        (backend, backend.fp32_precision)
        for backend in backends
        if backend and hasattr(backend, "fp32_precision")
    ]
    try:
        overall = torch.get_float32_matmul_precision()
    except RuntimeError:
        overall = "highest"

    def restore() -> None:
        torch.set_float32_matmul_precision(overall)
        for backend, precision in each:
            backend.fp32_precision = precision

    return restore
