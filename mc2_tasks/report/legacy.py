"""Only for sample logs that earlier releases wrote: rescores them in memory by today's rules."""

from dataclasses import dataclass, field

from mc2_tasks.core.examples import AnnotatedExample, make_items
from mc2_tasks.pipeline.grading import Grader, item_metrics
from mc2_tasks.prompting.format import LABELS
from mc2_tasks.report.logs import Record, prompt_of
from mc2_tasks.scoring.thinking import Thinking, opens_thinking

# These remove thinking that closed, so that a reply without the mark may be a finished one.
_STRIP_THINKING = ("hf", "hf-auto", "huggingface", "vllm", "sglang", "local-chat-completions")


@dataclass
class Rescorer:
    """Gives each record the id, scores and notes that a run today would have logged."""

    grader: Grader
    backend: str
    think_end_token: str | None
    repeats: int
    instruction: str
    stored: list[float] = field(default_factory=list)  # each record's exact match as it was
    lacks_instruction: bool = False  # lm-eval drops it where a template refuses a system message

    def __call__(self, record: Record) -> None:
        doc, prompt, end = record["doc"], prompt_of(record), self.think_end_token
        was_stripped = bool(end) and self.backend in _STRIP_THINKING
        is_open = opens_thinking(prompt) and not was_stripped
        thinking = Thinking(is_open, None if was_stripped else end)
        (item,) = make_items(
            [AnnotatedExample(doc["input"], doc["target"], doc.get("context", ""))]
        )
        replies = record["resps"][0][: self.repeats]
        grades = [self.grader.score(item, reply, thinking) for reply in replies]

        self.stored.append(record["exact_match"])
        self.lacks_instruction |= self.instruction.strip() not in prompt
        record.update(item_metrics(grades))
        shots, answers = prompt.count(f"\n{LABELS.output}:") - 1, [g.answer.note() for g in grades]
        doc.update(id=item.id, mc2={"shots": shots, "answers": answers})
