"""From a pool and an input to its demonstrations: the methods, their tools and the engine."""
