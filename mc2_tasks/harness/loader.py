"""The plans of tasks that only lm-eval can load: those in a user's own YAML files."""

from collections.abc import Sequence

from lm_eval.tasks import TaskManager

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import METADATA_PREFIX, Options
from mc2_tasks.harness.task import SelectingTask
from mc2_tasks.pipeline.catalogue import require_known
from mc2_tasks.pipeline.plan import Plan
from mc2_tasks.storage.folders import task_configs_dir


def load_plans(
    names: Sequence[str], folder: str, options: Options, num_fewshot: int | None, seed: int
) -> list[Plan]:
    """The plans of these tasks and groups, each once. They are this package's or in `folder`."""
    manager = TaskManager(
        include_path=[task_configs_dir(), folder],
        include_defaults=False,
        metadata={METADATA_PREFIX + name: value for name, value in options.given.items()},
    )
    require_known(names, manager.all_tasks)
    tasks = {name: task for one in names for name, task in manager.load(one)["tasks"].items()}
    plans = []
    for name, task in tasks.items():
        if not isinstance(task, SelectingTask):
            raise UserError(f"{name} is not a task of the class SelectingTask.")
        task.set_fewshot_seed(seed)
        plans.append(task.plan(num_fewshot))
    return plans
