"""The lm-eval task, with its sampler and filters."""
