"""Fills a query's slots one after another, mixing the untuned model in at one place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mc2_tasks.experiments.seqzero.layout import Slot, SlotLayout
from mc2_tasks.experiments.seqzero.mixing import Mix, Tokens, best_of, build_trie
from mc2_tasks.experiments.seqzero.writer import Prompt, Writer

TUNED_ONLY = Mix(gamma=1.0, logarithm=True)


@dataclass(eq=False)
class _Parse:
    prompt: Prompt  # up to the cue of the slot being filled
    mix: Mix
    slot: Tokens = ()  # finished once it has the end token
    filled: list[str] = field(default_factory=list)


@dataclass(eq=False)
class _Walk:
    """A parse on its way through the trie of allowed strings."""

    parse: _Parse
    lead: Tokens  # the slot's tokens before the allowed string
    trie: dict[Tokens, list[int]]
    path: Tokens = ()


@dataclass(frozen=True)
class SlotFiller:
    """Fills a layout's slots one by one, mixing in the untuned model where the layout says."""

    layout: SlotLayout
    tuned: Writer
    untuned: Writer | None = None  # without it, the tuned model is held to the allowed strings
    first: Writer | None = None  # fills the first slot in place of `tuned`, and has its tokens

    def parse(
        self, questions: Sequence[str], mixes: Sequence[Mix] = (TUNED_ONLY,)
    ) -> list[list[str]]:
        """Parse the inputs under each of `mixes`. Where those agree, the work is done once."""
        tuned = self.tuned
        starts = [Prompt(self.layout.question(text), tuned.start) for text in questions]
        table = [[_Parse(start, mix) for start in starts] for mix in mixes]
        parses = [parse for row in table for parse in row]
        for slot in self.layout.slots:
            cue = tuned.tokens(slot.cue)
            for parse in parses:
                before = tuned.start if slot.alone else parse.prompt.written
                parse.prompt, parse.slot = Prompt(parse.prompt.question, before + cue), ()
            is_first = slot is self.layout.slots[0]
            filler = replace(self, tuned=self.first) if is_first and self.first else self
            filler._finish_slots(parses)
            if slot.allowed:
                filler._revise(parses, slot)
                filler._finish_slots(parses)
            for parse in parses:
                parse.filled.append(tuned.text(parse.slot))
                parse.prompt = parse.prompt.then(*parse.slot)
        return [[self.layout.join(parse.filled) for parse in row] for row in table]

    def _finish_slots(self, parses: Sequence[_Parse]) -> None:
        prompts = {p: p.prompt.then(*p.slot) for p in parses if self.tuned.end not in p.slot}
        endings = self.tuned.fill(prompts.values())
        for parse, prompt in prompts.items():
            parse.slot += (*endings[prompt], self.tuned.end)

    def _revise(self, parses: Sequence[_Parse], slot: Slot) -> None:
        """Choose the allowed string afresh, and cut each draft that went another way."""
        ending = (self.tuned.end,) if slot.closed else ()
        walks = []
        for pattern, strings in slot.allowed.items():
            trie = build_trie(self.tuned.tokens(string) + ending for string in strings)
            leads = ((parse, self._lead(parse.slot, pattern)) for parse in parses)
            walks += [_Walk(parse, lead, trie) for parse, lead in leads if lead is not None]
        while walking := [walk for walk in walks if walk.path in walk.trie]:
            self._take_step(walking, closed=slot.closed)
        for walk in walks:
            revised = walk.lead + walk.path
            if walk.parse.slot[: len(revised)] != revised:
                walk.parse.slot = revised

    def _take_step(self, walks: Sequence[_Walk], *, closed: bool) -> None:
        prompts = [walk.parse.prompt.then(*walk.lead, *walk.path) for walk in walks]
        ours = self.tuned.next_logits(prompts)
        theirs = self.untuned.next_logits(map(self._as_prose, prompts)) if self.untuned else {}
        for walk, prompt in zip(walks, prompts, strict=True):
            permitted, scores = walk.trie[walk.path], ours[prompt]
            if self.untuned:
                scores = walk.parse.mix.scores(scores, theirs[self._as_prose(prompt)], permitted)
            # In an open slot, the mix only favours the allowed strings.
            strict = closed or not self.untuned
            walk.path += (best_of(scores, permitted) if strict else int(scores.argmax()),)

    def _lead(self, draft: Tokens, pattern: str) -> Tokens | None:
        """Find the shortest start of the draft that matches."""
        starts = (draft[:length] for length in range(len(draft)))
        return next(
            (start for start in starts if re.fullmatch(pattern, self.tuned.text(start))), None
        )

    def _as_prose(self, prompt: Prompt) -> Prompt:
        """Reword the prompt for the untuned model: no leading space, no end marks in it."""
        start = self.tuned.start
        rest = (token for token in prompt.written[len(start) :] if token != self.tuned.end)
        return Prompt(prompt.question.lstrip(), (*start, *rest))
