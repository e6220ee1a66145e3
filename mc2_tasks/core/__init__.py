"""The values that every other layer passes round. Nothing here reads data or loads a model."""
