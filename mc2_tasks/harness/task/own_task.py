"""Layout and scoring by a task's own YAML, in place of this package's."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.samplers import FirstNSampler
from lm_eval.api.task import ConfigurableTask

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example, Item
from mc2_tasks.core.spec import RunSpec
from mc2_tasks.harness.task.documents import Document, Documents, TaskData
from mc2_tasks.prompts.format import Messages
from mc2_tasks.scoring.scorer import Answer, Grade
from mc2_tasks.tasks.source import Source
from mc2_tasks.tasks.versions import SELECTION_VERSION


@dataclass(frozen=True)
class TaskLayout:
    """Lets lm-eval assemble the prompt, by the templates in the task's YAML."""

    task: ConfigurableTask
    documents: Documents

    def text(self, demonstrations: Sequence[Example], query: Example, **flags: Any) -> Any:
        """Make a prompt. `flags` are those of lm-eval's `fewshot_context`, such as a template."""
        return self.assemble(list(map(self.documents.document_of, demonstrations)), query, **flags)

    def assemble(self, shown: Sequence[Document], query: Example, **flags: Any) -> Any:
        """Make a prompt that shows exactly these documents."""
        task, doc = copy.copy(self.task), self.documents.document_of(query)
        task.sampler = FirstNSampler(shown)
        flags.setdefault("gen_prefix", task.doc_to_prefix(doc))
        return ConfigurableTask.fewshot_context(task, doc, len(shown), **flags)

    def messages(self, demonstrations: Sequence[Example], query: Example) -> Messages:
        flags = {"apply_chat_template": True, "fewshot_as_multiturn": True}
        return list(self.text(demonstrations, query, chat_template=lambda m, **_: m, **flags))


@dataclass(frozen=True)
class TaskGrader:
    """Scores by the task's first filter and its own metrics."""

    task: ConfigurableTask
    documents: Documents

    def score(self, item: Item, reply: str | None, thinking: object = None) -> Grade:
        if self.task.OUTPUT_TYPE != "generate_until":
            raise UserError(f"{self.task.config.task} is not a generation task: it has no replies.")
        doc = self.documents.document_of(item.example)
        request = Instance("generate_until", doc, (), 0, resps=[reply or ""])
        self.task._filters[0].apply([request])
        (filtered,) = request.filtered_resps.values()
        return Grade(self.task.process_results(doc, [filtered]), Answer(filtered))

    def average(self, grades: Sequence[Grade]) -> dict[str, float]:
        aggregate, names = self.task.aggregation(), grades[0].metrics
        return {name: aggregate[name]([grade.metrics[name] for grade in grades]) for name in names}


def task_source(task: ConfigurableTask, data: TaskData, spec: RunSpec) -> Source:
    """Make the source of a user's own task, to which this package gives only demonstrations."""
    if spec.test.relabel != "none":
        raise UserError(f"{task.config.task} cannot be relabelled: only our own splits can.")
    if spec.prompt.prompt != "plain":
        raise UserError(f"{task.config.task} has no grammar to give steps for mc2_prompt.")
    room = int((task.config.generation_kwargs or {}).get("max_gen_toks", 256))
    if task.OUTPUT_TYPE == "multiple_choice":  # no token is shorter than a byte
        room = 1 + max(
            len(choice.encode()) for doc in task.eval_docs for choice in task.doc_to_choice(doc)
        )
    tested = {"version": f"{SELECTION_VERSION}+{task.VERSION}", "split": task.config.task}
    layout, grader = TaskLayout(task, data), TaskGrader(task, data)
    return Source(data, layout, grader, tested, room, options_read=["primitives"])
