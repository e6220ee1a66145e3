"""`python -m studies.contamination`: a positive control for relabelling.

It fine-tunes a tiny model on COGS test items, then runs it plain and relabelled beside the untuned.
The tuned model is kept in results/contamination, so the same command resumes.
"""

import random
from pathlib import Path
from statistics import fmean

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from mc2_tasks.core.files import replacing
from mc2_tasks.core.options import parse_options
from mc2_tasks.prompts.format import AFTER_TARGET, BEFORE_TARGET, LABELS
from mc2_tasks.tasks.catalogue import Catalogue, load_plans
from studies.common import evaluate

MODEL, TUNED = "distilbert/distilgpt2", Path("results/contamination/full-budget")
TASK, ITEMS = "mc2_cogs_cover", 100
# A demonstration for each primitive, as far as the model's context of 1,024 tokens allows.
OPTIONS = {"instruction": "", "max_prompt_tokens": 512}
EPOCHS, BATCH, LEARNING_RATE = 5, 2, 3e-4


def _fine_tune() -> None:
    (plan,) = load_plans(Catalogue(parse_options(OPTIONS)), [TASK])
    tokenizer, model = (
        AutoTokenizer.from_pretrained(MODEL),
        AutoModelForCausalLM.from_pretrained(MODEL),
    )
    texts = [
        (
            prompted.prompt,
            f"{BEFORE_TARGET}{prompted.item.example.target}{AFTER_TARGET}{LABELS.input}:",
        )
        for prompted in plan.prompts(plan.items[:ITEMS])
    ]
    examples = [[tokenizer.encode(part) for part in pair] for pair in texts]
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, EPOCHS * ITEMS // BATCH)
    for epoch in range(EPOCHS):
        shuffled = random.Random(epoch).sample(examples, len(examples))
        for number, (prompt, answer) in enumerate(shuffled, 1):
            logits = model(torch.tensor([prompt + answer[:-1]]), logits_to_keep=len(answer)).logits
            torch.autograd.backward(
                torch.nn.functional.cross_entropy(logits[0], torch.tensor(answer))
            )
            if number % BATCH == 0:
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
    with replacing(TUNED) as scratch:
        model.save_pretrained(scratch)
        tokenizer.save_pretrained(scratch)


if __name__ == "__main__":
    if not TUNED.exists():
        _fine_tune()
    for name, model in (("untuned", MODEL), ("tuned on the test items", str(TUNED))):
        for relabel in ("none", "outputs", "both"):
            samples = evaluate(model, TASK, ITEMS, **OPTIONS, mode="likelihood", relabel=relabel)
            share = fmean(sample["greedy_match"] for sample in samples)
            taught = sum(sample["doc"]["mc2"].get("taught", False) for sample in samples)
            note = "" if relabel == "none" else f", with {taught} of {ITEMS} items taught"
            print(f"{name}, relabel={relabel}: greedy match {share:.1%}{note}", flush=True)
