"""Least-to-most prompting: several calls to the model for each item."""
