"""Whatever drives a model through several runs."""
