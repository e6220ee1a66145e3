"""Scores SQL by running it on a SQLite database."""
