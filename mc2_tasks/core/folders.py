"""Where the package keeps things."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def data_dir() -> Path:
    """Give the folder that holds downloaded benchmarks."""
    return _folder("MC2_DATA_DIR", "data")


def cache_dir() -> Path:
    """Whatever can be recomputed."""
    return _folder("MC2_CACHE_DIR", "cache")


def replies_dir() -> Path:
    """Give the folder for what cost money or cannot be recomputed, and has no output folder."""
    return _folder("MC2_REPLIES_DIR", "replies")


def task_configs_dir() -> Path:
    """Find the task YAML files: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    shipped = package / "task_configs"
    return shipped if shipped.is_dir() else package.parent / "task_configs"


def _folder(variable: str, default_name: str) -> Path:
    chosen = os.environ.get(variable) or user_cache_path("mc2-tasks") / default_name
    return Path(chosen).expanduser().absolute()
