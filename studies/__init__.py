"""The runs behind docs/results.md, and their stored scores."""
