"""Only for results that earlier releases wrote. No file is changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mc2_tasks.core.examples import AnnotatedExample, Item, make_items
from mc2_tasks.core.legacy import brought_up_to_date
from mc2_tasks.core.options import parse_options
from mc2_tasks.core.signature import Signature
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.data.benchmarks.fresh import seed_name
from mc2_tasks.prompts.format import LABELS
from mc2_tasks.results.logs import Record, prompt_of, read_log
from mc2_tasks.results.metrics import KNOWN
from mc2_tasks.results.runs import Run
from mc2_tasks.scoring.extraction import Rule
from mc2_tasks.scoring.likelihood import GREEDY_MATCH
from mc2_tasks.scoring.scorer import FILTER, MAJORITY
from mc2_tasks.scoring.thinking import Thinking, is_end_of_turn, opens_thinking
from mc2_tasks.tasks.catalogue import current_version
from mc2_tasks.tasks.grading import Grader, ScorerGrader, find_scorer, item_metrics
from mc2_tasks.tasks.source import Source, split_source

# These remove thinking that closed, so that a reply without the mark may be a finished one.
_STRIP_THINKING = ("hf", "hf-auto", "huggingface", "vllm", "sglang", "local-chat-completions")


def facts(signature: Signature) -> dict[str, Any]:
    """In place of `Plan.facts`, for results that lack them."""
    items, source = int(signature.tested["items"].partition("@")[0]), _source(signature)
    rooms = [source and source.room(chat=chat) for chat in (False, True)]
    return {"distinct_items": items, "effective_items": items, "usual_max_gen_toks": rooms}


def without_seed(signature: Signature) -> Signature:
    """Hide a private seed of fresh languages, which older results spell out."""
    if "fresh_seed" not in signature.tested:
        return signature
    hidden = {"fresh_seed": seed_name(signature.tested["fresh_seed"])}
    return replace(signature, tested={**signature.tested, **hidden})


def with_todays_likelihoods(run: Run, results: Mapping[str, Any], notes: list[str]) -> Run:
    """Give an older run of likelihoods today's version, less a `greedy_match` that was wrong.

    A chat model without its template was marked wrong for ending its turn after a right answer.
    """
    signature = _up_to_date(run.signature)
    if signature.tested.get("mode") != "likelihood" or signature == run.signature:
        return run
    scores = run.scores
    if "chat" not in run.flags and is_end_of_turn(str(results.get("tokenizer_eos_token", [""])[0])):
        scores = {metric: score for metric, score in scores.items() if metric.name != GREEDY_MATCH}
        note = f"{run.model}: greedy_match is left out where an earlier release undercounted it."
        notes += [] if note in notes else [note]
    return replace(run, signature=signature, scores=scores)


def rescored(run: Run, path: Path, filter_name: str, config: Mapping[str, Any]) -> Run | None:
    """The run as today's rules score its logged replies. None if it needs no rescoring."""
    signature = _up_to_date(run.signature)
    if signature == run.signature or filter_name != FILTER:
        return None
    source, repeats = _source(signature), int(config.get("repeats", 1))
    grader = source.grader if source else ScorerGrader(find_scorer(signature.tested["scorer"]))
    rescorer = _Rescorer(grader, run, config, repeats)
    metrics = list(dict.fromkeys([*run.scores, KNOWN[MAJORITY]] if repeats > 1 else run.scores))
    names = [metric.name for metric in metrics]
    log = read_log(path, FILTER, names, is_split=True, amend=rescorer)
    run.require_agreement(metrics[0], path, rescorer.stored)
    how = {
        **signature.how,
        **({"instruction_role": "dropped"} if rescorer.lacks_instruction else {}),
        **({"repeats": str(repeats)} if repeats > 1 else {}),
    }
    return replace(
        run,
        signature=replace(signature, how=how),
        scores={metric: float(log.scores[metric.name].mean()) for metric in metrics},
        log=log,
        distinct_items=log.distinct_items,
        is_rescored=True,
    )


def _up_to_date(signature: Signature) -> Signature:
    return brought_up_to_date(signature, current_version(signature))


def _source(signature: Signature) -> Source | None:
    """None for a user's own data. It reads no data unless it must undo a relabelling."""
    tested = signature.tested
    if "scorer" not in tested or tested["split"] not in all_splits():
        return None
    options = {name: tested[name] for name in ("relabel", "relabel_seed") if name in tested}
    steps = {"prompt": "steps"} if signature.how.get("prompt") == "steps" else {}
    return split_source(tested["split"], parse_options(options | steps))


@dataclass
class _Rescorer:
    """Gives each record the id, scores and notes that a run today would have logged."""

    grader: Grader
    run: Run
    config: Mapping[str, Any]
    repeats: int
    stored: list[float] = field(default_factory=list)  # each record's exact match as it was
    lacks_instruction: bool = False  # lm-eval drops it where a template refuses a system message

    def __call__(self, record: Record) -> None:
        doc, replies = record["doc"], record["resps"][0][: self.repeats]
        plain = doc.get("plain", doc)
        example = AnnotatedExample(plain["input"], plain["target"], plain.get("context", ""))
        item = Item(doc.setdefault("id", make_items([example])[0].id), example)
        notes = doc.setdefault("mc2", {})
        earlier = [answer["rule"] for answer in notes.get("answers", ())]
        thinking = [self._thinking(rule) for rule in earlier] or self._of_version_1(record, notes)
        grades = [self.grader.score(item, *one) for one in zip(replies, thinking, strict=False)]
        self.stored.append(record["exact_match"])
        record.update(item_metrics(grades), filtered_resps=[grades[0].answer])
        notes["answers"] = [grade.answer.note() for grade in grades]
        if earlier == [Rule.TOO_LONG] and not record["well_formed"]:
            notes["answers"][0]["rule"] = Rule.TOO_LONG

    def _thinking(self, logged_rule: str) -> Thinking:
        end = self.config["metadata"].get("mc2_thinking_end")
        mark = self.run.arguments.get("think_end_token", "")
        return Thinking(logged_rule == Rule.CUT_OFF, end or (None if mark.isdigit() else mark))

    def _of_version_1(self, record: Record, notes: dict[str, Any]) -> list[Thinking]:
        """That version logged no notes, so they are worked out from the prompt."""
        prompt, end = prompt_of(record), self.run.arguments.get("think_end_token")
        notes["shots"] = prompt.count(f"\n{LABELS.output}:") - 1
        self.lacks_instruction |= self.config.get("description", "").strip() not in prompt
        if end and self.run.flags["backend"] in _STRIP_THINKING:
            return [Thinking()] * self.repeats
        return [Thinking(opens_thinking(prompt), end)] * self.repeats
