"""Loads a user's function that a command names as `file.py:function`."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.hashing import digest


def load_function(reference: str) -> Callable[..., Any]:
    """Load `file.py:function` by running the file, as lm-eval does. Errors keep their traceback."""
    file, _, name = reference.rpartition(":")
    path = Path(file).expanduser().resolve()
    spec = importlib.util.spec_from_file_location(f"{digest(str(path))[:8]}.{path.stem}", path)
    if not (path.is_file() and spec and spec.loader):
        raise UserError(f"{reference}: there is no Python file {file}. Use file.py:function.")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    function = getattr(module, name, None)
    if not callable(function):
        raise UserError(f"{file} has no function {name!r}.")
    found: Callable[..., Any] = function
    return found
