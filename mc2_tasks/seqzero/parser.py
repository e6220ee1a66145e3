"""Fills a query's slots one after another, mixing the untuned model in at one place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from mc2_tasks.seqzero.clauses import Layout
from mc2_tasks.seqzero.mixing import Tokens, build_trie, mix
from mc2_tasks.seqzero.writer import Prompt, Writer


@dataclass(eq=False)
class _Parse:
    prompt: Prompt  # up to the cue of the slot being filled
    gamma: float
    slot: Tokens = ()  # finished once it has the end token
    filled: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Parser:
    """Fills a layout's slots one by one, mixing in the untuned model where the layout says."""

    layout: Layout
    tuned: Writer
    untuned: Writer | None  # None for the tuned model alone

    def parse(self, questions: Sequence[str], gammas: Sequence[float]) -> list[list[str]]:
        """The queries under each of `gammas`. Where those agree, the work is done once."""
        tuned = self.tuned
        table = [[_Parse(Prompt(text, tuned.start), g) for text in questions] for g in gammas]
        parses = [parse for row in table for parse in row]
        for slot in self.layout.slots:
            cue = tuned.tokens(slot.cue)
            for parse in parses:
                parse.prompt, parse.slot = parse.prompt.then(*cue), ()
            self._finish_slots(parses)
            if self.untuned and slot.mix_after is not None:
                self._revise(parses, slot.mix_after, self.untuned)
                self._finish_slots(parses)
            for parse in parses:
                parse.filled.append(tuned.text(parse.slot))
                parse.prompt = parse.prompt.then(*parse.slot)
        return [[self.layout.join(parse.filled) for parse in row] for row in table]

    def _finish_slots(self, parses: Sequence[_Parse]) -> None:
        prompts = {p: p.prompt.then(*p.slot) for p in parses if self.tuned.end not in p.slot}
        endings = self.tuned.fill(prompts.values())
        for parse, prompt in prompts.items():
            parse.slot += (*endings[prompt], self.tuned.end)

    def _revise(self, parses: Sequence[_Parse], mix_after: str, untuned: Writer) -> None:
        """Write the allowed string with both models, and cut each draft that went another way."""
        trie = build_trie(map(self.tuned.tokens, self.layout.allowed))
        leads = {p: lead for p in parses if (lead := self._lead(p.slot, mix_after)) is not None}
        paths: dict[_Parse, Tokens] = dict.fromkeys(leads, ())
        while walking := [parse for parse, path in paths.items() if path in trie]:
            prompts = [parse.prompt.then(*leads[parse], *paths[parse]) for parse in walking]
            ours = self.tuned.next_logits(prompts)
            theirs = untuned.next_logits(map(self._as_prose, prompts))
            for parse, prompt in zip(walking, prompts, strict=True):
                permitted = trie[paths[parse]]
                mixed = mix(ours[prompt], theirs[self._as_prose(prompt)], permitted, parse.gamma)
                paths[parse] += (int(mixed.argmax()),)
        for parse, path in paths.items():
            if parse.slot[: len(revised := leads[parse] + path)] != revised:
                parse.slot = revised

    def _lead(self, draft: Tokens, pattern: str) -> Tokens | None:
        """The shortest start of the draft that matches."""
        starts = (draft[:length] for length in range(len(draft)))
        return next((one for one in starts if re.fullmatch(pattern, self.tuned.text(one))), None)

    def _as_prose(self, prompt: Prompt) -> Prompt:
        """Less the marks between slots, which to the untuned model would end the text."""
        start = self.tuned.start
        rest = (token for token in prompt.written[len(start) :] if token != self.tuned.end)
        return Prompt(prompt.question, (*start, *rest))
