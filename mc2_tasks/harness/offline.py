"""Drives tasks as lm-eval would, with no evaluated model. The commands are built on this."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lm_eval.tasks import TaskManager

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import METADATA_PREFIX
from mc2_tasks.core.pool import Example
from mc2_tasks.core.primitives import PrimitiveRule, collapse_whitespace
from mc2_tasks.core.signature import Signature
from mc2_tasks.harness.task import SelectingTask
from mc2_tasks.pipeline.engine import DEFAULT_SEED
from mc2_tasks.pipeline.selection_file import SelectedItem
from mc2_tasks.storage.folders import task_configs_dir


@dataclass(frozen=True)
class OfflineTask:
    """The package's own view of a task, whose members are private because its class is public."""

    task: SelectingTask

    @property
    def name(self) -> str:
        return str(self.task.config.task)

    @property
    def rule(self) -> PrimitiveRule:
        return self.task._rule

    def items(self, limit: int | None) -> list[Example]:
        return [self.task._example_of(doc) for _, doc in self.task.doc_iterator(limit=limit)]

    def select(self, limit: int | None) -> tuple[list[SelectedItem], Signature]:
        self.task.build_all_requests(limit=limit)
        return list(map(self.task._selected_item, self.task._tested)), self.task._signature()

    def select_for(self, text: str) -> SelectedItem:
        blank = dict.fromkeys(self.task.features, "")
        return self.task._selected_item(blank | {self.task._input_field: collapse_whitespace(text)})

    def score(self, replies: Sequence[str | None]) -> dict[str, float]:
        """The task's metrics for replies to its first items, through its own filters."""
        self.task.set_config("num_fewshot", 0)  # no prompt is sent, so nothing need be selected
        self.task.build_all_requests(limit=len(replies))
        for instance, reply in zip(self.task.instances, replies, strict=True):
            instance.resps = [reply or ""]
        self.task.apply_filters()
        scores = [
            self.task.process_results(instance.doc, [next(iter(instance.filtered_resps.values()))])
            for instance in self.task.instances
        ]
        aggregate = self.task.aggregation()
        return {name: aggregate[name]([one[name] for one in scores]) for name in scores[0]}


def load_tasks(
    names: Sequence[str],
    options: Mapping[str, object],
    include_path: str | None = None,
    num_fewshot: int | None = None,
    seed: int = DEFAULT_SEED,
) -> list[OfflineTask]:
    """The tasks of these names and groups, each once."""
    manager = TaskManager(
        include_path=[task_configs_dir(), *filter(None, [include_path])],
        include_defaults=False,
        metadata={METADATA_PREFIX + name: value for name, value in options.items()},
    )
    tasks: dict[str, object] = {}
    for name in names:
        if name not in manager.all_tasks:
            close = ", ".join(difflib.get_close_matches(name, manager.all_tasks, cutoff=0))
            raise UserError(f"there is no task or group {name!r}. The closest are: {close}.")
        tasks |= manager.load(name)["tasks"]
    loaded = []
    for name, task in tasks.items():
        if not isinstance(task, SelectingTask) or task.OUTPUT_TYPE != "generate_until":
            raise UserError(f"{name} is not a generation task of the class SelectingTask.")
        if num_fewshot is not None:
            task.set_config("num_fewshot", num_fewshot)
        task.set_fewshot_seed(seed)
        loaded.append(OfflineTask(task))
    return loaded
