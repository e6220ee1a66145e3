"""Makes the tasks known to lm-eval, which has no entry point for them.

The wheel must not write into `lm_eval/`, as that would shadow an editable clone. So one-line stubs
go beside the real `lm_eval.tasks`. After an uninstall, lm-eval skips them quietly.
"""

import importlib.util
import json
import shutil
from pathlib import Path

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.files import write_whole
from mc2_tasks.core.folders import task_configs_dir


def stub_folder() -> Path:
    """Where the stubs go. Finding it does not import lm-eval."""
    spec = importlib.util.find_spec("lm_eval")
    if spec is None or spec.origin is None:
        raise UserError("lm-eval is not installed here. Run: pip install 'lm-eval[hf,api]'")
    return Path(spec.origin).parent / "tasks" / "mc2_registered"


def register() -> int:
    """Write a stub for each task and group, and say how many."""
    folder = stub_folder()
    configs = {config.name: config for config in task_configs_dir().rglob("*.yaml")}
    try:
        write_whole(folder / ".gitignore", "*\n")  # keeps a clone of lm-eval clean
        for name, config in configs.items():
            write_whole(folder / name, f"include: {json.dumps(str(config), ensure_ascii=False)}\n")
    except UserError as error:
        raise UserError(f'{error} Pass --include_path "$(mc2 path)" to lm_eval instead.') from None
    for stub in folder.glob("*.yaml"):
        if stub.name not in configs:
            stub.unlink()
    return len(configs)


def unregister() -> None:
    if stub_folder().exists():
        shutil.rmtree(stub_folder())
