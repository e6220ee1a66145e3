"""Tasks that only lm-eval can load: those in a user's own YAML files."""

from collections.abc import Iterable

from lm_eval.tasks import TaskManager

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.folders import task_configs_dir
from mc2_tasks.core.options import Options, as_metadata
from mc2_tasks.harness.task.selecting import SelectingTask
from mc2_tasks.tasks.catalogue import Catalogue
from mc2_tasks.tasks.plan import Plan


class YamlCatalogue(Catalogue):
    """This package's tasks and those in `folder`."""

    def __init__(self, folder: str, options: Options) -> None:
        paths, metadata = [task_configs_dir(), folder], as_metadata(options)
        self._manager = TaskManager(include_path=paths, include_defaults=False, metadata=metadata)

    def names(self) -> list[str]:
        return list(self._manager.all_tasks)

    def plans(self, name: str) -> Iterable[Plan]:
        for task_name, task in self._manager.load(name)["tasks"].items():
            if not isinstance(task, SelectingTask):
                raise UserError(f"{task_name} is not a task of the class SelectingTask.")
            yield task.plan()
