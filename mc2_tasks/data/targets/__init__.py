"""The structure of targets in any language: their trees, atoms and compounds."""
