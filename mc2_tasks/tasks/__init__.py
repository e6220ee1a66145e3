"""From a task's name to its items, demonstrations, prompts and scores, without lm-eval."""
