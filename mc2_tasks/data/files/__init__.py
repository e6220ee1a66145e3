"""Reads a user's file of examples, in any of the forms that people save."""
