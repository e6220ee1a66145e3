"""From a task's name to its items, selections, prompts and signature, without lm-eval."""
