"""Brings a sample log of an earlier task version up to today's rules. No file is changed."""

from dataclasses import dataclass, field

from mc2_tasks.prompting.format import count_demonstrations
from mc2_tasks.report.logs import Record, prompt_of
from mc2_tasks.scoring.scorer import Scorer
from mc2_tasks.scoring.thinking import Thinking, opens_thinking, text_of

# These remove thinking that closed, so that a reply without the mark may be a finished one.
_STRIP_THINKING = ("hf", "hf-auto", "huggingface", "vllm", "sglang", "local-chat-completions")


@dataclass
class Rescorer:
    """Gives each record the scores and notes that a run today would have logged."""

    scorer: Scorer
    backend: str
    think_end_token: str | None
    repeats: int
    instruction: str
    stored: list[float] = field(default_factory=list)  # each record's exact match as it was
    lacks_instruction: bool = False  # lm-eval drops it where a template refuses a system message

    def __call__(self, record: Record) -> None:
        prompt, end = prompt_of(record), self.think_end_token
        was_stripped = bool(end) and self.backend in _STRIP_THINKING
        is_open = opens_thinking(prompt) and not was_stripped
        thinking = Thinking(is_open, None if was_stripped else end)
        replies = record["resps"][0][: self.repeats]
        answers = [self.scorer.read(text_of(reply), thinking) for reply in replies]

        self.stored.append(record["exact_match"])
        self.lacks_instruction |= self.instruction.strip() not in prompt
        record.update(self.scorer.score_all(answers, record["doc"]["target"]))
        record["doc"]["mc2"] = {
            "shots": count_demonstrations(prompt),
            "answers": [answer.note() for answer in answers],
        }
