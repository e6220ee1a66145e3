"""What the helper models (chunkers' and matchers') have in common."""
