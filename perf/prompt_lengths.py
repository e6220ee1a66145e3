"""`python -m perf.prompt_lengths DIR`: the tokens in the prompts that `mc2 select` wrote to DIR."""

import sys
from pathlib import Path
from statistics import median

from transformers import AutoTokenizer

from mc2_tasks.pipeline.selection_file import read_selections

TOKENIZERS = ("openai-community/gpt2", "HuggingFaceTB/SmolLM2-360M-Instruct")

if __name__ == "__main__":
    tokenizers = [AutoTokenizer.from_pretrained(name) for name in TOKENIZERS]
    print("task, items, then median and longest under", *TOKENIZERS)
    for path in sorted(Path(sys.argv[1]).glob("*.jsonl")):
        prompts = [item.prompt for item in read_selections(path)[0]]
        counts = [[*map(len, each(prompts, verbose=False)["input_ids"])] for each in tokenizers]
        print(path.stem, len(prompts), *(f"{median(one):.0f} {max(one)}" for one in counts))
