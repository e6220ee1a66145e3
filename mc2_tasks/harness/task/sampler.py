"""The few-shot sampler: where lm-eval asks for a document's demonstrations."""

from typing import Any

from lm_eval.api.samplers import ContextSampler

from mc2_tasks.core.spec import DEFAULT_SEED
from mc2_tasks.harness.task.documents import Document, Documents
from mc2_tasks.prompts.limit import Render
from mc2_tasks.tasks.plan import Plan
from mc2_tasks.tasks.prompted import PromptedItem


class SelectionSampler(ContextSampler):  # type: ignore[misc]
    """Samples with MC², or with the task's other method, in place of at random."""

    seed: int | None = DEFAULT_SEED

    def attach(self, plan: Plan, documents: Documents) -> None:
        """Take the plan to ask. lm-eval makes a sampler before its task has any documents."""
        self._plan, self._documents = plan, documents
        self.sampled: list[PromptedItem] = []

    def set_rnd(self, rnd: int | None) -> "SelectionSampler":
        """Take the few-shot seed, which only the methods that choose at random read."""
        self.seed = rnd
        return self

    def plan(self, n: int) -> Plan:
        """Give the plan under the seed and the number of shots, which lm-eval sets late."""
        self._plan = self._plan.under(n, self.seed)
        return self._plan

    def sample(
        self, n: int, eval_doc: Document, render: Render | None = None, **_: Any
    ) -> list[Document]:
        """Choose `n` demonstrations for each primitive of a document, in the prompt's order.

        For MC² the plan chunks the input, matches an example to each node, and orders them from
        small to large. It leaves out the first ones if what `render` makes passes a token limit.
        """
        plan, item = self.plan(n), self._documents.item_of(eval_doc)
        self.sampled.append(plan.fitted(item, render or plan.source.layout.text))
        demonstrations, _query = plan.to_show(self.sampled[-1])
        return list(map(self._documents.document_of, demonstrations))
