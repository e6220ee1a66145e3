"""Only for results that earlier releases wrote. No file is changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mc2_tasks.core.examples import AnnotatedExample, Item, make_items
from mc2_tasks.core.spec import RunSpec
from mc2_tasks.data.benchmarks import all_splits, all_syntaxes
from mc2_tasks.data.benchmarks.fresh import seed_name
from mc2_tasks.prompts.format import LABELS
from mc2_tasks.results.logs import prompt_of, read_log
from mc2_tasks.results.metrics import KNOWN
from mc2_tasks.results.runs import Run
from mc2_tasks.results.samples import Record
from mc2_tasks.scoring.extraction import Rule
from mc2_tasks.scoring.likelihood import GREEDY_MATCH
from mc2_tasks.scoring.scorer import FILTER, MAJORITY
from mc2_tasks.scoring.thinking import Thinking, is_end_of_turn, opens_thinking
from mc2_tasks.tasks.grading import Grader, ScorerGrader, find_scorer, item_metrics
from mc2_tasks.tasks.source import Source, split_source
from mc2_tasks.tasks.versions import versions_of

# These remove thinking that closed, so that a reply without the mark may be a finished one.
_STRIP_THINKING = ("hf", "hf-auto", "huggingface", "vllm", "sglang", "local-chat-completions")


def facts(spec: RunSpec) -> dict[str, Any]:
    """Stand in for `Plan.facts`, in results that lack them."""
    items, source = int(spec.signed["items"].partition("@")[0]), _source(spec)
    rooms = [source and source.room(chat=chat) for chat in (False, True)]
    return {"distinct_items": items, "effective_items": items, "usual_max_gen_toks": rooms}


def without_seed(spec: RunSpec) -> RunSpec:
    """Hide a private seed of fresh languages, which older results spell out."""
    if not spec.test.fresh_seed:
        return spec
    return _signed(spec.with_values(fresh_seed=0), fresh_seed=seed_name(spec.test.fresh_seed))


def with_todays_likelihoods(run: Run, results: Mapping[str, Any], notes: list[str]) -> Run:
    """Give an older run of likelihoods today's version, less a `greedy_match` that was wrong.

    A chat model without its template was marked wrong for ending its turn after a right answer.
    """
    spec = _up_to_date(run.spec)
    if spec.test.mode != "likelihood" or spec == run.spec:
        return run
    scores = run.scores
    if "chat" not in spec.decoding.settings and is_end_of_turn(
        str(results.get("tokenizer_eos_token", [""])[0])
    ):
        scores = {metric: score for metric, score in scores.items() if metric.name != GREEDY_MATCH}
        note = f"{run.model}: greedy_match is left out where an earlier release undercounted it."
        notes += [] if note in notes else [note]
    return replace(run, spec=spec, scores=scores)


def rescored(run: Run, path: Path, filter_name: str, config: Mapping[str, Any]) -> Run | None:
    """Score a run's logged replies by today's rules. Gives None if it needs no rescoring."""
    spec = _up_to_date(run.spec)
    if spec == run.spec or filter_name != FILTER:
        return None
    source, repeats = _source(spec), int(config.get("repeats", 1))
    # With no judge, since a report must not need a database.
    grader = ScorerGrader(
        replace(find_scorer(spec.test.scorer), has_steps=bool(source and source.steps)),
        source.relabelling if source else None,
    )
    rescorer = _Rescorer(grader, run, config, repeats)
    metrics = list(dict.fromkeys([*run.scores, KNOWN[MAJORITY]] if repeats > 1 else run.scores))
    names = [metric.name for metric in metrics]
    log = read_log(path, FILTER, names, is_split=True, amend=rescorer)
    run.require_agreement(metrics[0], path, rescorer.stored)
    how = {
        **({"instruction_role": "dropped"} if rescorer.lacks_instruction else {}),
        **({"repeats": str(repeats)} if repeats > 1 else {}),
    }
    return replace(
        run,
        spec=_signed(spec, **how),
        scores={metric: float(log.scores[metric.name].mean()) for metric in metrics},
        log=log,
        distinct_items=log.distinct_items,
        is_rescored=True,
    )


def _signed(spec: RunSpec, **fields: str) -> RunSpec:
    return replace(spec, signed={**spec.signed, **fields})


def _up_to_date(spec: RunSpec) -> RunSpec:
    """Give a run today's task version, if its own had today's prompts."""
    if spec.test.scorer not in all_syntaxes():
        return spec
    versions = versions_of(spec.test)
    has_same_prompts = spec.signed["version"] in versions.with_same_prompts()
    return _signed(spec, version=str(versions.current)) if has_same_prompts else spec


def _source(spec: RunSpec) -> Source | None:
    """Make a benchmark's source. It reads no data unless it must undo a relabelling."""
    if not spec.test.scorer or spec.test.split not in all_splits():
        return None
    return split_source(RunSpec(replace(spec.test, part="test"), prompt=spec.prompt))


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
        if record["filter"] != FILTER:
            return
        doc, replies = record["doc"], record["resps"][0][: self.repeats]
        plain = doc.get("plain", doc)
        example = AnnotatedExample(plain["input"], plain["target"], plain.get("context", ""))
        item = Item(doc.setdefault("id", make_items([example])[0].id), example)
        notes = doc.setdefault("mc2", {})
        earlier = [answer["rule"] for answer in notes.get("answers", ())]
        thinking = [self._thinking(rule) for rule in earlier] or self._of_version_1(record, notes)
        grades = [self.grader.score(item, *pair) for pair in zip(replies, thinking, strict=False)]
        self.stored.append(record["exact_match"])
        record.update(item_metrics(grades), filtered_resps=[grades[0].answer])
        notes["answers"] = [grade.answer.note() for grade in grades]
        if earlier == [Rule.TOO_LONG] and not record["well_formed"]:
            notes["answers"][0]["rule"] = Rule.TOO_LONG

    def _thinking(self, logged_rule: str) -> Thinking:
        end = self.config["metadata"].get("mc2_thinking_end")
        mark = self.run.spec.model.arguments.get("think_end_token", "")
        return Thinking(logged_rule == Rule.CUT_OFF, end or (None if mark.isdigit() else mark))

    def _of_version_1(self, record: Record, notes: dict[str, Any]) -> list[Thinking]:
        """Work out the notes of a version 1 record from its prompt: that version logged none."""
        prompt, end = prompt_of(record), self.run.spec.model.arguments.get("think_end_token")
        notes["shots"] = prompt.count(f"\n{LABELS.output}:") - 1
        self.lacks_instruction |= self.config.get("description", "").strip() not in prompt
        if end and self.run.spec.model.backend in _STRIP_THINKING:
            return [Thinking()] * self.repeats
        return [Thinking(opens_thinking(prompt), end)] * self.repeats
