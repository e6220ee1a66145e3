"""Fresh languages: a grammar of its own for every item, with an answer that is checked."""
