"""Timings. `python -m perf` runs them."""
