"""How examples become the text or the messages that a model is sent."""
