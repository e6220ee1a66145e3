"""Files and caches: downloads, readers of users' tables, and whole-or-nothing writes."""
