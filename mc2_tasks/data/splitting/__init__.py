"""One file of examples -> training, development and test sets, and how much they differ."""
